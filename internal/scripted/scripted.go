// Package scripted is a stand-in for a model: a Chat Completions server on
// loopback that replies from a script. It serves the tests and the demo.
package scripted

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

// A Step is one reply, and what the request must look like to get it.
type Step struct {
	// When picks the conversation: the step answers only one whose first user
	// message ends in this text. Steps for the same conversation go in order.
	When string `json:"when"`
	// Expect and Reject are texts that must, and must not, be in the messages
	// that have come since the model last spoke.
	Expect []string `json:"expect"`
	Reject []string `json:"reject"`

	Text  string `json:"text"`
	Calls []Call `json:"calls"`
	// Status and Raw replace the reply with an HTTP status and a body as given.
	Status int    `json:"status"`
	Raw    string `json:"raw"`
}

// A Call is a tool call. Args that are a JSON string are sent as that text.
type Call struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// A Model is a running scripted server.
type Model struct {
	// URL is the base URL, for OPENAI_BASE_URL.
	URL string

	server   *httptest.Server
	mu       sync.Mutex
	steps    []Step
	requests [][]byte
}

// Start serves a script, which is a JSON list of steps and may have comments.
func Start(script []byte) (*Model, error) {
	m := &Model{}
	script, err := hujson.Standardize(script)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(script))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&m.steps)
	}
	if err != nil {
		return nil, fmt.Errorf("the model's script: %w", err)
	}
	m.server = httptest.NewServer(http.HandlerFunc(m.serve))
	m.URL = m.server.URL + "/v1"
	return m, nil
}

// Close stops the server, and returns how many steps were never asked for.
func (m *Model) Close() (unused int) {
	m.server.Close()
	return len(m.steps)
}

// Requests returns the bodies of the requests so far.
func (m *Model) Requests() [][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	step, number, err := m.next(body)
	switch {
	case err != nil:
		http.Error(w, "scripted model: "+err.Error(), http.StatusBadRequest)
	case step.Status != 0:
		w.Header().Set("Retry-After-Ms", "1")
		http.Error(w, step.Raw, step.Status)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, step.stream(number))
	}
}

func (m *Model) next(body []byte) (step Step, number int, err error) {
	var request struct {
		Messages []struct {
			Role    string
			Content any
		}
	}
	if err := json.Unmarshal(body, &request); err != nil || len(request.Messages) < 2 {
		return step, 0, fmt.Errorf("not a conversation: %s", body)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, body)
	task, news := fmt.Sprint(request.Messages[1].Content), ""
	for _, message := range request.Messages {
		if news += fmt.Sprintln(message.Content); message.Role == "assistant" {
			news = ""
		}
	}
	i := slices.IndexFunc(m.steps, func(s Step) bool { return s.When != "" && strings.HasSuffix(task, s.When) })
	if i < 0 {
		i = slices.IndexFunc(m.steps, func(s Step) bool { return s.When == "" })
	}
	if i < 0 {
		return step, 0, fmt.Errorf("no step is left for: %s", news)
	}
	step, m.steps = m.steps[i], slices.Concat(m.steps[:i], m.steps[i+1:])
	for _, text := range slices.Concat(step.Expect, step.Reject) {
		if wanted := slices.Contains(step.Expect, text); strings.Contains(news, text) != wanted {
			return step, 0, fmt.Errorf("%q should be there: %t. Got: %s", text, wanted, news)
		}
	}
	return step, len(m.requests), nil
}

// stream sends each call's arguments in two fragments, as real servers split them.
func (s Step) stream(number int) string {
	if s.Raw != "" {
		return s.Raw
	}
	type object = map[string]any
	var out strings.Builder
	send := func(choice object) {
		data, _ := json.Marshal(object{"choices": []object{choice}})
		fmt.Fprintf(&out, "data: %s\n\n", data)
	}
	send(object{"delta": object{"role": "assistant", "content": s.Text}})
	finish := "stop"
	for i, call := range s.Calls {
		arguments := string(call.Args)
		_ = json.Unmarshal(call.Args, &arguments) // only a string changes
		first, _, _ := strings.Cut(arguments, ":")
		for _, part := range []object{
			{"index": i, "id": fmt.Sprintf("call_%d_%d", number, i), "function": object{"name": call.Name, "arguments": first}},
			{"index": i, "function": object{"arguments": arguments[len(first):]}},
		} {
			send(object{"delta": object{"tool_calls": []object{part}}})
		}
		finish = "tool_calls"
	}
	send(object{"delta": object{}, "finish_reason": finish})
	return out.String() + "data: [DONE]\n\n"
}
