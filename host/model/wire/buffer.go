package wire

import (
	"bytes"
	"encoding/json"
)

// A buffer is JSON that grows at its end, and so lacks its closing brackets.
type buffer struct{ bytes.Buffer }

func (b *buffer) add(prefix string, value any) {
	b.WriteString(prefix)
	encoder := json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // every value here was decoded from JSON, or is a string
	}
	b.Truncate(b.Len() - len("\n"))
}

// addOpen adds an object without its closing brace.
func (b *buffer) addOpen(prefix string, value any) {
	b.add(prefix, value)
	b.Truncate(b.Len() - len("}"))
}

// begin writes a body's fields, and opens the list that is its last one.
func (b *buffer) begin(fields object, extra map[string]json.RawMessage, list string) {
	for name, value := range extra {
		if fields[name] = value; string(value) == "null" {
			delete(fields, name)
		}
	}
	b.addOpen("", fields)
	b.WriteString(`,"` + list + `":[`)
}

// addItem adds to the list that begin opened.
func (b *buffer) addItem(value any) {
	if bytes.HasSuffix(b.Bytes(), []byte("[")) {
		b.add("", value)
	} else {
		b.add(",", value)
	}
}

// with returns the buffer and an ending, which its next write overwrites.
func (b *buffer) with(ending []byte) []byte {
	b.Grow(len(ending))
	return append(b.Bytes(), ending...)
}

func marshal(value any) json.RawMessage {
	var b buffer
	b.add("", value)
	return b.Bytes()
}
