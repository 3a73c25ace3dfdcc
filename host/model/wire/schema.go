package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

const (
	// maxInlineDepth ends a schema that refers to itself.
	maxInlineDepth = 3
	// maxInlined ends one whose references multiply.
	maxInlined = 500
)

var (
	combinators = []string{"allOf", "anyOf", "oneOf"}
	// geminiKeywords are those of Gemini's subset of JSON Schema that are worth sending.
	geminiKeywords = []string{
		"type", "description", "title", "default", "nullable", "enum", "anyOf", "properties", "required", "additionalProperties",
		"items", "minItems", "maxItems", "minimum", "maximum", "minLength", "maxLength", "pattern",
	}
)

// adaptSchema rewrites what providers reject in a tool's parameters. It may
// loosen them, since the tool's server checks each call. A schema that needs no
// change is returned as it came, with its properties in their order.
func adaptSchema(raw json.RawMessage, isGemini bool) (json.RawMessage, error) {
	if !isGemini && isPlainlySound(raw) {
		return raw, nil
	}
	var root object
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if len(raw) > 0 && (!json.Valid(raw) || decoder.Decode(&root) != nil) {
		return nil, errors.New("its parameters are not a JSON Schema")
	}
	if root == nil {
		root = object{}
	}
	a := adapter{root: root, isGemini: isGemini}
	schema := a.inline(root)
	a.flatten(schema, 0)
	for _, keyword := range []string{"enum", "not"} {
		a.remove(schema, keyword)
	}
	if kind, ok := schema["type"].(string); ok && kind != "object" {
		return nil, errors.New("its parameters are not an object")
	} else if !ok {
		a.set(schema, "type", "object")
	}
	if _, ok := schema["properties"].(object); !ok {
		a.set(schema, "properties", object{})
	}
	if adapted := a.adapt(schema, 0); a.isChanged {
		return marshal(adapted), nil
	}
	return raw, nil
}

// isPlainlySound spares most schemas their decoding, which would delay the first request.
func isPlainlySound(raw []byte) bool {
	count := func(text string) int { return bytes.Count(raw, []byte(text)) }
	hasShape := bytes.HasPrefix(raw, []byte(`{"type":"object","properties":{`)) ||
		bytes.HasPrefix(raw, []byte(`{"properties":{`)) && bytes.HasSuffix(raw, []byte(`,"type":"object"}`))
	return hasShape && json.Valid(raw) &&
		count(`$ref`)+count(`Of"`)+count(`"not"`)+count(`"enum"`)+count(`"array"`) == 0 &&
		count(`"required"`) == count(`"required":[`)
}

// An adapter changes only copies, so that references still lead to the original.
type adapter struct {
	root      object
	isGemini  bool
	inlined   int
	isChanged bool
}

func (a *adapter) set(schema object, keyword string, value any) {
	schema[keyword], a.isChanged = value, true
}

func (a *adapter) remove(schema object, keyword string) {
	if _, ok := schema[keyword]; ok {
		delete(schema, keyword)
		a.isChanged = true
	}
}

// inline returns a copy of a schema, with what it refers to in place of the reference.
func (a *adapter) inline(schema object) object {
	schema = maps.Clone(schema)
	for hops := 0; schema["$ref"] != nil; hops++ {
		pointer, _ := schema["$ref"].(string)
		a.remove(schema, "$ref")
		if a.inlined++; hops < maxInlineDepth && a.inlined < maxInlined {
			fillIn(schema, a.resolve(pointer))
		}
	}
	return schema
}

func (a *adapter) resolve(pointer string) object {
	steps := strings.Split(pointer, "/")
	if steps[0] != "#" {
		return nil
	}
	target := a.root
	for _, step := range steps[1:] {
		target, _ = target[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)].(object)
	}
	return target
}

