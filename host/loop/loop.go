// Package loop runs an agent's rounds: ask the model, route its calls, record
// the results. It is handed everything else.
package loop

import (
	"context"
	"errors"
	"fmt"

	"cinch/internal/event"
)

// A Loop is what one turn of one agent needs.
type Loop struct {
	// Ask gets the model's next message. Its budget is what ends a turn that never would.
	Ask func(context.Context) (*event.Message, error)
	// Route hands over one result for each call, in order, even if ctx ends.
	Route  func(ctx context.Context, calls []event.Call, deliver func(*event.Message) error) error
	Record func(*event.Message) error
	// Ended is asked after each round. It returns a stop if a call has ended the turn.
	Ended func() *event.Stop
	// Review may change a stop that says done. What it returns goes to the model, and the turn goes on.
	Review func(context.Context, *event.Stop) string
}

// ErrOutOfBudget marks an error with which a limit, not a fault, ends the turn.
var ErrOutOfBudget = errors.New("out of budget")

// ErrBlocked marks an error that only the user can clear away.
var ErrBlocked = errors.New("blocked")

// Run goes on until the model is done, and nothing objects.
func (l Loop) Run(ctx context.Context) event.Stop {
	var past repeats
	for {
		stop := l.rounds(ctx, &past)
		if stop.Reason != event.Done {
			return stop
		}
		objection := l.Review(ctx, &stop)
		err := ctx.Err()
		if err == nil && objection == "" {
			return stop
		} else if err == nil {
			err = l.Record(&event.Message{Role: event.User, Context: objection})
		}
		if err != nil {
			return Stopped(ctx, stop.Answer, err)
		}
	}
}

// rounds goes on until the model answers without calling a tool, or a call ends the turn.
func (l Loop) rounds(ctx context.Context, past *repeats) event.Stop {
	var answer string
	for {
		reply, err := l.Ask(ctx)
		if err == nil {
			err = l.Record(reply)
		}
		if err != nil {
			return Stopped(ctx, answer, err)
		}
		if reply.Text != "" {
			answer = reply.Text
		}
		// The calls decide, not the finish reason, which providers get wrong.
		if len(reply.Calls) == 0 {
			if reply.Cut {
				err = fmt.Errorf("%w: the provider cut the reply short", ErrOutOfBudget)
			}
			return Stopped(ctx, reply.Text, err)
		}
		past.begin(reply.Calls)
		err = l.Route(ctx, reply.Calls, func(result *event.Message) error {
			past.add(result)
			return l.Record(result)
		})
		if err = errors.Join(err, ctx.Err()); err != nil {
			return Stopped(ctx, answer, err)
		}
		if stop := l.Ended(); stop != nil {
			return *stop
		}
		if err := past.end(l.Record); err != nil {
			return Stopped(ctx, answer, err)
		}
	}
}

// Stopped says how a turn ended, given the error that ended it, if any.
func Stopped(ctx context.Context, answer string, err error) event.Stop {
	switch {
	case err == nil:
		return event.Stop{Reason: event.Done, Answer: answer}
	case ctx.Err() != nil:
		return event.Stop{Reason: event.Interrupted, Answer: answer}
	case errors.Is(err, ErrBlocked):
		return event.Stop{Reason: event.Blocked, Answer: answer, Error: err.Error()}
	case errors.Is(err, ErrOutOfBudget):
		return event.Stop{Reason: event.OutOfBudget, Answer: answer, Error: err.Error()}
	}
	return event.Stop{Reason: event.Failed, Answer: answer, Error: err.Error()}
}
