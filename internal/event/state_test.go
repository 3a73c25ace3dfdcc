package event

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

func texts(a *Agent) (all []string) {
	for _, m := range a.Messages {
		all = append(all, m.Text)
	}
	return append(all, a.Todos, fmt.Sprint(len(a.Requests), a.Answered, a.Handoffs))
}

func TestARewindGivesBackTheAgentAsItWas(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var state State
		seq := 0
		apply := func(e Event) {
			seq++
			e.Seq, e.Agent = seq, MainAgent
			state.Apply(e)
		}
		apply(Event{Type: TypeSession, Session: &Session{}})
		main, before, undone := state.Agents[MainAgent], map[int][]string{}, [][]string(nil)
		t.Repeat(map[string]func(*rapid.T){
			"turn": func(t *rapid.T) {
				before[seq+2], undone = texts(main), nil
				apply(Event{Type: TypeStart, Start: &Start{}})
				apply(Event{Type: TypeMessage, Message: &Message{Role: User, Text: fmt.Sprint("request ", seq)}})
				if rapid.Bool().Draw(t, "compacts") {
					apply(Event{Type: TypeCompaction, Compaction: &Compaction{Replaced: len(main.Messages) - 1, Summary: &Message{Role: User}}})
				}
				apply(Event{Type: TypeMessage, Message: &Message{Role: Assistant, Text: fmt.Sprint("answer ", seq)}})
				apply(Event{Type: TypeStop, Stop: &Stop{Reason: Done, Handoffs: []Handoff{{Label: fmt.Sprint(seq)}}}})
			},
			"rewind": func(t *rapid.T) {
				if len(main.Requests) == 0 {
					t.Skip()
				}
				request := rapid.SampledFrom(main.Requests).Draw(t, "request").Seq
				undone = append(undone, texts(main))
				if apply(Event{Type: TypeRewind, Rewind: &Rewind{request}}); !slices.Equal(texts(main), before[request]) {
					t.Fatalf("got %q, want %q", texts(main), before[request])
				}
			},
			"redo": func(t *rapid.T) {
				if main.CanRewind(0) != (len(undone) > 0) {
					t.Fatalf("%d rewinds are left to take back", len(undone))
				} else if len(undone) == 0 {
					t.Skip()
				}
				want := undone[len(undone)-1]
				undone = undone[:len(undone)-1]
				if apply(Event{Type: TypeRewind, Rewind: &Rewind{}}); !slices.Equal(texts(main), want) {
					t.Fatalf("got %q, want %q", texts(main), want)
				}
			},
		})
	})
}
