package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cinch/internal/event"
)

func chatWith(t *testing.T, handler http.HandlerFunc) *Chat {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	provider, err := NewProvider(server.URL+"/v1", "")
	if err != nil {
		t.Fatal(err)
	}
	return &Chat{Provider: provider, OnText: func(string) {}, OnNotice: func(string) {}}
}

func stream(chunks ...string) string { return "data: " + strings.Join(chunks, "\n\ndata: ") + "\n\n" }

func call(fields, name, arguments string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}}]}`, fields, name, arguments)
}

const finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

func TestReplyShapes(t *testing.T) {
	for _, c := range []struct{ name, body, want string }{
		{"calls under one index", stream(call(`"id":"a",`, "f", "{}"), call(`"id":"b",`, "f", "{}"), finish), "a:f{} b:f{}"},
		{"calls without ids", stream(call(``, "f", "{}"), call(``, "f", `{"x":1}`), call(``, "g", "{}"), finish), `call00001:f{} call00002:f{"x":1} call00003:g{}`},
		{"interleaved calls", stream(call(`"index":1,"id":"a",`, "f", "{"), call(`"index":2,"id":"b",`, "g", "{"), call(`"index":1,`, "", "}"), call(`"index":2,`, "", "}"), finish), "a:f{} b:g{}"},
		{"the name on every chunk", stream(call(`"id":"a",`, "f", "{"), call(`"id":"a",`, "f", "}"), call(``, "f", ""), finish), "a:f{}"},
		{"a new id on every chunk", stream(call(`"id":"a",`, "f", "{"), call(`"id":"b",`, "", "}"), finish), "a:f{}"},
		{"arguments as an object", stream(`{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"x":1}}}]},"finish_reason":"stop"}]}`), `a:f{"x":1}`},
		{"noise, and no last blank line", ": comment\n\ndata:\n\n" + stream(`{"error":null,"choices":[{"delta":{"content":"hi"}}]}`) + "data: " + finish, "hi"},
		{"usage on every chunk", stream(`{"usage":{"prompt_tokens":5}}`, finish, `{"choices":[{"delta":{}}],"usage":{"prompt_tokens":7}}`), "7 in"},
		{"not a stream", `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`, "hi"},
		{"an early end", stream(call(`"id":"a",`, "f", "{}")), "error: broke off"},
		{"an error in the stream", stream(`{"error":{"message":"overloaded"}}`), "error: overloaded"},
		{"an error as the finish reason", stream(`{"choices":[{"delta":{"content":"half"},"finish_reason":"error"}]}`), "error: with an error"},
		{"a flat error", stream(`{"object":"error","message":"too long"}`, "[DONE]"), "error: too long"},
		{"nothing at all", stream("[DONE]"), "error: empty reply"},
		{"a web page", "<html>", "error: not a Chat Completions reply"},
	} {
		chat := chatWith(t, func(w http.ResponseWriter, _ *http.Request) {
			if c.body[0] == '{' {
				w.Header().Set("Content-Type", "application/json")
			}
			_, _ = io.WriteString(w, c.body)
		})
		reply, err := chat.Ask(t.Context(), event.Agent{Start: &event.Start{}})
		if wanted, isError := strings.CutPrefix(c.want, "error: "); isError || err != nil {
			if err == nil || !isError || !strings.Contains(err.Error(), wanted) {
				t.Errorf("%s: got %v, want %s", c.name, err, c.want)
			}
			continue
		}
		got := reply.Text
		for _, call := range reply.Calls {
			got += " " + call.ID + ":" + call.Name + call.Arguments
		}
		if reply.Usage.Input > 0 {
			got += fmt.Sprint(reply.Usage.Input, " in")
		}
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestRequestsExtendEachOther(t *testing.T) {
	history := []*event.Message{
		{Role: event.User, Context: "facts", Text: "task"},
		{Role: event.Assistant, Reasoning: "hm", ReasoningField: "reasoning", Calls: []event.Call{{ID: "a", Extra: []byte(`{"signature":"s"}`)}, {ID: "b"}}},
		{Role: event.Tool, CallID: "a", Images: []event.Image{{MediaType: "image/png"}}},
		{Role: event.Tool, CallID: "b"},
	}
	var r request
	start := &event.Start{}
	first := string(r.encode(event.Agent{Start: start, Messages: history[:1]}))
	second := string(r.encode(event.Agent{Start: start, Messages: history}))
	if !json.Valid([]byte(second)) || !strings.HasPrefix(second, strings.TrimSuffix(first, "]}")) {
		t.Errorf("%s\ndoes not extend\n%s", second, first)
	}
	for _, want := range []string{`"facts\n\ntask"`, `"reasoning":"hm"`, `"extra_content":{"signature":"s"}`, `"tool_call_id":"b"},{"role":"user","content":[{"image_url"`} {
		if !strings.Contains(second, want) {
			t.Errorf("%s lacks %s", second, want)
		}
	}
	if again := string(r.encode(event.Agent{Start: start, Messages: history[:1]})); again != first {
		t.Errorf("a shortened history gave %s", again)
	}
}

func TestModelWithoutVision(t *testing.T) {
	chat := chatWith(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "image_url") {
			http.Error(w, "no images", http.StatusBadRequest)
		} else {
			_, _ = io.WriteString(w, stream(finish))
		}
	})
	history := []*event.Message{{Role: event.Tool, Images: []event.Image{{MediaType: "image/png"}}}}
	if _, err := chat.Ask(t.Context(), event.Agent{Start: &event.Start{}, Messages: history}); err != nil {
		t.Error(err)
	}
}
