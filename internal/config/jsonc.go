// Package config reads mcp.json, settings and the user's stored approvals, and
// holds back whatever a project may not do until it is trusted. Reading runs
// nothing.
package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strconv"
	"strings"
	"syscall"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cinch/internal/workspace"
)

const (
	maxFileBytes = 4 << 20
	maxBrackets  = 100_000 // bounds the parser's recursion
)

// A file is the text of a config file, which is JSON with comments and
// trailing commas.
type file struct {
	path string
	text []byte
}

// readFile returns a file with no text if there is none at path.
func readFile(path string) (file, error) {
	data, err := workspace.ReadFile(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return file{path: path}, nil
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return file{}, fmt.Errorf("cannot read %s: %w", path, workspace.Cause(err))
	}
	return file{path, data}, nil
}

// strictness says which slips a file's owner would want to hear of.
type strictness int

const (
	lenient        strictness = iota // another program's file
	noRepeatedKeys                   // a format that others extend
	noUnknownKeys                    // cinch's own: a misspelt deny must not pass
)

// parse returns the syntax tree of the text and one more newline, which ends a
// last comment. The tree has no value if the file holds nothing but comments.
func (f file) parse() (hujson.Value, error) {
	if len(f.text) == 0 {
		return hujson.Value{}, nil
	}
	if bytes.Count(f.text, []byte("["))+bytes.Count(f.text, []byte("{")) > maxBrackets {
		return hujson.Value{}, fmt.Errorf("%s has more than %d objects and lists", f.path, maxBrackets)
	}
	value, err := hujson.Parse(append(bytes.Clone(f.text), '\n'))
	if err == nil {
		return value, nil
	}
	if _, notEmpty := hujson.Parse(append(bytes.Clone(f.text), "\nnull"...)); notEmpty == nil {
		return hujson.Value{}, nil
	}
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	return hujson.Value{}, fmt.Errorf("%s:%d:%d: not valid JSON: %w", f.path, line, column, cmp.Or(errors.Unwrap(err), err))
}

// encode writes a value for people to read: indented, with & and < as they are.
func encode(value any, prefix, indent string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	_ = encoder.Encode(value) // config holds only what JSON can
	return strings.TrimSuffix(out.String(), "\n")
}

// decode leaves into alone if the file holds nothing but comments.
func (f file) decode(into any, strict strictness) error {
	value, err := f.parse()
	if err != nil || value.Value == nil {
		return err
	}
	if key, ok := repeatedKey(&value); ok && strict >= noRepeatedKeys {
		return f.errorAt(key.StartOffset, "the key %q is given twice; merge the two", key.Value)
	}
	value.Standardize() // keeps every offset
	decoder := json.NewDecoder(bytes.NewReader(value.Pack()))
	decoder.UseNumber()
	if strict >= noUnknownKeys {
		decoder.DisallowUnknownFields()
	}
	return f.explain(decoder.Decode(into))
}

func (f file) explain(err error) error {
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return f.errorAt(int(wrong.Offset), "%s must be %s, not %s", cmp.Or(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "the file"), typeName(wrong.Type), wrong.Value)
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		key, _ := strconv.Unquote(quoted)
		return f.errorNear(key, "unknown setting %s", quoted)
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// decodePart decodes a part of a file whose faults must not fail the rest.
func decodePart(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(into)
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err
	case wrong.Field == "":
		return fmt.Errorf("it must be %s, not %s", typeName(wrong.Type), wrong.Value)
	}
	return fmt.Errorf("its %q takes %s, not %s", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], typeName(wrong.Type), wrong.Value)
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Uint8, reflect.Uint16, reflect.Uint32:
		return fmt.Sprintf("a whole number from 0 to %d", uint64(1)<<t.Bits()-1)
	case reflect.Float64:
		return "a number"
	case reflect.Pointer:
		return typeName(t.Elem())
	}
	return "an object"
}

func repeatedKey(root *hujson.Value) (hujson.Value, bool) {
	for value := range root.All() {
		object, ok := value.Value.(*hujson.Object)
		if !ok {
			continue
		}
		seen := map[string]bool{}
		for _, member := range object.Members {
			name := member.Name.Value.(hujson.Literal).String()
			if seen[name] {
				return member.Name, true
			}
			seen[name] = true
		}
	}
	return hujson.Value{}, false
}

func (f file) errorAt(offset int, format string, args ...any) error {
	line := 1 + bytes.Count(f.text[:min(offset, len(f.text))], []byte("\n"))
	return fmt.Errorf("%s:%d: %s", f.path, line, fmt.Sprintf(format, args...))
}

// errorNear reports the line on which a JSON string first stands.
func (f file) errorNear(text, format string, args ...any) error {
	return f.errorAt(max(0, bytes.Index(f.text, []byte(strconv.Quote(text)))), format, args...)
}
