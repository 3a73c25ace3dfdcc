package custom

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// simpleValue reads the values that nearly all files have: one line of text, or
// a list of names. It agrees with the YAML parser, which is too slow for start-up.
func simpleValue(raw string) (any, bool) {
	text := strings.Trim(raw, " \n")
	var items []string
	switch {
	case strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"):
		items = strings.Split(strings.TrimSuffix(strings.TrimRight(text[1:len(text)-1], " \n"), ","), ",")
	case strings.HasPrefix(text, "- ") && raw[0] == '\n':
		items = strings.Split(text[2:], raw[:strings.IndexByte(raw, '-')+2])
	default:
		return simpleScalar(text, "")
	}
	list := make([]any, len(items))
	for i, item := range items {
		var ok bool
		if list[i], ok = simpleScalar(strings.Trim(item, " \n"), "[]{}?:"); !ok {
			return nil, false
		}
	}
	return list, true
}

// simpleScalar refuses text with escapes, comments or line breaks, and plain
// text that has one of the special characters.
func simpleScalar(text, special string) (any, bool) {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' && !unicode.IsGraphic(r) }) {
		return nil, false
	}
	if inner := unquote(text); inner != text {
		if text[0] == '"' {
			return inner, !strings.ContainsAny(inner, `"\`)
		}
		return strings.ReplaceAll(inner, "''", "'"), !strings.Contains(strings.ReplaceAll(inner, "''", ""), "'")
	}
	if text == "true" || text == "false" {
		return text == "true", true
	}
	isTyped := strings.EqualFold(text, "null") || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	return text, !isTyped && isPlain(text) && !strings.ContainsAny(text, special)
}

// isPlain reports whether YAML surely takes a line as the text that it is.
func isPlain(text string) bool {
	first := text[0] | 0x20
	return 'a' <= first && first <= 'z' && !strings.Contains(text, ": ") && !strings.Contains(text, " #") && !strings.HasSuffix(text, ":")
}

// sloppyValue reads a value by itself, as its author must have meant it.
func sloppyValue(raw string) any {
	lines := strings.Split(raw, "\n")
	for i, line := range lines[1:] {
		text := strings.TrimLeft(line, " \t")
		lines[i+1] = " " + strings.ReplaceAll(line[:len(line)-len(text)], "\t", "  ") + text
	}
	alone := func() (any, bool) {
		found, err := parseYAML("name: "+strings.Join(lines, "\n"), 0)
		return found["name"].value, err == nil
	}
	if value, ok := alone(); ok {
		return value
	}
	first := strings.TrimSpace(lines[0])
	if isBlank(first) && len(lines) > 1 {
		quoteValues(lines[1:])
		if value, ok := alone(); ok {
			return value
		}
		return errUnreadable
	}
	lines = slices.DeleteFunc(strings.Split(raw, "\n"), isBlank)
	for i, line := range lines {
		line, _, _ = strings.Cut(line, " # ")
		lines[i] = strings.TrimSpace(line)
	}
	text := strings.Join(lines, " ")
	if strings.Contains(text, text[:min(1, len(text))]+",") && len(splitList(text)) > 1 {
		return text // several quoted items
	}
	return unquote(text)
}

// errUnreadable stands for a value of which no sense can be made.
var errUnreadable = errors.New("the value is not valid YAML")

// quoteValues quotes, in the lines of a block, each value that is no YAML by itself.
func quoteValues(lines []string) {
	textIndent := -1 // that of a key whose text is a block
	for i, line := range lines {
		value := strings.TrimLeft(line, " ")
		if isBlank(line) || textIndent >= 0 && len(line)-len(value) > textIndent {
			continue
		}
		value = strings.TrimLeft(strings.TrimPrefix(value, "- "), " ")
		keyIndent := len(line) - len(value)
		if _, rest, ok := cutKey(value); ok && (rest == "" || rest[0] == ' ') {
			value = strings.TrimLeft(rest, " ")
		}
		if textIndent = -1; strings.HasPrefix(value, "|") || strings.HasPrefix(value, ">") {
			textIndent = keyIndent
		} else if _, err := parseYAML("name: "+value, 0); err != nil {
			text, _, _ := strings.Cut(value, " # ")
			lines[i] = line[:len(line)-len(value)] + strconv.Quote(unquote(strings.TrimSpace(text)))
		}
	}
}

// parseYAML reads a front matter that is a valid mapping.
func parseYAML(text string, firstLine int) (fields, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 || root.Content[0].Kind != yaml.MappingNode {
		return nil, errUnreadable
	}
	found, room := fields{}, maxValueBytes
	for pair := range slices.Chunk(root.Content[0].Content, 2) {
		f := field{key: pair[0].Value, line: firstLine + pair[0].Line - 1}
		if slices.Contains(knownKeys, foldKey(f.key)) {
			if f.value = expand(pair[1], 0, &room); room < 0 {
				f.value = errUnreadable
			}
		}
		found[foldKey(f.key)] = f
	}
	return found, nil
}

// expand returns a node's value, unless room falls below 0. The library's own
// decoder refuses repeated keys, and lets aliases of a long text through.
func expand(node *yaml.Node, depth int, room *int) any {
	if *room -= 1 + len(node.Value); *room < 0 || depth > maxNesting {
		*room = -1
		return nil
	}
	switch node.Kind {
	case yaml.AliasNode:
		return expand(node.Alias, depth+1, room)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = expand(item, depth+1, room)
		}
		return list
	case yaml.MappingNode:
		object := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			*room -= len(pair[0].Value)
			object[pair[0].Value] = expand(pair[1], depth+1, room)
		}
		merged, _ := object["<<"].(map[string]any)
		delete(object, "<<")
		for key, value := range merged {
			if _, ok := object[key]; !ok {
				object[key] = value
			}
		}
		return object
	}
	switch tag := node.ShortTag(); {
	case tag == "!!null":
		return nil
	case tag == "!!bool":
		return strings.EqualFold(node.Value, "true")
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		return json.Number(node.Value)
	}
	return node.Value
}

func asText(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case string:
		return value, true
	case bool, json.Number:
		return fmt.Sprint(value), true
	}
	return "", false
}

func asFlag(value any) (flag, ok bool) {
	text, _ := asText(value)
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// splitList reads a list that is written as one text, with or without brackets.
func splitList(text string) []string {
	text = strings.TrimSpace(text)
	if inner, ok := strings.CutPrefix(text, "["); ok {
		inner = strings.TrimSuffix(inner, "]")
		if first := strings.IndexAny(inner, "[]"); first < 0 || inner[first] == '[' { // else a glob's class opens it
			text = inner
		}
	}
	return splitOutside(text, ",\n")
}

// splitOutside splits at the separators that are outside braces and parentheses.
func splitOutside(text, separators string) (items []string) {
	depth := 0
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool {
		switch r {
		case '{', '(':
			depth++
		case '}', ')':
			depth--
		}
		return depth <= 0 && strings.ContainsRune(separators, r)
	}) {
		if item = strings.Trim(item, " \t'\""); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func unquote(text string) string {
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}

// oneLine makes a name fit for a list.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
