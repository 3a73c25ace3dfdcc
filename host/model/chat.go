package model

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"cinch/host/model/wire"
	"cinch/internal/config"
	"cinch/internal/event"
)

const (
	// A model may think, or write a long call, for minutes without a sign.
	defaultIdleSeconds = 300
	// mostIdleTimes bounds a whole reply, which a server could keep alive with pings for ever.
	mostIdleTimes = 12
	// drainTimeout is how long a finished stream gets to close, so that its
	// connection can be used again.
	drainTimeout = 100 * time.Millisecond
)

// A Chat is one agent's line to a model. It takes one request at a time.
type Chat struct {
	model            *Model
	onText, onNotice func(string)

	request wire.Request
	gauge   gauge
	told    map[string]bool
	// postponed tells of retries before the provider's first answer. If none ever
	// comes, the error alone says it better.
	postponed string
}

// Ask sends an agent's context and returns the model's whole reply. A request
// that is too long gives an [*Overflow]. After a notice of a retry, the text
// streamed so far is void and the reply begins again.
func (c *Chat) Ask(ctx context.Context, agent event.Agent) (*event.Message, error) {
	if c.request.Format == wire.Messages && !c.request.Continues(agent) {
		c.request.MaxOutput = c.model.maxOutput(ctx)
	}
	for retries := 0; ; {
		reply, f := c.attempt(ctx, agent)
		switch {
		case f == nil:
			return c.accept(reply)
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case c.lowerOutput(f):
			continue
		}
		// A gateway's limit on bytes is more likely passed by an image than by the text.
		isImageTooLarge := f.status == http.StatusRequestEntityTooLarge && c.request.Contents().HasImages
		if overflow := overflowOf(f); overflow != nil && !isImageTooLarge {
			return nil, overflow
		}
		if c.concede(f, agent) {
			continue
		}
		retries++
		if err := c.pause(ctx, f, retries); err != nil {
			return nil, err
		}
	}
}

// ThinkAt sets the reasoning effort, before the first request.
func (c *Chat) ThinkAt(effort string) error {
	err := checkProfile(config.Profile{Effort: effort})
	if err == nil {
		c.request.Effort = cmp.Or(effort, c.request.Effort)
	}
	return err
}

func (c *Chat) attempt(ctx context.Context, agent event.Agent) (*event.Message, *failure) {
	p, body := c.model.provider, c.request.Encode(agent)
	idle := seconds(cmp.Or(p.IdleSeconds, defaultIdleSeconds))
	ctx, cancel := context.WithTimeout(ctx, mostIdleTimes*idle)
	defer cancel()
	watchdog := time.AfterFunc(2*idle, cancel)
	defer watchdog.Stop()

	response, f := p.post(ctx, body)
	if c.postponed != "" && p.hasAnswered.Load() {
		c.onNotice(c.postponed)
		c.postponed = ""
	}
	if f == nil {
		defer response.Body.Close()
		listener := wire.Listener{OnText: c.onText, OnEvent: func() { watchdog.Reset(idle) }}
		reply, err := p.format.Read(response.Body, agent.Calls, listener)
		if err == nil {
			watchdog.Reset(drainTimeout)
			_, _ = io.Copy(io.Discard, response.Body)
			return reply, nil
		}
		f = p.unreadable(err)
	}
	if ctx.Err() != nil {
		f = p.silent()
	}
	return nil, f
}

// accept says where a reply came from and what it cost, unless it answers a
// request that the server cut.
func (c *Chat) accept(reply *event.Message) (*event.Message, error) {
	if err := c.checkTruncation(reply.Usage.Input); err != nil {
		return nil, err
	}
	reply.Origin, reply.Model = c.request.Origin, cmp.Or(reply.Model, c.model.id)
	if reply.Usage.Dollars <= 0 {
		reply.Usage.Dollars = cost(c.model.profile.Prices, reply.Usage)
	}
	return reply, nil
}

func (c *Chat) tellOnce(notice string) {
	if !c.told[notice] {
		c.told[notice] = true
		c.onNotice(notice)
	}
}
