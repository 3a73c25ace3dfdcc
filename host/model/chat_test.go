package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cinch/internal/event"
	"cinch/internal/scripted"
)

func init() { firstBackoff = time.Millisecond }

// fine is a whole reply in every format at once.
const fine = `data: {"type":"message_delta","delta":{"stop_reason":"end_turn"},"choices":[{"finish_reason":"stop"}]}

data: {"type":"response.completed","response":{}}

`

// A line is a chat with a server of the test's own.
type line struct {
	*Chat
	notices []string

	mu     sync.Mutex
	bodies []string
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// newLine answers with the handlers in turn, and then with a sound reply.
func newLine(t *testing.T, wire string, handlers ...http.HandlerFunc) *line {
	l := &line{}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		l.mu.Lock()
		number := len(l.bodies)
		l.bodies = append(l.bodies, string(body))
		l.mu.Unlock()
		append(handlers, answer(http.StatusOK, fine))[min(number, len(handlers))](w, r)
	})
	m, err := catalog(t, fmt.Sprintf(`"reasoningEffort": "low", "providers": {"own": {"wire": %q, "baseUrl": %q, "idleSeconds": 0.3}}`, wire, url)).Open("own/m")
	if err != nil {
		t.Fatal(err)
	}
	l.Chat = m.NewChat(nil, func(notice string) { l.notices = append(l.notices, notice) })
	return l
}

func (l *line) sent() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bodies
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func fallSilent(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, "data: {}\n\n")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func task() event.Agent {
	return event.Agent{Start: &event.Start{}, Messages: []*event.Message{{Role: event.User, Text: "go"}}}
}

func TestFaults(t *testing.T) {
	busy := answer(http.StatusServiceUnavailable, "")
	type handlers = []http.HandlerFunc
	for _, c := range []struct {
		name          string
		handlers      handlers
		requests      int
		notice, fails string
	}{
		{"a rate limit", handlers{answer(429, `{"error":"too many tokens"}`, "Retry-After", "0.11")}, 2, "too many tokens; trying again in 0.1 s (1 of 5)", ""},
		{"overload", handlers{answer(529, ""), busy}, 3, "(2 of 5)", ""},
		{"lasting overload", handlers{busy, busy, busy, busy, busy, busy}, 6, "(5 of 5)", "try again later"},
		{"a long pause", handlers{answer(429, "", "Retry-After", "3600")}, 1, "", "a pause of 1h0m0s"},
		{"a pause until a date", handlers{answer(429, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))}, 1, "", "a pause of"},
		{"no credit", handlers{answer(429, `{"error":{"code":"insufficient_quota","message":"Quota."}}`)}, 1, "", "Quota; add credit"},
		{"a bad request", handlers{answer(400, `[{"error":{"message":"No."}}]`)}, 1, "", "400 Bad Request: No"},
		{"no key", handlers{answer(401, "")}, 1, "", "providers.own.keyVariable"},
		{"a dropped first connection", handlers{hangUp}, 2, "trying again got through", ""},
		{"a dropped connection", handlers{busy, hangUp}, 3, "cannot reach", ""},
		{"a cut stream", handlers{answer(200, "data: {\"type\":\"pi")}, 2, "broke off", ""},
		{"a silent stream", handlers{fallSilent}, 2, "went silent; trying again", ""},
		{"an error midway", handlers{answer(200, `data: {"error":{"type":"overloaded_error","message":"Busy"}}`)}, 2, "Busy; trying again", ""},
		{"a rejection midway", handlers{answer(200, `data: {"error":{"type":"invalid_request_error","message":"No"}}`)}, 1, "", "reported an error: No"},
		{"a web page", handlers{answer(200, "<html>")}, 1, "", "check providers.own.baseUrl"},
	} {
		for _, wire := range []string{"chat", "responses", "messages"} {
			l := newLine(t, wire, c.handlers...)
			_, err := l.Ask(t.Context(), task())
			if sent := l.sent(); len(sent) != c.requests || sent[0] != sent[len(sent)-1] || (err != nil) != (c.fails != "") ||
				!strings.Contains(fmt.Sprint(err), c.fails) || !strings.Contains(fmt.Sprint(l.notices), c.notice) {
				t.Errorf("%s, %s: %d requests, %q, %v", wire, c.name, len(sent), l.notices, err)
			}
		}
	}
}

