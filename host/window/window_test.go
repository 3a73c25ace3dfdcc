package window

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/event"
	"cinch/internal/seeded"
)

func TestAnyConversationStaysWithinItsRoomAndValid(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	filler := rapid.Custom(func(r *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"word ", "\"\n", "漢字"}).Draw(r, "unit"), rapid.SampledFrom([]int{0, 5, 300, 5000, 40_000}).Draw(r, "times"))
	})
	seeded.Check(t, func(r *rapid.T) {
		var state event.State
		add := func(m *event.Message) { state.Apply(event.Event{Type: event.TypeMessage, Message: m}) }
		state.Apply(event.Event{Type: event.TypeStart, Start: &event.Start{System: strings.Repeat("s", 3000)}})
		k := &Keeper{
			Window:       rapid.SampledFrom([]int{4000, 8000, 32_000}).Draw(r, "window"),
			Reply:        16_000,
			History:      func() event.Agent { return *state.Agents[""] },
			Surroundings: func(context.Context) string { return "" },
			Commit: func(c *event.Compaction) error {
				state.Apply(event.Event{Type: event.TypeCompaction, Compaction: c})
				return nil
			},
		}
		k.Summarise = func(_ context.Context, _ event.Agent, tokens int) (*event.Message, error) {
			if tokens > Tokens(k.Room())+itemBytes {
				r.Fatalf("the request for a summary has %d tokens, in a window of %d", tokens, k.Window)
			}
			return &event.Message{Text: filler.Draw(r, "summary")}, nil
		}
		var request string
		for round := range 25 {
			if round%10 == 0 {
				request = strings.Repeat("long ", rapid.IntRange(0, k.Room()/15).Draw(r, "request")) + fmt.Sprint("request ", round)
				add(&event.Message{Role: event.User, Text: request})
			}
			agent, tokens, err := k.Fit(r.Context())
			if err != nil || tokens > k.Window*3/4 {
				r.Fatalf("%d tokens: %v", tokens, err)
			}
			if !slices.ContainsFunc(agent.Messages, func(m *event.Message) bool { return strings.HasSuffix(m.Text, request) }) {
				r.Fatalf("%q is lost", request)
			}
			checkCallsAndResults(r, agent.Messages)
			reply := &event.Message{Role: event.Assistant}
			for i := range rapid.IntRange(1, 4).Draw(r, "calls") {
				reply.Calls = append(reply.Calls, event.Call{ID: fmt.Sprint(round, i), Arguments: filler.Draw(r, "arguments")})
			}
			add(reply)
			for _, call := range reply.Calls {
				add(&event.Message{Role: event.Tool, CallID: call.ID, Text: Clip(filler.Draw(r, "result"), k.ResultBytes(len(reply.Calls)))})
			}
		}
	})
}

func checkCallsAndResults(r *rapid.T, messages []*event.Message) {
	var open []event.Call
	for i, m := range messages {
		switch {
		case m.Role == event.Tool && len(open) > 0 && open[0].ID == m.CallID:
			open = open[1:]
		case m.Role == event.Tool || len(open) > 0 || i == 0 && m.Role != event.User:
			r.Fatalf("message %d is out of place", i)
		default:
			open = m.Calls
		}
	}
}

func TestSpillKeepsBothEndsAndSavesAll(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	text := "first\n" + strings.Repeat("middle\n", 1000) + "last"
	got := Spill(text, 1000)
	_, path, _ := strings.Cut(got, " on, at ")
	path, _, _ = strings.Cut(path, "]")
	if saved, _ := os.ReadFile(path); string(saved) != text || len(got) > 1000 || !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "\nlast") {
		t.Errorf("got %q", got)
	}
}
