package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// TestModelFormats runs one task in each format. The scripted model rejects a
// request that is malformed, or that has lost the reasoning of an earlier reply.
func TestModelFormats(t *testing.T) {
	for model, wantInRequest := range map[string]string{
		"own/m":                   `"reasoning_effort":"high"`,
		"azure/m":                 `"reasoning":{"effort":"high"`,
		"anthropic/claude-opus-5": `"output_config":{"effort":"high"}`,
	} {
		t.Run(model, func(t *testing.T) {
			p := newProject(t, map[string]string{"notes.txt": "walrus\n", "dot.gif": "GIF89a\x01\x00\x01\x00\x00\x00\x00;"})
			server := p.model(`[
				{"breaksOff": true, "calls": [{"name": "create_file", "args": {"filePath": "half.txt", "content": "half"}}]},
				{"status": 429},
				{"reasoning": "Look first.", "text": "Looking.", "calls": [
					{"name": "read_file", "args": {"filePath": "notes.txt"}},
					{"name": "read_file", "args": {"filePath": "dot.gif"}},
					{"name": "read_file", "args": "{\"filePath\": "},
					{"name": "run_in_terminal", "args": {"command": "echo once >> count.txt"}},
				]},
				{"expect": ["walrus", "R0lGODlh"], "reasoning": "Write.", "calls": [{"name": "run_in_terminal", "args": {"command": "env; cat /proc/$PPID/environ"}}]},
				{"expect": ["PATH="], "reject": ["s3cret", "redacted"], "text": "Done."},
			]`)
			p.write(".cinch/settings.json", fmt.Sprintf(`{"reasoningEffort": "high", "providers": {"own": {"baseUrl": %q, "keyVariable": "OWN_KEY"}}}`, server.URL))
			p.env = append(p.env, "OPENAI_BASE_URL=", "ANTHROPIC_BASE_URL="+server.URL, "AZURE_OPENAI_ENDPOINT="+server.URL,
				"OWN_KEY=s3cret", "ANTHROPIC_API_KEY=s3cret", "AZURE_OPENAI_API_KEY=s3cret")

			out := p.sh("cinch run --trust --permission bypass --model " + model + " go")
			for _, want := range []string{"broke off", "429 Too Many Requests; trying again", "Done."} {
				if !strings.Contains(out, want) {
					t.Errorf("the output lacks %q:\n%s", want, out)
				}
			}
			p.holds("half.txt", "")
			p.holds("count.txt", "once\n")
			if first := string(server.Requests()[0]); !strings.Contains(first, wantInRequest) {
				t.Errorf("the request lacks %s: %.500s", wantInRequest, first)
			}
		})
	}
}

func TestProfileChoosesEditTools(t *testing.T) {
	p := newProject(t, nil)
	server := p.model(`[{"expect": ["never through the shell"], "text": "a"}, {"reject": ["never through the shell"], "text": "b"}]`)
	p.sh("cinch run --model gpt-5.5 go; cinch run --model unknown go")
	for i, request := range server.Requests() {
		offers := func(tool string) bool { return strings.Contains(string(request), `"name":"`+tool+`"`) }
		if isGPT := i == 0; offers("apply_patch") != isGPT || offers("replace_string_in_file") == isGPT {
			t.Errorf("request %d has the wrong tools: %s", i, request)
		}
	}
}

func TestOllamasWindowIsKept(t *testing.T) {
	const window, bytesPerToken = 4096, 4
	p := newProject(t, map[string]string{"long.txt": strings.Repeat("many words on one line\n", 2000)})
	var requests atomic.Int32
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/ps" {
			fmt.Fprintf(w, `{"models": [{"name": "small:latest", "context_length": %d}]}`, window)
			return
		}
		body, _ := io.ReadAll(r.Body)
		tokens, reply := len(body)/bytesPerToken, `{"content": "Done."}`
		if tokens > window {
			t.Errorf("a request had %d tokens", tokens)
		}
		if requests.Add(1) == 1 {
			reply = `{"tool_calls": [{"function": {"name": "read_file", "arguments": {"filePath": "long.txt"}}}]}`
		}
		fmt.Fprintf(w, `{"choices": [{"message": %s}], "usage": {"prompt_tokens": %d}}`, reply, tokens)
	}))
	defer ollama.Close()
	p.env = append(p.env, "OLLAMA_HOST="+ollama.Listener.Addr().String())
	if out := p.sh("cinch run --model ollama/small go"); !strings.Contains(out, "Done.") || strings.Contains(out, "truncat") {
		t.Error(out)
	}
}