func TestCancelEndsAPause(t *testing.T) {
	l := newLine(t, "chat", answer(429, "", "Retry-After", "100"))
	ctx, cancel := context.WithCancel(t.Context())
	l.onNotice = func(string) { cancel() }
	if _, err := l.Ask(ctx, task()); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestConcessions(t *testing.T) {
	for _, c := range []struct {
		wire      string
		status    int
		rejection string
		// gone is in the first request only, or with a + in the second only.
		gone string
	}{
		{"chat", 400, "Unrecognized request argument supplied: stream_options", "include_usage"},
		{"chat", 400, `"m" does not support thinking`, "reasoning_effort"},
		{"chat", 400, "Invalid schema for function 'bad': no", `"bad"`},
		{"chat", 400, "tools[0].function_declarations[1].parameters.properties: should be non-empty", `"bad"`},
		{"chat", 400, "Corrupted thought signature", "SIGNED"},
		{"chat", 400, "Unexpected role 'user' after role 'tool'", `+"OK."`},
		{"chat", 400, "content must be a string", "image_url"},
		{"chat", 404, "No endpoints found that support image input", "image_url"},
		{"chat", 500, "image input is not supported", "image_url"},
		{"responses", 400, "Your organization must be verified to generate reasoning summaries", `"summary":"auto"`},
		{"responses", 400, "The encrypted content could not be verified", "SIGNED"},
		{"responses", 400, "Unsupported parameter: 'reasoning.effort'", `"effort"`},
		{"messages", 400, "messages.1.content.0: Invalid `signature` in `thinking` block", "SIGNED"},
		{"messages", 400, "tools.1.custom.input_schema: JSON schema is invalid", `"bad"`},
		{"messages", 400, "input length and `max_tokens` exceed context limit: 125000 + 16000 > 128000", `+"max_tokens":3000,`},
		{"messages", 400, "max_tokens: 16000 > 8192, which is the maximum allowed", `+"max_tokens":8192,`},
		{"messages", 400, "maximum context length is 9000 tokens. However, you requested 16000 output tokens", `+"max_tokens":8000,`},
	} {
		l := newLine(t, c.wire, answer(c.status, c.rejection))
		agent := event.Agent{Start: &event.Start{Tools: []event.ToolSpec{{Name: "good"}, {Name: "bad"}}}, Messages: []*event.Message{
			{Role: event.User, Text: "go"},
			{Role: event.Assistant, Origin: l.request.Origin, Parts: []event.Part{{Opaque: []byte(`{"a":"SIGNED"}`)}}, Calls: []event.Call{{ID: "a", Name: "good"}}},
			{Role: event.Tool, CallID: "a", Images: []event.Image{{Data: []byte("GIF89a")}}},
		}}
		for range 2 { // the lesson is kept
			if _, err := l.Ask(t.Context(), agent); err != nil {
				t.Errorf("%s: %v", c.rejection, err)
			}
		}
		text, isAdded := strings.CutPrefix(c.gone, "+")
		if sent := l.sent(); len(sent) != 3 || strings.Contains(sent[0], text) == isAdded || strings.Contains(sent[1], text) != isAdded || sent[1] != sent[2] {
			t.Errorf("%s: sent %s", c.rejection, strings.Join(sent, "\n"))
		}
	}
}

func TestKeysGoToTheirProvider(t *testing.T) {
	var got atomic.Value
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var keys []string
		for name := range r.Header {
			if strings.Contains(r.Header.Get(name), "key-") {
				keys = append(keys, name+": "+r.Header.Get(name))
			}
		}
		got.Store(fmt.Sprint(r.URL, keys))
		_, _ = io.WriteString(w, fine)
	})
	c := catalog(t, fmt.Sprintf(`"baseUrl": "%s/v1", "providers": {"own": {"baseUrl": "%[1]s/own?v=1", "headers": {"X-Own": "${env:OWN_KEY}"}}}`, url),
		"OPENAI_API_KEY=key-o", "OWN_KEY=key-own", "ANTHROPIC_API_KEY=key-a", "AZURE_OPENAI_AD_TOKEN=key-z", "GEMINI_API_KEY=key-g",
		"ANTHROPIC_BASE_URL="+url, "AZURE_OPENAI_ENDPOINT="+url, "GOOGLE_GEMINI_BASE_URL="+url, "OLLAMA_HOST="+url)
	for name, want := range map[string]string{
		"m":           "/v1/chat/completions [Authorization: Bearer key-o]",
		"anthropic/m": "/v1/messages [X-Api-Key: key-a]",
		"azure/m":     "/openai/v1/responses [Authorization: Bearer key-z]",
		"gemini/m":    "/v1beta/openai/chat/completions [Authorization: Bearer key-g]",
		"ollama/m":    "/v1/chat/completions []",
		"own/m":       "/own/chat/completions?v=1 [X-Own: key-own]",
	} {
		m, err := c.Open(name)
		if err == nil {
			_, err = m.NewChat(nil, nil).Ask(t.Context(), task())
		}
		if err != nil || got.Load() != want {
			t.Errorf("%s: got %v, %v; want %s", name, got.Load(), err, want)
		}
	}
}

func TestKeysFollowNoRedirect(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") })
	redirect := answer(http.StatusTemporaryRedirect, "", "Location", other)
	if _, err := newLine(t, "messages", redirect, redirect, redirect, redirect, redirect, redirect).Ask(t.Context(), task()); err == nil {
		t.Error("no error")
	}
}

// The scripted model rejects a call that returns without its reasoning, and another's signature.
func TestSwitchingProviders(t *testing.T) {
	names := []string{"chat/m", "chat/m", "messages/m", "messages/m", "responses/m", "responses/m", "messages/m", "chat/m", "responses/other"}
	step := `{"reasoning": "hm", "text": "hi", "calls": [{"name": "f", "args": {"x": 1}}], "usage": {"input": 30, "cached": 20, "output": 5}},`
	server, err := scripted.Start([]byte("[" + strings.Repeat(step, len(names)) + "]"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	c := catalog(t, fmt.Sprintf(`"profiles": {"*": {"prices": {"input": 1e6, "cacheRead": 1e5, "output": 2e6}}}, "providers": {
		"chat": {"baseUrl": %q}, "messages": {"wire": "messages", "baseUrl": %[1]q}, "responses": {"wire": "responses", "baseUrl": %[1]q}}`, server.URL))
	agent := task()
	for _, name := range names {
		m, err := c.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		reply, err := m.NewChat(nil, func(notice string) { t.Error(notice) }).Ask(t.Context(), agent)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if reply.Text != "hi" || reply.Reasoning != "hm" || reply.Model != m.id || reply.Usage != (event.Usage{Input: 30, Cached: 20, Output: 5, Dollars: 22}) {
			t.Errorf("%s: %+v", name, reply)
		}
		agent.Messages = append(agent.Messages, reply, &event.Message{Role: event.Tool, CallID: reply.Calls[0].ID})
	}
}
