package session

import (
	"context"
	"os"
	"strings"
	"testing"

	"cinch/internal/client"
	"cinch/internal/event"
)

func start(t *testing.T, run func(context.Context, Turn) event.Stop) *Session {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, err := New(t.Context(), Options{ID: "test", Attended: true, Run: run})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close(func() {}) })
	return s
}

func TestGrantIsGoodForOneChild(t *testing.T) {
	var s *Session
	s = start(t, func(_ context.Context, turn Turn) event.Stop {
		s.Log.Notice(event.MainAgent, "not the child's business")
		return event.Stop{Reason: event.Done, Answer: turn.Parent + " sent " + turn.Prompt}
	})
	grant, err := s.Grant(t.Context(), event.MainAgent)
	if err != nil {
		t.Fatal(err)
	}
	holder, delegate := client.Session(*grant), event.Command{Action: event.Delegate, Task: &event.Task{Prompt: "task"}}
	for _, action := range []event.Action{event.Follow, event.Prompt, event.Respond, event.Cancel, event.Shutdown} {
		if holder.Send(t.Context(), event.Command{Action: action, Text: "x", Answer: &event.Answer{}}) == nil {
			t.Errorf("a grant may %s", action)
		}
	}
	var seen []event.Event
	for e, err := range holder.Stream(t.Context(), delegate) {
		if err != nil {
			t.Fatal(err)
		}
		seen = append(seen, e)
	}
	if len(seen) != 1 || seen[0].Stop.Answer != "main sent task" {
		t.Errorf("the holder saw %+v", seen)
	}
	if holder.Send(t.Context(), delegate) == nil {
		t.Error("a grant started a second child")
	}

	call, end := context.WithCancel(t.Context())
	grant, _ = s.Grant(call, event.MainAgent)
	if end(); client.Session(*grant).Send(t.Context(), delegate) == nil {
		t.Error("a grant outlived its call")
	}
}

func TestFormContentIsNotLogged(t *testing.T) {
	s := start(t, nil)
	go func() {
		for e := range s.Log.Follow(t.Context(), 1) {
			_ = s.respond(event.Answer{To: e.Seq, Accepted: true, Content: map[string]any{"input": "hunter2"}})
		}
	}()
	answer := s.Ask(t.Context(), event.Event{Agent: event.MainAgent, Type: event.TypeQuestion, Question: &event.Question{}})
	file, _ := os.ReadFile(s.Path)
	if answer.Content["input"] != "hunter2" || strings.Contains(string(file), "hunter2") || !strings.Contains(string(file), `"accepted":true`) {
		t.Errorf("got %+v, and the log:\n%s", answer, file)
	}
}

func TestALateFollowerGetsEveryEventOnce(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, err := New(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	const count, after = 10 * keptEvents, 5
	for range count {
		s.Log.Notice(event.MainAgent, "a")
	}
	want := after + 1
	for e := range s.Log.Follow(t.Context(), after) {
		if e.Seq != want {
			t.Fatalf("got event %d, want %d", e.Seq, want)
		}
		if want++; e.Seq == count { // the log runs ahead once more
			for range count {
				s.Log.Notice(event.MainAgent, "b")
			}
			_ = s.Close(func() {})
		}
	}
	if want != 2*count+2 || len(s.Log.events) > 2*keptEvents {
		t.Errorf("it ended before event %d, with %d in memory", want, len(s.Log.events))
	}
}
