package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"cinch/internal/event"
)

func stream(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func chatCallChunk(fields, name, arguments string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}}]}`, fields, name, arguments)
}

func itemDone(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }

func blockStart(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func blockDelta(index int, field, text string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%q:%q}}`, index, field, text)
}

func stopped(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":4,"input_tokens":null}}`
}

const (
	finish    = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	completed = `{"type":"response.completed","response":{"status":"completed","output":[]}}`
	callItem  = `{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"}`
	toolUse   = `{"type":"tool_use","id":"a","name":"f","input":{}}`
)

var shapes = []struct {
	format           *Format
	name, body, want string
}{
	{Chat, "calls under one index", stream(chatCallChunk(`"id":"a",`, "f", "{}"), chatCallChunk(`"id":"b",`, "f", "{}"), finish), "a:f{} b:f{}"},
	{Chat, "calls without ids", stream(chatCallChunk(``, "f", "{}"), chatCallChunk(``, "f", `{"x":1}`), chatCallChunk(``, "g", "{}"), finish), `call00001:f{} call00002:f{"x":1} call00003:g{}`},
	{Chat, "interleaved calls", stream(chatCallChunk(`"index":1,"id":"a",`, "f", "{"), chatCallChunk(`"index":2,"id":"b",`, "g", "{"), chatCallChunk(`"index":1,`, "", "}"), chatCallChunk(`"index":2,`, "", "}"), finish), "a:f{} b:g{}"},
	{Chat, "the name on every chunk", stream(chatCallChunk(`"id":"a",`, "f", "{"), chatCallChunk(`"id":"a",`, "f", "}"), chatCallChunk(``, "f", ""), finish), "a:f{}"},
	{Chat, "a new id on every chunk", stream(chatCallChunk(`"id":"a",`, "f", "{"), chatCallChunk(`"id":"b",`, "", "}"), finish), "a:f{}"},
	{Chat, "arguments as an object", stream(`{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"x":1}}}]},"finish_reason":"stop"}]}`), `a:f{"x":1}`},
	{Chat, "content as parts", stream(`{"choices":[{"delta":{"content":[{"type":"text","text":"hi"}]}}]}`, finish), "hi"},
	{Chat, "noise, and no last blank line", ": comment\n\ndata:\n\n" + stream(`{"error":null,"choices":[{"delta":{"content":"hi"}}]}`) + "data: " + finish, "hi"},
	{Chat, "usage on every chunk", stream(`{"usage":{"prompt_tokens":5}}`, finish, `{"choices":[{"delta":{}}],"usage":{"prompt_tokens":7,"cost":{}}}`), "{7 0 0 0 0}"},
	{Chat, "a stated cost, and thinking in the total", stream(finish, `{"usage":{"prompt_tokens":7,"completion_tokens":1,"total_tokens":10,"cost":0.5,"prompt_tokens_details":{"cached_tokens":2}}}`), "{7 2 0 3 0.5}"},
	{
		Chat, "reasoning details in fragments", stream(
			`{"choices":[{"delta":{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a"}]}}]}`,
			`{"choices":[{"delta":{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s"},{"type":"reasoning.encrypted","data":"d"}]}}]}`, finish),
		`(ab) {"signature":"s","text":"ab","type":"reasoning.text"} {"data":"d","type":"reasoning.encrypted"}`,
	},
	{Chat, "not a stream", `{"choices":[{"message":{"content":"hi"}}]}`, "hi"},
	{Chat, "no finish reason", stream(chatCallChunk(`"id":"a",`, "f", "{}"), "[DONE]"), "a:f{}"},
	{Chat, "cut before the arguments", stream(chatCallChunk(`"id":"a",`, "f", ""), `{"choices":[{"finish_reason":"length"}]}`), "a:f{ cut"},
	{Chat, "an early end", stream(chatCallChunk(`"id":"a",`, "f", "{}")), "broke off"},
	{Chat, "a proxy's end after half a call", stream(chatCallChunk(`"id":"a",`, "f", `{"x`), "[DONE]"), "broke off"},
	{Chat, "nothing at all", stream("[DONE]"), "broke off"},
	{Chat, "an error in the stream", stream(`{"error":{"message":"overloaded"}}`), "reported"},
	{Chat, "an error as the finish reason", stream(`{"choices":[{"delta":{"content":"half"},"finish_reason":"error"}]}`), "reported"},
	{Chat, "a flat error", stream(`{"object":"error","message":"too long"}`, "[DONE]"), "reported"},
	{Chat, "a web page", "<html>", "alien"},
	{Chat, "another API", `{"status":"ok"}`, "alien"},

	{
		Responses, "reasoning, text and a call", stream(
			itemDone(`{"type":"reasoning","id":"r","status":"completed","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"e"}`),
			`{"type":"response.output_text.delta","delta":"hi"}`, itemDone(`{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"hi"}]}`), itemDone(callItem),
			`{"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":1,"input_tokens_details":{"cached_tokens":3,"cache_write_tokens":2}}}}`),
		`hi (hm) a:f{"x":1} {"encrypted_content":"e","id":"r","summary":[{"type":"summary_text","text":"hm"}],"type":"reasoning"} commentary {9 3 2 1 0}`,
	},
	{Responses, "reasoning that cannot be sent back", stream(itemDone(`{"type":"reasoning","id":"r"}`), itemDone(callItem), completed), `a:f{"x":1}`},
	{Responses, "items only at the end", stream(`{"type":"response.completed","response":{"output":[` + callItem + `]}}`), `a:f{"x":1}`},
	{Responses, "a refusal", stream(itemDone(`{"type":"message","content":[{"type":"refusal","refusal":"no"}]}`), completed), "no"},
	{Responses, "not a stream", `{"object":"response","status":"completed","error":null,"output":[` + callItem + `]}`, `a:f{"x":1}`},
	{Responses, "incomplete", stream(`{"type":"response.incomplete","response":{}}`), "cut"},
	{Responses, "failed", stream(itemDone(callItem), `{"type":"response.failed","response":{"error":{"code":"server_error"}}}`), "reported"},
	{Responses, "an error event", stream(`{"type":"error","message":"no"}`), "reported"},
	{Responses, "an early end", stream(itemDone(callItem), "[DONE]"), "broke off"},

	{
		Messages, "thinking, text and a call", stream(
			`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":2,"cache_creation_input_tokens":3}}}`, `{"type":"ping"}`,
			blockStart(0, `{"type":"thinking"}`), blockDelta(0, "thinking", "hm"), blockDelta(0, "signature", "s"), blockStart(1, `{"type":"redacted_thinking","data":"d"}`),
			blockStart(2, `{"type":"text"}`), blockStart(3, toolUse), blockDelta(3, "partial_json", `{"x"`), blockDelta(2, "text", "hi"), blockDelta(3, "partial_json", `:1}`),
			stopped("tool_use"), `{"type":"message_stop"}`),
		`hi (hm) a:f{"x":1} {"signature":"s","thinking":"hm","type":"thinking"} {"data":"d","type":"redacted_thinking"} {6 2 3 4 0}`,
	},
	{Messages, "a call without arguments", stream(blockStart(0, toolUse), blockDelta(0, "partial_json", ""), stopped("tool_use")), "a:f{} {0 0 0 4 0}"},
	{Messages, "cut before the arguments", stream(blockStart(0, toolUse), stopped("max_tokens")), "a:f{ {0 0 0 4 0} cut"},
	{Messages, "not a stream", `{"type":"message","stop_reason":"tool_use","content":[{"type":"text","text":"hi"},` + toolUse + `]}`, "hi a:f{}"},
	{Messages, "overloaded midway", stream(blockStart(0, toolUse), `{"type":"error","error":{"type":"overloaded_error"}}`), "reported"},
	{Messages, "a delta to no block", stream(blockDelta(0, "text", "hi"), stopped("end_turn")), "broke off"},
	{Messages, "an early end", stream(blockStart(0, toolUse), `{"type":"content_block_stop"}`), "broke off"},
}

