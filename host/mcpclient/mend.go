package mcpclient

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/stdio"
)

type object = map[string]any

// mend rewrites a reply before the SDK decodes it, which would round large
// numbers, and fail a whole result for one odd part.
func mend(message []byte) []byte {
	var reply object
	decoder := json.NewDecoder(bytes.NewReader(message))
	decoder.UseNumber()
	if decoder.Decode(&reply) != nil {
		return message
	}
	result, _ := reply["result"].(object)
	changes := []bool{
		mendContent(result),
		mendList[mcp.Tool](result, "tools"),
		mendList[mcp.Prompt](result, "prompts"),
		mendList[mcp.Resource](result, "resources"),
	}
	if !slices.Contains(changes, true) {
		return message
	}
	return encode(reply)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return data
}

func decodesAs[T any](value any) bool { return json.Unmarshal(encode(value), new(T)) == nil }

// mendContent puts a remark in place of each block that cannot be decoded, and
// gives structured content as text if there is none.
func mendContent(result object) (changed bool) {
	readable := func(value any) any {
		if value != nil && decodesAs[mcp.CallToolResult](object{"content": []any{value}}) {
			return value
		}
		block, _ := value.(object)
		kind, _ := block["type"].(string)
		changed = true
		return object{"type": "text", "text": fmt.Sprintf("[Content of type %q cannot be shown.]", kind)}
	}
	messages, _ := result["messages"].([]any)
	for _, value := range messages {
		if message, ok := value.(object); ok {
			message["content"] = readable(message["content"])
		}
	}
	blocks, _ := result["content"].([]any)
	hasText := false
	for i, value := range blocks {
		block, _ := value.(object)
		text, _ := block["text"].(string)
		hasText = hasText || block["type"] == "text" && strings.TrimSpace(text) != ""
		blocks[i] = readable(value)
	}
	if structured := result["structuredContent"]; structured != nil && !hasText {
		blocks = slices.DeleteFunc(blocks, func(value any) bool { return value.(object)["text"] == "" })
		result["content"], changed = append(blocks, object{"type": "text", "text": string(encode(structured))}), true
	}
	return changed
}

// mendList drops the members of a list's entries that cannot be decoded, and
// then the entries without a name.
func mendList[T any](result object, key string) (changed bool) {
	list, ok := result[key].([]any)
	if !ok || decodesAs[[]T](list) {
		return false
	}
	result[key] = slices.DeleteFunc(list, func(value any) bool {
		entry, _ := value.(object)
		maps.DeleteFunc(entry, func(name string, member any) bool { return !decodesAs[T](object{name: member}) })
		return entry["name"] == nil
	})
	return true
}

// An eventMender mends the messages of an event stream that are on one line.
type eventMender struct {
	lines   *bufio.Scanner
	pending bytes.Buffer
}

func newEventMender(stream io.Reader) *eventMender {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, stdio.MaxMessageBytes)
	return &eventMender{lines: lines}
}

func (m *eventMender) Read(into []byte) (int, error) {
	if m.pending.Len() == 0 {
		if !m.lines.Scan() {
			return 0, cmp.Or(m.lines.Err(), io.EOF)
		}
		line := m.lines.Bytes()
		if data, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			m.pending.WriteString("data:")
			line = mend(data)
		}
		m.pending.Write(line)
		m.pending.WriteByte('\n')
	}
	return m.pending.Read(into)
}
