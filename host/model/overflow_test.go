package model

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"cinch/internal/event"
)

func TestTooLong(t *testing.T) {
	for rejection, window := range map[string]int{
		`This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.`: 8192,
		`{"error":{"message":"Your input exceeds the context window of this model."}}`:                        0,
		`{"error":{"code":"context_length_exceeded"}}`:                                                        0,
		`Input tokens exceed the configured limit of 272,000 tokens.`:                                         272000,
		`{"error":{"message":"prompt is too long: 210000 tokens \u003e 200000 maximum"}}`:                     200000,
		"input length and `max_tokens` exceed context limit: 199900 + 16000 > 200000":                         200000,
		`The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).`:             1048576,
		`{"error":{"message":"the request exceeds the available context size","n_ctx":4096}}`:                 4096,
		`The input (5000 tokens) is longer than the model's context length (4096 tokens).`:                    4096,
		`The prompt is too long: 9000, model maximum context length: 8000`:                                    8000,
		`The model is loaded with context length of only 4096 tokens`:                                         4096,
		`This model's maximum prompt length is 131072 but the request contains 140000 tokens.`:                131072,
		`prompt token count of 130000 exceeds the limit of 128000`:                                            128000,
		`Please reduce the length of the messages or completion.`:                                             0,
		`Input is too long for requested model.`:                                                              0,
	} {
		for _, wire := range []string{"chat", "messages"} {
			_, err := newLine(t, wire, answer(http.StatusBadRequest, rejection)).Ask(t.Context(), task())
			if overflow, ok := errors.AsType[*Overflow](err); !ok || overflow.Window != window {
				t.Errorf("%s, %s: got %#v", wire, rejection, err)
			}
		}
	}
}

func TestTruncation(t *testing.T) {
	capped := func(window int) func(int) int { return func(tokens int) int { return min(tokens, window) } }
	fixed := func(count int) func(int) int { return func(int) int { return count } }
	growing := []int{700, 400, 400, 400, 9000, 400}
	for _, c := range []struct {
		name    string
		isLocal bool
		// words are added before each request, and count is what the server makes of its true count.
		words []int
		count func(tokens int) int
		want  string
	}{
		{"true counts", false, growing, capped(1e9), "fine"},
		{"true counts, locally", true, growing, capped(1e9), "fine"},
		{"no counts", true, growing, fixed(0), "fine"},
		{"tiny counts", true, growing, fixed(10), "fine"},
		{"a fixed count", true, growing, fixed(1200), "fine"},
		{"a fixed count, too low from the start", false, []int{9000, 400}, fixed(1000), "fine"},
		{"a large fixed count", false, growing, fixed(100000), "fine"},
		{"a fixed count that could be a window", false, growing, fixed(4096), "notice"},
		{"counts that only rise", false, growing, func(tokens int) int { return 600 + tokens/100 }, "notice"},
		{"cut from the start", false, []int{9000, 400}, capped(4096), "notice"},
		{"cut from the start, locally", true, []int{9000}, capped(4095), "window 4096"},
		{"cut at the second request", false, []int{700, 9000}, capped(2048), "window 2048"},
		{"cut later", false, growing, capped(4000), "window 4000"},
		{"cut bit by bit", false, []int{700, 400, 400, 400, 400}, capped(2200), "window 2200"},
	} {
		var handlers []http.HandlerFunc
		total := 0
		for _, words := range c.words {
			total += words
			handlers = append(handlers, answer(http.StatusOK, fmt.Sprintf("data: {\"usage\":{\"prompt_tokens\":%d}}\n\n%s", c.count(total*13/10), fine)))
		}
		l, agent, got := newLine(t, "chat", handlers...), task(), "fine"
		if c.isLocal {
			l.model.provider.Local = "ollama"
		}
		for _, words := range c.words {
			agent.Messages = append(agent.Messages, &event.Message{Role: event.User, Text: strings.Repeat("word ", words)})
			_, err := l.Ask(t.Context(), agent)
			if overflow, ok := errors.AsType[*Overflow](err); ok && strings.Contains(overflow.Cause, "OLLAMA_CONTEXT_LENGTH") {
				got = fmt.Sprint("window ", overflow.Window)
				break
			} else if err != nil || len(l.notices) > 1 {
				t.Fatal(err, l.notices)
			} else if len(l.notices) == 1 {
				got = "notice"
			}
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestLocalWindows(t *testing.T) {
	for _, c := range []struct{ name, settings, want string }{
		{"ollama/loaded", "", "4096 [/api/ps]"},
		{"ollama/tuned", "", "16384 [/api/ps /api/show]"},
		{"ollama/cold:7b", "", "32768 [/api/ps /api/show /api/generate /api/ps]"},
		{"ollama/missing", `, "profiles": {"missing": {"contextWindow": 7}}`, "7 [/api/ps /api/show /api/generate /api/ps]"},
		{"llamacpp/m", "", "2048 [/props]"},
		{"ollama/loaded", `, "contextWindow": 9`, "9 []"},
		{"loaded", "", "128000 []"},
	} {
		var mu sync.Mutex
		var asked []string
		running := `{"name":"loaded:latest","context_length":4096}`
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, r.URL.Path)
			switch body, _ := io.ReadAll(r.Body); r.URL.Path + string(body) {
			case "/api/ps":
				fmt.Fprint(w, `{"models":[`+running+`]}`)
			case `/api/show{"model":"tuned"}`:
				fmt.Fprint(w, `{"parameters":"stop  \"x\"\nnum_ctx     16384"}`)
			case `/api/generate{"model":"cold:7b"}`:
				running += `,{"name":"cold:7b","context_length":32768}`
			case "/props":
				fmt.Fprint(w, `{"default_generation_settings":{"n_ctx":2048}}`)
			default:
				http.NotFound(w, r)
			}
		})
		m, err := catalog(t, fmt.Sprintf(`"baseUrl": %q`, url)+c.settings, "OLLAMA_HOST="+url, "LLAMACPP_HOST="+url).Open(c.name)
		if err != nil {
			t.Fatal(err)
		}
		m.Window(t.Context())
		if got := fmt.Sprint(m.Window(t.Context()), asked); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
