package harness

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"pgregory.net/rapid"

	"cinch/host/router"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/seeded"
	"cinch/internal/stdio"
	"cinch/internal/workspace"
)

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

// play has an agent say some lines, each a method and its parameters. It returns the first
// fault in what was logged. Calls that would write are refused.
func play(ctx context.Context, ws workspace.Workspace, lines []string) (fault string) {
	conn, _ := stdio.Transport{In: io.NopCloser(strings.NewReader("")), Out: discard{io.Discard}}.Connect(ctx)
	p := &process{conn: conn, life: ctx, messages: make(chan jsonrpc.Message, len(lines)+2)}
	for _, line := range lines {
		method, params, _ := strings.Cut(line, " ")
		p.messages <- &jsonrpc.Request{Method: method, Params: []byte(params)}
	}
	id, _ := jsonrpc.MakeID(1.0)
	p.messages <- &jsonrpc.Response{ID: id, Result: []byte(`{"stopReason": "end_turn"}`)}
	close(p.messages)
	var awaited string
	seen, open := map[string]bool{}, 0
	check := func(holds bool, otherwise string) {
		if !holds && fault == "" {
			fault = otherwise
		}
	}
	_, _ = (&Agent{process: p, name: "fake", read: versions{}, entry: config.Harness{RunningTokens: new(false)}}).Prompt(ctx, Host{
		Workspace: ws, Live: func(event.Type, string) {}, WantsPause: func() bool { return false },
		PlanCommand: func(context.Context, string) []effect.Effect { return nil },
		Witness:     func(Action, bool) error { return nil },
		Record: func(m *event.Message) error {
			check(m.CallID == awaited, "a call is not followed by its result")
			awaited = ""
			for _, c := range m.Calls {
				check(!seen[c.ID] && c.Name == event.ToolName(c.Name) && decode[object]([]byte(c.Arguments)) != nil, "a provider would reject "+encode(c))
				awaited, seen[c.ID] = c.ID, true
			}
			return nil
		},
		Admit: func(_ context.Context, a Action) (func(), error) {
			check(a.Call.ID == awaited, "a call is judged that the log does not await")
			if slices.ContainsFunc(a.Effects, func(e effect.Effect) bool {
				return e.Kind != effect.Opaque && !ws.Contains(e.Path) || e.Kind == effect.Write
			}) {
				return nil, router.Refusal("no")
			}
			open++
			return func() { open-- }, nil
		},
	}, &event.Message{Text: "go"})
	check(awaited == "" && open == 0, "a call is left open")
	return fault
}

var sampleLines = []string{
	`session/update {"update": {"sessionUpdate": "agent_message_chunk", "content": {"text": "words"}}}`,
	`session/update {"update": {"sessionUpdate": "plan", "entries": [{"content": "step"}]}}`,
	`session/update {"update": {"sessionUpdate": "tool_call", "toolCallId": "ID", "kind": "KIND", "title": "é !", "rawInput": [1]}}`,
	`session/update {"update": {"sessionUpdate": "tool_call_update", "toolCallId": "ID", "status": "in_progress", "locations": [{"path": "a"}]}}`,
	`session/update {"update": {"sessionUpdate": "tool_call_update", "toolCallId": "ID", "status": "completed"}}`,
	`session/update {"update": {"sessionUpdate": "tool_call_update", "toolCallId": "ID", "status": "failed", "content": 7}}`,
	`session/request_permission {"toolCall": {"toolCallId": "ID", "kind": "KIND"}, "options": [{"kind": "allow_once"}]}`,
	`session/request_permission {"toolCall": {"toolCallId": "ID", "content": [{"type": "diff", "path": "a", "newText": "x"}]}}`,
	`fs/read_text_file {"path": "a", "line": -3}`,
	`fs/write_text_file {"path": "a", "content": ""}`,
	`fs/write_text_file {"path": "a"}`,
	`terminal/create {}`,
}

func TestTheLogStaysValidInAnyOrderOfMessages(t *testing.T) {
	ws, _ := workspace.New(t.TempDir())
	ctx := t.Context()
	seeded.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			id := rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, "id")
			kind := rapid.SampledFrom(strings.Fields("read edit delete move search execute think fetch other new")).Draw(t, "kind")
			return strings.NewReplacer("ID", id, "KIND", kind).Replace(rapid.SampledFrom(sampleLines).Draw(t, "line"))
		}), 5, 40).Draw(t, "lines")
		if fault := play(ctx, ws, lines); fault != "" {
			t.Fatal(fault)
		}
	})
}

func FuzzPrompt(f *testing.F) {
	ws, _ := workspace.New(f.TempDir())
	f.Add(strings.ReplaceAll(strings.Join(sampleLines, "\n"), "KIND", "edit"))
	f.Fuzz(func(t *testing.T, text string) {
		if fault := play(t.Context(), ws, strings.Split(text, "\n")); fault != "" {
			t.Fatal(fault)
		}
	})
}

func TestRunningTotalsAreChargedOnce(t *testing.T) {
	a := &Agent{entry: config.Harness{RunningTokens: new(true)}}
	for _, step := range []struct{ reported, want event.Usage }{
		{event.Usage{Input: 100, Output: 10, Dollars: 1}, event.Usage{Input: 100, Output: 10, Dollars: 1}},
		{event.Usage{}, event.Usage{}},
		{event.Usage{Input: 250, Output: 15, Dollars: 3}, event.Usage{Input: 150, Output: 5, Dollars: 2}},
		{event.Usage{Input: 40, Output: 1, Dollars: 0.5}, event.Usage{Input: 40, Output: 1, Dollars: 0.5}},
	} {
		if got := a.charge(step.reported, step.reported.Dollars); got != step.want {
			t.Errorf("%+v is charged as %+v", step.reported, got)
		}
	}
}

func TestATranscriptKeepsBothEndsWithinItsLimit(t *testing.T) {
	middle := slices.Repeat([]*event.Message{{Role: event.Assistant, Text: strings.Repeat("é", 9000)}}, 10_000)
	text := Transcript(slices.Concat([]*event.Message{{Role: event.User, Text: "first"}}, middle, []*event.Message{{Role: event.Tool, Text: "last"}}))
	if len(text) > maxTranscriptBytes+500 || !strings.Contains(text, "User: first\n[9993 messages left out]") || !strings.Contains(text, "Result: last") {
		t.Errorf("it has %d bytes, and starts %q", len(text), text[:300])
	}
}
