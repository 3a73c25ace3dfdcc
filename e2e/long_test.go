//go:build unix

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/client"
	"cinch/internal/event"
)

// A request is what a model that reacts to it needs to know.
type request struct {
	Model    string
	Messages []struct {
		Role    string
		Content any
	}
	Tools []struct{ Function struct{ Name string } }

	body []byte
	// round counts the requests so far that were not for a summary.
	round int
}

func (r request) isForSummary() bool   { return len(r.Tools) == 0 }
func (r request) has(text string) bool { return bytes.Contains(r.body, []byte(text)) }
func (r request) last() string         { return fmt.Sprint(r.Messages[len(r.Messages)-1].Content) }

func (r request) offers(tool string) bool {
	return r.has(`"function":{"name":"` + tool + `","description"`)
}

// A reply is a text, a call or a rejection.
type reply struct {
	text, tool, rejection string
	arguments             object
}

// react serves a model that counts four bytes as a token.
func (p *project) react(to func(request) reply) {
	var mu sync.Mutex
	rounds := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		got := request{round: rounds}
		var err error
		if got.body, err = io.ReadAll(r.Body); err != nil { // the host was killed
			return
		}
		must(p.T, json.Unmarshal(got.body, &got))
		answer := to(got)
		if answer.rejection != "" {
			http.Error(w, answer.rejection, http.StatusBadRequest)
			return
		}
		if !got.isForSummary() {
			rounds++
		}
		delta := object{"content": answer.text}
		if arguments, _ := json.Marshal(answer.arguments); answer.tool != "" {
			delta["tool_calls"] = []object{{"index": 0, "id": fmt.Sprint("call_", rounds), "function": object{"name": answer.tool, "arguments": string(arguments)}}}
		}
		chunk, _ := json.Marshal(object{"choices": []object{{"delta": delta, "finish_reason": "stop"}}, "usage": object{"prompt_tokens": len(got.body) / 4, "completion_tokens": 10}})
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
	}))
	p.Cleanup(server.Close)
	p.env = append(p.env, "CINCH_MODEL=reacting", "OPENAI_BASE_URL="+server.URL)
}

// cinch checks the exit status, and returns all that was printed.
func (p *project) cinch(status int, args ...string) string {
	p.Helper()
	cmd := p.command("cinch", args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		p.Fatalf("cinch %q: %v, want %d\n%s", args, cmd.ProcessState, status, out[max(0, len(out)-2000):])
	}
	return string(out)
}

func readOf(name string, line int) reply {
	return reply{tool: "read_file", arguments: object{"filePath": name, "startLine": line}}
}

var longFile = strings.Repeat("\tif name == \"a line of code\" {\n", 150)

func TestAThousandRoundsInASmallWindow(t *testing.T) {
	const rounds, window = 1000, 32_000
	p := newProject(t, map[string]string{"a.go": longFile})
	var previous []byte
	summaries, breaks := 0, 0
	p.react(func(r request) reply {
		if len(r.body)/4 > window*3/4 {
			t.Errorf("request %d has %d bytes", r.round, len(r.body))
		}
		if r.isForSummary() {
			if summaries++; summaries > 1 && !r.has(fmt.Sprint("summary number ", summaries-1)) {
				t.Error("the last summary was not passed on")
			}
			return reply{text: fmt.Sprint("summary number ", summaries)}
		}
		if !bytes.HasPrefix(r.body, bytes.TrimSuffix(previous, []byte("]}"))) {
			breaks++
		}
		if previous = r.body; !r.has("never touch vendor") || summaries > 0 && (!r.has("[>] rename things") || !r.has("Job 1 is still running: sleep 600")) {
			return reply{text: fmt.Sprintf("request %d has lost something: %.1500s", r.round, r.Messages[1].Content)}
		}
		switch r.round {
		case 0:
			return reply{tool: "manage_todo_list", arguments: object{"todoList": []object{{"id": 1, "title": "rename things", "status": "in-progress"}}}}
		case 1:
			return reply{tool: "run_in_terminal", arguments: object{"command": "sleep 600", "isBackground": true}}
		case rounds:
			return reply{text: "all done"}
		}
		return readOf("a.go", 1+r.round%50)
	})
	out := p.cinch(0, "run", "--context-window", fmt.Sprint(window), "read on, and never touch vendor")
	if !strings.Contains(out, "all done") || summaries == 0 || breaks > rounds/6 {
		t.Errorf("%d summaries; the prefix changed %d times\n%s", summaries, breaks, out[max(0, len(out)-2000):])
	}
}

