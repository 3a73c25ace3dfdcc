package serverkit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// maxPlans bounds how often one call plans again. It is high because parallel
// edits of one file make each other plan again.
const maxPlans = 1000

// A Call is one use of a tool, with all that the tool may know of who makes it.
type Call struct {
	Workspace workspace.Workspace
	// Session is the id of the host's session. Other clients have none.
	Session string
	// Sandbox is set if commands must be confined.
	Sandbox *effect.Sandbox
	// Flags are this server's own.
	Flags *config.PolicyFlags
	// Grant is set once cinch's host has approved a delegation.
	Grant *effect.Grant

	tool     string
	agent    string
	guarded  []string
	client   *client
	exchange *exchange
	// hosted means that the client judges effects. policy then holds only this
	// server's flags, which can still refuse.
	hosted   bool
	policy   policy.Policy
	progress atomic.Int64
}

// run takes a call through its plans, each judged before it is carried out.
func (s *service) run(ctx context.Context, tool Tool, x *exchange) (Result, error) {
	call, err := s.newCall(ctx, tool.Name, x)
	if err != nil {
		return Result{}, err
	}
	plan, err := tool.plan(ctx, call, x.request.Load().Params.Arguments)
	if err != nil {
		return Result{}, err
	}
	var refusal error
	for range maxPlans {
		var step Step
		switch err := call.approve(ctx, plan.Effects); {
		case err != nil && (plan.Refused == nil || errors.Is(err, errAbandoned)):
			return Result{}, err
		case ctx.Err() != nil:
			return Result{}, ctx.Err()
		case err != nil:
			step, refusal = plan.Refused(err.Error()), errors.Join(refusal, err)
		default:
			if step, err = plan.Run(ctx); err != nil {
				return Result{}, err
			}
		}
		if result, done := step.(Result); done {
			return result.after(refusal), nil
		}
		plan = step.(Plan)
	}
	return Result{}, fmt.Errorf("gave up after planning %d times, as what it acts on keeps changing", maxPlans)
}

// Guard picks the files whose content a tool must not show unasked.
func (c *Call) Guard() policy.Guard { return policy.NewGuard(c.Workspace, c.guarded) }

// Progress tells a client that listens what the call is doing.
func (c *Call) Progress(ctx context.Context, message string) {
	request := c.exchange.request.Load()
	if token := request.Params.GetProgressToken(); token != nil {
		// The result stands alone, so a lost notification does no harm.
		_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: token, Progress: float64(c.progress.Add(1)), Message: message,
		})
	}
}

// ErrCannotAsk means that the client has no way to put a question to the user.
var ErrCannotAsk = errors.New("this client cannot ask the user")

// AsksAside reports whether a question is a request of its own, which keeps the call open
// while it is waited for, and can outlast it.
func (c *Call) AsksAside() bool { return !c.exchange.returnsQuestions() }

// Elicit puts a form to the user. Neither it nor the answer reaches the model.
func (c *Call) Elicit(ctx context.Context, form *mcp.ElicitParams) (*mcp.ElicitResult, error) {
	if !c.hosted {
		capabilities := c.exchange.request.Load().ClientCapabilities()
		if capabilities == nil || capabilities.Elicitation == nil || capabilities.Elicitation.Form == nil && capabilities.Elicitation.URL != nil {
			return nil, ErrCannotAsk
		}
	}
	return ask(ctx, c.exchange, form, (*mcp.ServerSession).Elicit)
}

// State keeps a server's state apart by client, workspace and agent. Its zero
// value is ready to use.
type State[T any] struct{ values sync.Map }

// For returns the state of a call's caller, which starts as the zero T.
func (s *State[T]) For(call *Call) *T {
	type key struct {
		client           *client
		workspace, agent string
	}
	value, _ := s.values.LoadOrStore(key{call.client, call.Workspace.Dir, call.agent}, new(T))
	return value.(*T)
}

// All yields the state of every caller so far.
func (s *State[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		s.values.Range(func(_, value any) bool { return yield(value.(*T)) })
	}
}
