// Package scripted is a stand-in for a model: a server on loopback that replies
// from a script. It speaks Chat Completions, Responses and Messages, and rejects
// what the real APIs would. It serves the tests and the demo.
package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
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
	// Reasoning comes first, signed. A request with one of this step's calls must bring it back.
	Reasoning string `json:"reasoning"`
	// Usage is reported if it is set.
	Usage Usage `json:"usage"`
	// BreaksOff ends the stream just before the event that would finish it.
	BreaksOff bool `json:"breaksOff"`
	// Status and Raw replace the reply with an HTTP status and a body as given.
	Status int    `json:"status"`
	Raw    string `json:"raw"`
}

// A Call is a tool call. Args that are a JSON string are sent as that text.
type Call struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// Usage counts tokens. Input includes Cached.
type Usage struct {
	Input  int `json:"input"`
	Cached int `json:"cached"`
	Output int `json:"output"`
}

// A Model is a running scripted server.
type Model struct {
	// URL is the base URL, for OPENAI_BASE_URL or another provider's variable.
	URL string

	server   *httptest.Server
	mu       sync.Mutex
	steps    []Step
	requests [][]byte
	// reasoned holds the reasoning that came with each call, by its id.
	reasoned map[string]string
}

// Start serves a script, which is a JSON list of steps and may have comments.
func Start(script []byte) (*Model, error) {
	m := &Model{reasoned: map[string]string{}}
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
	api, ok := apis[path.Base(r.URL.Path)]
	if !ok || r.Method != http.MethodPost {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	step, number, err := m.next(api, r.Header, body)
	switch {
	case err != nil:
		http.Error(w, "scripted model: "+err.Error(), http.StatusBadRequest)
	case step.Status != 0:
		w.Header().Set("Retry-After-Ms", "1")
		http.Error(w, step.Raw, step.Status)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		out := stream{w, step.BreaksOff}
		if _, _ = io.WriteString(w, step.Raw); step.Raw == "" {
			api.reply(out, step, number)
		}
	}
}

func (m *Model) next(api api, header http.Header, body []byte) (step Step, number int, err error) {
	turns, err := api.read(header, body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, body)
	if err = cmp.Or(err, turns.check(m.reasoned)); err != nil {
		return step, 0, fmt.Errorf("invalid request: %w", err)
	}
	task, news := turns[1].text, turns.news()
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
	if step.Reasoning != "" {
		m.reasoned[callID(len(m.requests), 0)] = step.Reasoning
	}
	return step, len(m.requests), nil
}