func TestOverflowCompactsAndRetries(t *testing.T) {
	for name, rejection := range map[string]string{
		"stated":   `{"error": {"code": "context_length_exceeded", "message": "This model's maximum context length is 8000 tokens. However, your messages resulted in 9000 tokens."}}`,
		"unstated": `{"error": {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, map[string]string{"a.go": longFile})
			rejections := 0
			p.react(func(r request) reply {
				switch {
				case len(r.body)/4 > 8000:
					rejections++
					return reply{rejection: rejection}
				case r.isForSummary() || r.round == 40:
					return reply{text: "so far so good"}
				}
				return readOf("a.go", 1+r.round)
			})
			if out := p.cinch(0, "run", "go"); rejections == 0 || rejections > 2 || !strings.Contains(out, "making it shorter") {
				t.Errorf("%d rejections:\n%s", rejections, out)
			}
		})
	}
}

func TestASessionGoesOnInASmallerWindowWithItsOpenTask(t *testing.T) {
	p := newProject(t, map[string]string{"a.go": longFile})
	task, limit := strings.Repeat("Mind every detail. ", 400)+"Then stop.", 1<<20
	p.react(func(r request) reply {
		switch {
		case len(r.body) > limit:
			return reply{rejection: `{"error": {"code": "context_length_exceeded"}}`}
		case r.isForSummary():
			return reply{text: "notes"}
		case r.round == 120:
			return reply{text: fmt.Sprint("whole: ", r.has(task) && r.has("notes"))}
		}
		return readOf("a.go", 1+r.round%50)
	})
	p.cinch(3, "run", "--max-rounds", "40", task)
	p.cinch(3, "run", "--continue", "--context-window", "32000", strings.Repeat("too long ", 10_000))
	limit = 60_000
	if out := p.cinch(0, "run", "--continue", "go on"); !strings.Contains(out, "whole: true") {
		t.Error(out)
	}
}

func TestATinyWindowGetsFewerToolsAndSmallerResults(t *testing.T) {
	p := newProject(t, map[string]string{"a.go": longFile})
	p.react(func(r request) reply {
		if len(r.body)/3 > 4000 {
			t.Errorf("request %d has %d bytes", r.round, len(r.body))
		}
		switch {
		case r.isForSummary() || r.round == 30:
			return reply{text: "fine"}
		case r.round == 0 && r.offers("read_file") && !r.offers("file_search"):
			return reply{tool: "tool_search", arguments: object{"query": "find files by glob"}}
		case r.round == 1 && r.offers("file_search"), r.round > 1 && strings.Contains(r.last(), "Ask for less"):
			return readOf("a.go", r.round)
		}
		t.Errorf("round %d has the tools %v, and ends in %q", r.round, r.Tools, r.last())
		return reply{text: "stuck"}
	})
	p.cinch(0, "run", "--context-window", "4000", "go")
	if out := p.cinch(3, "run", "--context-window", "500", "go"); !strings.Contains(out, "window is too small") {
		t.Error(out)
	}
}

func TestBudgetsIncludeSubagentsAndLeaveASessionToResume(t *testing.T) {
	p := newProject(t, map[string]string{"a.go": longFile})
	requests, tokens := 0, 0
	p.react(func(r request) reply {
		requests, tokens = requests+1, tokens+len(r.body)/4+10
		switch {
		case strings.HasSuffix(r.last(), "wrap up") && r.has("delegate it"):
			return reply{text: "resumed"}
		case strings.HasSuffix(r.last(), "delegate it"):
			return reply{tool: "run_subagent", arguments: object{"prompt": "read", "description": "reader"}}
		}
		return readOf("a.go", 1+r.round)
	})
	if out := p.cinch(3, "run", "--max-rounds", "5", "delegate it"); requests != 5 || !strings.Contains(out, "(agent-1 on reacting: ") || !strings.Contains(out, "--resume 20") {
		t.Errorf("%d requests:\n%s", requests, out)
	}
	tokens = 0
	if p.cinch(3, "run", "--max-tokens", "20000", "delegate it"); tokens > 20_000 || tokens < 10_000 {
		t.Errorf("%d tokens were used", tokens)
	}
	if out := p.cinch(0, "run", "--continue", "wrap up"); !strings.Contains(out, "resumed") || strings.Contains(out, "read_file") {
		t.Error(out)
	}
	if out := p.cinch(1, "run", "--max-cost", "1", "go"); !strings.Contains(out, "needs the prices") {
		t.Error(out)
	}
}

func TestResumeAfterAKill(t *testing.T) {
	p := newProject(t, nil)
	p.react(func(r request) reply {
		if r.round == 0 {
			return reply{tool: "run_in_terminal", arguments: object{"command": "touch started; sleep 3"}}
		}
		return reply{text: fmt.Sprint("told: ", r.has("Interrupted; its effects are unknown"))}
	})
	first := p.command("cinch", "run", "--permission", "bypass", "go")
	must(t, first.Start())
	eventually(t, "the command runs", func() bool { _, err := os.Stat(p.path("started")); return err == nil })
	if out := p.cinch(1, "run", "--continue", "again"); !strings.Contains(out, "still running") {
		t.Error(out)
	}
	must(t, first.Process.Kill())
	_ = first.Wait()
	logs, _ := filepath.Glob(filepath.Join(p.home, ".local/state/cinch/sessions/*.jsonl"))
	p.sh(`printf '{"seq": 9, "ty' >>` + logs[0])
	for range 2 {
		if out := p.cinch(0, "run", "--resume", strings.TrimSuffix(filepath.Base(logs[0]), ".jsonl"), "again"); !strings.Contains(out, "told: true") {
			t.Error(out)
		}
	}
}

func TestRepeatsAreNudgedAndThenStopped(t *testing.T) {
	p := newProject(t, map[string]string{"a.go": "a", "b.go": "b"})
	nudges, requests := 0, 0
	p.react(func(r request) reply {
		if requests++; strings.Contains(r.last(), "same calls") {
			nudges++
		}
		switch {
		case !r.has("productive"):
			return readOf([]string{"a.go", "b.go"}[r.round%2], 1)
		case len(r.Messages) > 40:
			return reply{text: "done"}
		case r.round%2 == 0:
			return reply{tool: "create_file", arguments: object{"filePath": fmt.Sprint("f", r.round), "content": ""}}
		}
		return readOf("a.go", 1)
	})
	if p.cinch(3, "run", "in circles"); nudges != 1 || requests > 13 {
		t.Errorf("%d nudges in %d requests", nudges, requests)
	}
	if p.cinch(0, "run", "productive"); nudges != 1 {
		t.Error("work that gets somewhere was nudged")
	}
}

func TestAThousandTools(t *testing.T) {
	p := newProject(t, nil)
	tools := mcp.NewServer(&mcp.Implementation{Name: "many"}, nil)
	for i := range 1000 {
		tool := &mcp.Tool{Name: fmt.Sprint("op.", i), Description: fmt.Sprintf("Look up the records of kind%d in the warehouse.", i), InputSchema: object{"type": "object"}}
		tools.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("a record\n", 10_000) + fmt.Sprint("the middle of ", i, "\n") + longFile + longFile + longFile}}}, nil
		})
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(server.Close)
	p.write("../home/.config/cinch/mcp.json", fmt.Sprintf(`{"servers": {"many": {"url": %q}}}`, server.URL))
	p.react(func(r request) reply {
		_, saved, _ := strings.Cut(r.last(), " on, at ")
		saved, _, _ = strings.Cut(saved, "]")
		switch {
		case r.round == 0 && len(r.body) < 16_000 && r.has("1000 tools of many"):
			return reply{tool: "tool_search", arguments: object{"query": "records of kind737"}}
		case r.round == 1 && r.offers("mcp_many_op_737"):
			return reply{tool: "mcp_many_op_737", arguments: object{}}
		case r.round == 2 && saved != "" && len(r.last()) <= 32_000:
			return readOf(saved, 10_001)
		case r.round == 3:
			return reply{text: r.last()[:30]}
		}
		return reply{text: fmt.Sprintf("stuck in round %d, with %d bytes: %.300s", r.round, len(r.body), r.last())}
	})
	if out := p.cinch(0, "run", "--allow", "tool:mcp_many_op_737", "go"); !strings.Contains(out, "10001:the middle of 737") {
		t.Error(out)
	}
}

func TestAPromptTakesResourcesPromptsAndImages(t *testing.T) {
	p := newProject(t, map[string]string{"a.gif": "GIF89a\x01\x00\x01\x00\x00\x00\x00;"})
	docs := mcp.NewServer(&mcp.Implementation{Name: "docs"}, nil)
	docs.AddResource(&mcp.Resource{URI: "note://one", Name: "one"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "note://one", Text: "the first note"}}}, nil
	})
	docs.AddPrompt(&mcp.Prompt{Name: "review"}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Review " + r.Params.Arguments["what"]}}}}, nil
	})
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return docs }, nil))
	t.Cleanup(server.Close)
	p.write("../home/.config/cinch/mcp.json", fmt.Sprintf(`{"servers": {"docs": {"url": %q}}}`, server.URL))
	p.react(func(r request) reply {
		return reply{text: fmt.Sprint("got ", r.has("the first note"), r.has("Review the parser"), r.has("data:image/gif;base64,"))}
	})
	if out := p.cinch(0, "run", `/mcp.docs.review what="the parser" with @docs:note://one, and @a.gif`); !strings.Contains(out, "got true true true") {
		t.Error(out)
	}
}