// flatten merges a schema's alternatives into it, as providers want at the top level.
func (a *adapter) flatten(schema object, depth int) {
	for _, keyword := range combinators {
		branches, _ := schema[keyword].([]any)
		a.remove(schema, keyword)
		for _, branch := range branches {
			if branch, ok := branch.(object); ok && depth < maxInlineDepth {
				branch = a.inline(branch)
				a.flatten(branch, depth+1)
				mergeBranch(schema, branch, keyword == "allOf")
			}
		}
	}
}

func mergeBranch(schema, branch object, isRequired bool) {
	properties := object{}
	for _, from := range []object{schema, branch} {
		more, _ := from["properties"].(object)
		fillIn(properties, more)
	}
	schema["properties"] = properties
	required, _ := schema["required"].([]any)
	more, _ := branch["required"].([]any)
	for _, name := range more {
		if name, ok := name.(string); ok && isRequired && !slices.Contains(required, any(name)) {
			required = append(slices.Clip(required), name)
			schema["required"] = required
		}
	}
}

// adapt returns a changed copy of a schema that depth references led to.
func (a *adapter) adapt(value any, depth int) any {
	schema, ok := value.(object)
	if !ok {
		return value
	}
	schema = maps.Clone(schema)
	if pointer, ok := schema["$ref"].(string); ok && (a.isGemini || a.resolve(pointer) == nil) {
		if depth++; depth > maxInlineDepth {
			a.set(schema, "$ref", "")
		}
		schema = a.inline(schema)
	}
	if a.isGemini {
		a.simplify(schema)
	}
	if _, ok := schema["required"].([]any); !ok {
		a.remove(schema, "required")
	}
	kinds, _ := schema["type"].([]any)
	if _, ok := schema["items"].(object); !ok && (schema["type"] == "array" || slices.Contains(kinds, "array")) {
		a.set(schema, "items", object{})
	}
	a.adaptChildren(schema, depth)
	return schema
}

func (a *adapter) adaptChildren(schema object, depth int) {
	for _, keyword := range []string{"items", "additionalProperties"} {
		if child, ok := schema[keyword]; ok {
			schema[keyword] = a.adapt(child, depth)
		}
	}
	for _, keyword := range []string{"properties", "$defs", "definitions"} {
		if children, ok := schema[keyword].(object); ok {
			adapted := object{}
			for _, name := range slices.Sorted(maps.Keys(children)) { // so that maxInlined cuts the same ones each time
				adapted[name] = a.adapt(children[name], depth)
			}
			schema[keyword] = adapted
		}
	}
	for _, keyword := range combinators {
		if children, ok := schema[keyword].([]any); ok {
			adapted := make([]any, len(children))
			for i, child := range children {
				adapted[i] = a.adapt(child, depth)
			}
			schema[keyword] = adapted
		}
	}
}

// simplify keeps one level of a schema within Gemini's subset.
func (a *adapter) simplify(schema object) {
	if all, _ := schema["allOf"].([]any); len(all) == 1 {
		schema["anyOf"] = all
	} else if len(all) > 1 {
		a.flatten(schema, 0)
	} else if one, ok := schema["oneOf"]; ok {
		schema["anyOf"] = one
	}
	if kinds, ok := schema["type"].([]any); ok {
		a.remove(schema, "type")
		if i := slices.IndexFunc(kinds, func(kind any) bool { return kind != "null" }); i >= 0 {
			schema["type"] = kinds[i]
		}
	}
	if constant, ok := schema["const"].(string); ok {
		schema["type"], schema["enum"] = "string", []any{constant}
	}
	if values, _ := schema["enum"].([]any); slices.ContainsFunc(values, func(v any) bool { text, _ := v.(string); return text == "" }) {
		a.remove(schema, "enum")
	}
	for keyword := range schema {
		if !slices.Contains(geminiKeywords, keyword) {
			a.remove(schema, keyword)
		}
	}
}

func fillIn(into, from object) {
	for key, value := range from {
		if _, ok := into[key]; !ok {
			into[key] = value
		}
	}
}