func read(format *Format, body string) (reply *event.Message, shown string, err error) {
	reply, err = format.Read(strings.NewReader(body), 0, Listener{OnText: func(text string) { shown += text }, OnEvent: func() {}})
	return reply, shown, err
}

func describe(reply *event.Message, err error) string {
	switch {
	case errors.As(err, new(*ReportedError)):
		return "reported"
	case errors.As(err, new(*AlienError)):
		return "alien"
	case err != nil:
		return err.Error()
	}
	words := []string{reply.Text}
	if reply.Reasoning != "" {
		words = append(words, "("+reply.Reasoning+")")
	}
	for _, call := range reply.Calls {
		words = append(words, call.ID+":"+call.Name+call.Arguments)
	}
	for _, part := range reply.Parts {
		words = append(words, string(part.Opaque)+part.Phase)
	}
	if reply.Usage != (event.Usage{}) {
		words = append(words, fmt.Sprint(reply.Usage))
	}
	if reply.Cut {
		words = append(words, "cut")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestReplyShapes(t *testing.T) {
	for _, c := range shapes {
		reply, shown, err := read(c.format, c.body)
		if got := describe(reply, err); got != c.want || err == nil && shown != reply.Text {
			t.Errorf("%s, %s: got %s, showing %q; want %s", c.format.Name, c.name, got, shown, c.want)
		}
	}
}

func TestCutAtEveryByte(t *testing.T) {
	for _, c := range shapes {
		whole, _, err := read(c.format, c.body)
		if err != nil {
			continue
		}
		for end := range len(c.body) {
			if part, _, err := read(c.format, c.body[:end]); err == nil && (part.Text != whole.Text || !reflect.DeepEqual(part.Calls, whole.Calls)) {
				t.Errorf("%s, %s: %d bytes passed for a reply: %s", c.format.Name, c.name, end, describe(part, nil))
			}
		}
	}
}

// FuzzRead checks that whatever is read can be logged, and sent in any format.
func FuzzRead(f *testing.F) {
	for _, c := range shapes {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, from := range Formats {
			reply, _, err := read(from, body)
			if err != nil {
				continue
			}
			if _, err := json.Marshal(reply); err != nil {
				t.Fatal(err)
			}
			seen := map[string]bool{"": true}
			for _, call := range reply.Calls {
				if seen[call.ID] {
					t.Fatalf("the id %q is empty or repeated", call.ID)
				}
				seen[call.ID] = true
			}
			for _, to := range Formats {
				reply.Origin = from.Name
				if sent := newRequest(to).Encode(event.Agent{Start: start, Messages: []*event.Message{reply}}); !json.Valid(sent) {
					t.Fatalf("%s to %s: %s", from.Name, to.Name, sent)
				}
			}
		}
	})
}
