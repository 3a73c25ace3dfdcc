package model

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"cinch/internal/event"
)

const (
	// A local model may think for minutes before its first token.
	firstByteTimeout = 10 * time.Minute
	idleTimeout      = 3 * time.Minute
	// drainTimeout is how long a finished stream gets to close, so that its
	// connection can be used again.
	drainTimeout = 100 * time.Millisecond
)

var errSilent = errors.New("the model's server went silent; try again")

// A Chat is one agent's line to a model.
type Chat struct {
	Provider *Provider
	// OnText is given the reply as it arrives, and OnNotice what the user should know.
	OnText, OnNotice func(string)

	request request
}

// Ask sends an agent's context and returns the model's reply.
func (c *Chat) Ask(ctx context.Context, agent event.Agent) (*event.Message, error) {
	reply, err := c.ask(ctx, agent)
	rejected, ok := errors.AsType[*rejection](err)
	if ok && c.request.imageBytes > 0 && rejected.status != http.StatusTooManyRequests {
		// One image must not end every later request of a model that takes none.
		c.OnNotice("The request was rejected; sending it again without images.")
		c.request = request{withoutImages: true}
		return c.ask(ctx, agent)
	}
	return reply, err
}

func (c *Chat) ask(ctx context.Context, agent event.Agent) (*event.Message, error) {
	body := c.request.encode(agent)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(firstByteTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	response, err := c.Provider.post(ctx, body, func(cause string) { c.OnNotice("The model's server answered " + cause + "; trying again.") })
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := reply{provider: c.Provider, onText: c.OnText, model: agent.Start.Model}
	if err := reply.read(response, func() { watchdog.Reset(idleTimeout) }); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	watchdog.Reset(drainTimeout)
	_, _ = io.Copy(io.Discard, response.Body)
	return reply.message(agent.Calls), nil
}
