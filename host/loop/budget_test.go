package loop

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sourcegraph/conc"

	"cinch/internal/event"
)

func TestCostIsGuessedBeforeTheFirstReplyAndWithoutUsage(t *testing.T) {
	budget, requests := Budget{Limits: Limits{Dollars: 1}}, 0
	for _, dollars := range []float64{2, 0.4, 0.4, 0.4} {
		_, _ = budget.Spend(Limits{1, 1, dollars}, func() (*event.Message, error) {
			requests++
			return new(event.Message), nil
		})
	}
	if requests != 2 {
		t.Errorf("%d requests were made", requests)
	}
}

func TestARepeatIsNudgedBeforeItIsStopped(t *testing.T) {
	var past repeats
	story := ""
	for i, name := range "abaaaaaa" {
		past.begin([]event.Call{{Name: string(name)}})
		past.add(&event.Message{Text: "see /jobs/abcdefghijklmno" + string(rune('a'+i)) + ".log"})
		if past.end(func(*event.Message) error { story += "nudge "; return nil }) != nil {
			story += "stop"
		}
	}
	if story != "nudge stop" {
		t.Errorf("got %q", story)
	}
}

func TestBudgetHoldsForParallelAgents(t *testing.T) {
	for _, c := range []struct {
		limits Limits
		want   int32
	}{{Limits{Rounds: 7}, 7}, {Limits{Tokens: 750}, 7}, {Limits{Dollars: 1.9}, 7}} {
		budget := Budget{Limits: c.limits}
		var requests atomic.Int32
		spend := func() error {
			_, err := budget.Spend(Limits{1, 100, 0.2}, func() (*event.Message, error) {
				requests.Add(1)
				return &event.Message{Usage: event.Usage{Input: 90, Output: 10, Dollars: 0.25}}, nil
			})
			return err
		}
		_ = spend() // the first shows what one costs
		var agents conc.WaitGroup
		for range 4 {
			agents.Go(func() {
				for !errors.Is(spend(), ErrOutOfBudget) {
					continue
				}
			})
		}
		if agents.Wait(); requests.Load() != c.want {
			t.Errorf("%+v allowed %d requests", c.limits, requests.Load())
		}
	}
}
