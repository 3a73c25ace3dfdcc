package serverkit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"cinch/internal/cli"
)

type parameter struct {
	name, doc string
	required  bool
	enum      []string
}

func parameters(t reflect.Type) []parameter {
	list := make([]parameter, t.NumField())
	for i := range list {
		tag := t.Field(i).Tag
		name, options, _ := strings.Cut(tag.Get("json"), ",")
		list[i] = parameter{name, tag.Get("doc"), options != "omitempty", strings.Fields(tag.Get("enum"))}
	}
	return list
}

var jsonTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Int: "integer", reflect.Bool: "boolean", reflect.Slice: "array", reflect.Struct: "object",
}

// schemaOf gives each value one type and uses no references, which is all that
// some providers accept. The SDK's generator makes lists nullable.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	schema := &jsonschema.Schema{Type: jsonTypes[t.Kind()]}
	switch t.Kind() {
	case reflect.Slice:
		schema.Items = schemaOf(t.Elem())
	case reflect.Struct:
		schema.Properties = map[string]*jsonschema.Schema{}
		for i, p := range parameters(t) {
			property := schemaOf(t.Field(i).Type)
			property.Description = p.doc
			for _, value := range p.enum {
				property.Enum = append(property.Enum, value)
			}
			schema.Properties[p.name], schema.PropertyOrder = property, append(schema.PropertyOrder, p.name)
			if p.required {
				schema.Required = append(schema.Required, p.name)
			}
		}
	}
	return schema
}

// decodeArguments takes a value in the wrong JSON type where its meaning is
// plain, such as "5" for 5 or a list inside a string. It ignores unknown
// arguments, and null counts as absent. So does "" for an optional one, unless
// that is a *string.
func decodeArguments(raw json.RawMessage, into any) error {
	if isAbsent(raw) {
		raw = json.RawMessage("{}")
	}
	return decode(raw, reflect.ValueOf(into).Elem(), "")
}

func isAbsent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

func decode(raw json.RawMessage, into reflect.Value, name string) error {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	text := string(raw)
	isString := raw[0] == '"' && json.Unmarshal(raw, &text) == nil
	switch into.Kind() {
	case reflect.String:
		if isString || !bytes.ContainsAny(raw[:1], "[{n") {
			into.SetString(text)
			return nil
		}
	case reflect.Bool:
		if value, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil {
			into.SetBool(value)
			return nil
		}
	case reflect.Int:
		if value, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && value == math.Trunc(value) {
			into.SetInt(int64(max(min(value, math.MaxInt32), math.MinInt32)))
			return nil
		}
	case reflect.Slice:
		var items []json.RawMessage
		if json.Unmarshal([]byte(text), &items) == nil {
			return decodeList(items, into, name)
		}
	case reflect.Struct:
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &fields) == nil {
			return decodeObject(fields, into, name)
		}
	}
	if name == "" {
		name = "the arguments"
	}
	return fmt.Errorf("%s must be of type %s, not %s", name, jsonTypes[into.Kind()], cli.OneLine(string(raw), 60))
}

func decodeList(items []json.RawMessage, into reflect.Value, name string) error {
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, into.Index(i), fmt.Sprintf("%s[%d]", name, i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeObject(fields map[string]json.RawMessage, into reflect.Value, outer string) error {
	list := parameters(into.Type())
	for i, p := range list {
		name, raw, field := strings.TrimPrefix(outer+"."+p.name, "."), fields[p.name], into.Field(i)
		if isAbsent(raw) || !p.required && string(raw) == `""` && field.Type() != reflect.TypeFor[*string]() {
			if p.required {
				return fmt.Errorf("%s is missing. The parameters are: %s", name, signature(list))
			}
			continue
		}
		if err := decode(raw, field, name); err != nil {
			return err
		}
		if len(p.enum) > 0 && !slices.Contains(p.enum, field.String()) {
			return fmt.Errorf("%s must be one of %s, not %q", name, strings.Join(p.enum, ", "), cli.OneLine(field.String(), 60))
		}
	}
	return nil
}

func signature(list []parameter) string {
	names := make([]string, len(list))
	for i, p := range list {
		if names[i] = p.name; !p.required {
			names[i] += " (optional)"
		}
	}
	return strings.Join(names, ", ")
}
