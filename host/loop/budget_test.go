package loop

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/sourcegraph/conc"

	"cinch/internal/event"
)

func TestBudgetHoldsForParallelAgents(t *testing.T) {
	for _, c := range []struct {
		limits Limits
		want   int32
	}{{Limits{Rounds: 7}, 7}, {Limits{Tokens: 750}, 7}, {Limits{Dollars: 1.9}, 7}} {
		budget := Budget{Limits: c.limits}
		var requests atomic.Int32
		spend := func() error {
			_, err := budget.Spend(100, func() (*event.Message, error) {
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
