package loop

import (
	"fmt"
	"sync"

	"cinch/internal/event"
)

// Limits bound a turn of the main agent together with its children. A 0 is no limit.
type Limits struct {
	Rounds, Tokens int
	Dollars        float64
}

// A Budget is what has been spent under some limits. It is safe for concurrent use.
type Budget struct {
	Limits

	mu    sync.Mutex
	spent Limits
	// lastDollars stands in for the next request's cost where that is more than its input's.
	lastDollars float64
}

// Reset starts another turn.
func (b *Budget) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent, b.lastDollars = Limits{}, 0
}

// Spend makes a request whose input should take about so much, unless that would break a limit. The
// guess is charged while it runs, and stays charged if the provider reports nothing.
func (b *Budget) Spend(guess Limits, request func() (*event.Message, error)) (*event.Message, error) {
	guess, err := b.reserve(guess)
	if err != nil {
		return nil, err
	}
	reply, err := request()
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err != nil:
		b.spent = Limits{b.spent.Rounds - guess.Rounds, b.spent.Tokens - guess.Tokens, b.spent.Dollars - guess.Dollars}
	case reply.Usage.Input > 0:
		b.spent.Tokens += reply.Usage.Input + reply.Usage.Output - guess.Tokens
		b.spent.Dollars, b.lastDollars = b.spent.Dollars+reply.Usage.Dollars-guess.Dollars, reply.Usage.Dollars
	}
	return reply, err
}

func (b *Budget) reserve(guess Limits) (Limits, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	guess.Dollars = max(guess.Dollars, b.lastDollars)
	switch after := (Limits{b.spent.Rounds + guess.Rounds, b.spent.Tokens + guess.Tokens, b.spent.Dollars + guess.Dollars}); {
	case b.Rounds > 0 && after.Rounds > b.Rounds:
		return guess, fmt.Errorf("%w: not done after %d rounds (--max-rounds)", ErrOutOfBudget, b.spent.Rounds)
	case b.Tokens > 0 && after.Tokens > b.Tokens:
		return guess, fmt.Errorf("%w: %d tokens are used, and the next request would pass %d (--max-tokens)", ErrOutOfBudget, b.spent.Tokens, b.Tokens)
	case b.Dollars > 0 && after.Dollars > b.Dollars:
		return guess, fmt.Errorf("%w: $%.4f is spent, and the next request would pass $%g (--max-cost)", ErrOutOfBudget, b.spent.Dollars, b.Dollars)
	default:
		b.spent = after
		return guess, nil
	}
}
