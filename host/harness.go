package host

import (
	"context"
	"errors"

	"cinch/host/loop"
	"cinch/host/session"
	"cinch/internal/event"
)

// harnesses are the other agents that this process has started.
type harnesses struct{}

func (*harnesses) close() {}

// checkHarness fails before a session is made, if the harness cannot be used.
func (h *host) checkHarness() error { return nil }

// runHarness has another agent take a turn in the main agent's place.
func (h *host) runHarness(ctx context.Context, _ session.Turn) event.Stop {
	return loop.Stopped(ctx, "", errors.New("other harnesses cannot be run yet"))
}
