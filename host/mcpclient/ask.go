package mcpclient

import (
	"context"
	"time"

	"cinch/internal/event"
)

// thinkingTime tells a person from a headless client, which answers at once.
const thinkingTime = 200 * time.Millisecond

// ask puts a question about the server itself to the user. The pool does not
// wait for a person, who may not see the question until the pool is open.
func (s *server) ask(ctx context.Context, message string, schema any) event.Answer {
	if s.pool.options.Ask == nil {
		return event.Answer{Reason: "nobody can be asked"}
	}
	defer s.awaitUser(ctx)()
	return s.pool.options.Ask(ctx, event.Question{Tool: s.name, Message: message, Schema: schema})
}

// awaitUser marks the server as waiting for the user, until done is called.
func (s *server) awaitUser(ctx context.Context) (done func()) {
	count := func(change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.askers += change
	}
	count(1)
	release, settle := watchdogOf(ctx).hold(), time.AfterFunc(thinkingTime, s.settle)
	return func() {
		settle.Stop()
		release()
		count(-1)
	}
}

// A turnstile is a lock that is held while the user answers, and so must be
// possible to give up on.
type turnstile chan struct{}

func newTurnstile() turnstile { return make(turnstile, 1) }

func (t turnstile) enter(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turnstile) leave() { <-t }