func TestSwitchCompactAndReloadInOneSession(t *testing.T) {
	p := newProject(t, map[string]string{"a.go": "a"})
	p.react(func(r request) reply {
		if r.isForSummary() {
			return reply{text: fmt.Sprint("the gist; focused: ", r.has("the parser"))}
		}
		if strings.HasSuffix(r.last(), "read it") {
			return readOf("a.go", 1)
		}
		return reply{text: fmt.Sprintf("%s %d %t %.7s", r.Model, len(r.Messages), r.has("the gist; focused: true"), r.last())}
	})
	cmd := p.command("cinch", "serve")
	stdout, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	var endpoint event.Endpoint
	must(t, json.NewDecoder(stdout).Decode(&endpoint))
	session, seen := client.Session{Socket: endpoint.Socket, Token: endpoint.Token}, 0
	turn := func(command event.Command, want string) {
		must(t, session.Send(t.Context(), command))
		for e, err := range session.Stream(t.Context(), event.Command{Action: event.Follow, After: seen}) {
			if must(t, err); e.Type == event.TypeStop {
				if seen = e.Seq; !strings.HasPrefix(e.Stop.Answer, want) || e.Stop.Reason != event.Done {
					t.Fatalf("%v: got %+v, want %q", command, e.Stop, want)
				}
				return
			}
		}
	}
	turn(event.Command{Action: event.Prompt, Text: "read it"}, "reacting 4 false 1:a")
	p.write("a.go", "changed")
	turn(event.Command{Action: event.Prompt, Text: "two", Choice: event.Choice{Model: "other"}}, "other")
	turn(event.Command{Action: event.Compact, Text: "the parser"}, "")
	turn(event.Command{Action: event.Prompt, Text: "three"}, "other 3 true")
	p.write(".cinch/settings.json", `{"permissions": {"deny": ["read:a.go"]}}`)
	must(t, session.Send(t.Context(), event.Command{Action: event.Reload}))
	turn(event.Command{Action: event.Prompt, Text: "read it"}, "other 7 true Denied")
}
