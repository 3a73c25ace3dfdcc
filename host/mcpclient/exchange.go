package mcpclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
)

const (
	maxRounds = 10_000 // in one exchange
	// callTimeout is how long another's server may be silent, unless its entry
	// says otherwise. The bundled ones limit themselves.
	callTimeout = 5 * time.Minute
	// pingTime is how long a server that has been silent gets to show that it lives.
	pingTime = 2 * time.Second
	// pollPause precedes a round that a server asks for without any question.
	pollPause = 100 * time.Millisecond
)

// An exchange is one request to a server, with all the rounds of questions that it takes.
type exchange struct {
	server *server
	// judge is set if the server states its plans.
	judge    func(context.Context, []effect.Effect) (*effect.Grant, error)
	ask      func(context.Context, *mcp.ElicitParams) *mcp.ElicitResult
	progress func(message string)
	// mayAct means that the request may have effects.
	mayAct bool

	// Set by run:
	ctx   context.Context
	token string
	// refusal is the judge's first error.
	refusal error
}

// A round is what one sending of a request carries. The first has no answers.
type round struct {
	meta    mcp.Meta
	answers mcp.InputResponseMap
	state   string
}

// A followUp is a server's demand for another round.
type followUp struct {
	questions mcp.InputRequestMap
	state     string
}

// A sender sends one round. It returns no follow-up once it has the result.
type sender func(context.Context, *mcp.ClientSession, round) (*followUp, error)

func (x *exchange) run(ctx context.Context, send sender) error {
	s := x.server
	c, err := s.connected(ctx)
	if err != nil {
		return blame(ctx, fmt.Errorf("the server %q did not start: %w", s.name, err))
	}
	var cancel context.CancelFunc
	if x.ctx, x.token = ctx, rand.Text(); !s.bundled {
		limit := cmp.Or(s.config().Timeout, callTimeout)
		x.ctx, _, cancel = watch(ctx, limit, fmt.Errorf(`it was silent for %v; raise its "timeout" if it needs longer`, limit))
		defer cancel()
	}
	defer s.calls.add(x)()

	var r round
	for range maxRounds {
		r.meta = mcp.Meta{"progressToken": x.token} // the SDK adds to it
		next, err := send(x.ctx, c.session, r)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return x.failure(c, err)
		case next == nil:
			s.noteAnswer()
			return nil
		}
		r.state = next.state
		if r.answers, err = x.answer(next.questions); err != nil {
			r.meta = mcp.Meta{}
			_, _ = send(context.WithoutCancel(ctx), c.session, r) // the server must hear the no, to drop its plan
			return err
		}
	}
	return fmt.Errorf("the server %q keeps asking questions", s.name)
}

func (x *exchange) failure(c *connection, err error) error {
	if x.ctx.Err() != nil {
		if err = context.Cause(x.ctx); x.server.dropIfWedged(c) {
			err = fmt.Errorf("%w; it did not answer a ping either, and restarts when it is next used", err)
		}
	} else {
		err = c.explain(err)
	}
	if x.mayAct && !needsUser(err) {
		return fmt.Errorf("the call to the server %q failed, and its effects are unknown: %w", x.server.name, err)
	}
	return fmt.Errorf("the request to the server %q failed: %w", x.server.name, err)
}

// dropIfWedged ends a program that does not answer a ping, unless it may be busy
// with a call that still has time.
func (s *server) dropIfWedged(c *connection) bool {
	if c.isRemote() || slices.ContainsFunc(s.calls.all(), func(x *exchange) bool { return x.ctx.Err() == nil }) {
		return false
	}
	ctx, cancel := context.WithTimeout(s.ctx, pingTime)
	defer cancel()
	if err := c.session.Ping(ctx, nil); err == nil || isAnswer(err) { // a refusal is a sign of life too
		return false
	}
	c.close()
	return true
}

// answer tells the server why a plan is refused, as it may go on without that plan.
// The error is set if the exchange was interrupted while a plan was judged.
func (x *exchange) answer(questions mcp.InputRequestMap) (answers mcp.InputResponseMap, interruption error) {
	if len(questions) == 0 {
		sleep(x.ctx, pollPause)
	}
	answers = mcp.InputResponseMap{}
	for key, question := range questions {
		answers[key] = declined()
		switch question := question.(type) {
		case *mcp.ListRootsParams:
			answers[key] = &mcp.ListRootsResult{Roots: x.server.pool.roots()}
		case *mcp.ElicitParams:
			effects, isPlan := effect.FromMeta[[]effect.Effect](question.Meta, effect.Extension)
			if !isPlan || x.judge == nil {
				answers[key] = x.elicit(x.ctx, question)
				continue
			}
			switch grant, err := x.judge(x.ctx, effects); {
			case x.ctx.Err() != nil:
				interruption = cmp.Or(err, x.ctx.Err())
			case err != nil:
				x.refusal = cmp.Or(x.refusal, err)
				answers[key] = &mcp.ElicitResult{Action: "decline", Meta: mcp.Meta{effect.RefusalKey: err.Error()}}
			case grant != nil:
				answers[key] = &mcp.ElicitResult{Action: "accept", Meta: mcp.Meta{effect.GrantKey: grant}}
			default:
				answers[key] = &mcp.ElicitResult{Action: "accept"}
			}
		}
	}
	return answers, interruption
}

// noteProgress gives the exchange more time.
func (s *server) noteProgress(report *mcp.ProgressNotificationParams) {
	for _, x := range s.calls.all() {
		if token, _ := report.ProgressToken.(string); token != x.token {
			continue
		}
		watchdogOf(x.ctx).feed()
		message := s.secrets.redact(report.Message)
		if message == "" && report.Total > 0 {
			message = fmt.Sprintf("%g of %g", report.Progress, report.Total)
		}
		if x.progress != nil && message != "" {
			x.progress(message)
		}
	}
}

// calls holds a server's running exchanges, from the oldest.
type calls struct {
	mu      sync.Mutex
	running []*exchange
}

func (c *calls) add(x *exchange) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = append(c.running, x)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.running = slices.DeleteFunc(c.running, func(other *exchange) bool { return other == x })
	}
}

func (c *calls) all() []*exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.running)
}
