// Package router takes a model's calls to their tools. Every call passes one
// pipeline: the agent's tool list, hooks, the plan, the gates, the run.
package router

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/sourcegraph/conc/stream"

	"cinch/host/mcpclient"
	"cinch/host/toolset"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

const maxParallelCalls = 16

// A Plan is a call on its way through the pipeline.
type Plan struct {
	Call event.Call
	Tool *mcpclient.Tool
	// Effects are those that the gates are asked about, and later the last that they let through.
	Effects []effect.Effect
	// Opinion is what was said of the call before its effects were known, if anything.
	Opinion policy.Verdict
	// Refusals are the errors of gates, after which the tool may have gone on with the rest.
	Refusals []string
	// Remarks are added to the result.
	Remarks []string
	// Grant, if a gate sets it, goes to the server with the approval.
	Grant *effect.Grant

	deferred []func()
}

// Defer has something done once the call is over, whatever comes of it.
func (p *Plan) Defer(end func()) { p.deferred = append(p.deferred, end) }

// A Gate stands between a plan and its run. Its error is the call's result. Its
// context ends with the call.
type Gate func(context.Context, *Plan) error

// A Refusal is a gate's error when policy keeps a call from running.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Router serves one agent.
type Router struct {
	Tools  []*mcpclient.Tool
	Caller effect.Caller
	// Before, if set, is passed before the call is planned, and may change its arguments.
	Before Gate
	// Gates are passed in order, by each plan of a call.
	Gates []Gate
	// Ask puts a server's question to the user.
	Ask func(context.Context, event.Question) event.Answer
	// Progress may be nil.
	Progress func(message string)
	// CallOwn runs a tool of the host's, which has no server and no effects.
	CallOwn func(ctx context.Context, name string, arguments json.RawMessage) (*event.Message, error)
	// Finish, if set, may change a tool's result.
	Finish func(context.Context, *Plan, *event.Message)
}

// Route delivers one result for each call, in order. Neighbours that are
// read-only or concurrent run in parallel; any other call runs alone.
func (r Router) Route(ctx context.Context, calls []event.Call, deliver func(*event.Message) error) (err error) {
	for len(calls) > 0 && err == nil {
		count := 1
		for count < len(calls) && r.overlaps(calls[0], calls[count]) {
			count++
		}
		if count == 1 {
			err = deliver(r.Call(ctx, calls[0]))
		} else {
			running := stream.New().WithMaxGoroutines(maxParallelCalls)
			for _, call := range calls[:count] {
				running.Go(func() stream.Callback {
					result := r.Call(ctx, call)
					return func() { err = cmp.Or(err, deliver(result)) }
				})
			}
			running.Wait()
		}
		calls = calls[count:]
	}
	return err
}

// overlaps keeps reads apart from concurrent calls, which may write what they read.
func (r Router) overlaps(a, b event.Call) bool {
	first, second := r.tool(a.Name), r.tool(b.Name)
	return first != nil && second != nil && (first.ReadOnly && second.ReadOnly || first.Traits.Concurrent && second.Traits.Concurrent)
}

func (r Router) tool(name string) *mcpclient.Tool {
	if i := slices.IndexFunc(r.Tools, func(t *mcpclient.Tool) bool { return t.Name == name }); i >= 0 {
		return r.Tools[i]
	}
	return nil
}

// Call runs one call. Whatever goes wrong becomes its result.
func (r Router) Call(ctx context.Context, call event.Call) *event.Message {
	result, err := r.run(ctx, call)
	if err != nil {
		_, refused := errors.AsType[Refusal](err)
		result = &event.Message{Text: err.Error(), Failed: true, Refused: refused}
		if errors.Is(err, context.Canceled) {
			result.Text = event.InterruptedResult
		}
	}
	result.Role, result.CallID, result.Name = event.Tool, call.ID, call.Name
	return result
}

// Check finds what is wrong with a call before any server sees it.
func (r Router) Check(call event.Call) (*mcpclient.Tool, json.RawMessage, error) {
	tool := r.tool(call.Name)
	if tool == nil {
		names := make([]string, len(r.Tools))
		for i, t := range r.Tools {
			names[i] = t.Name
		}
		return nil, nil, fmt.Errorf("There is no tool %q. The tools are: %s", cli.OneLine(call.Name, 80), cli.OneLine(cmp.Or(strings.Join(names, ", "), "none"), 2000))
	}
	arguments := json.RawMessage(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	if arguments[0] != '{' || !json.Valid(arguments) {
		err := json.Unmarshal(arguments, new(struct{}))
		if _, isSyntax := errors.AsType[*json.SyntaxError](err); !isSyntax {
			err = errors.New("it is another kind of value")
		}
		return nil, nil, fmt.Errorf("The arguments are not a valid JSON object (%w): %s", err, cli.OneLine(call.Arguments, 200))
	}
	return tool, arguments, nil
}

func (r Router) run(ctx context.Context, call event.Call) (*event.Message, error) {
	if ctx.Err() != nil {
		return nil, errors.New("Not run: the turn was interrupted.")
	}
	tool, arguments, err := r.Check(call)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call.Arguments = string(arguments)
	plan := &Plan{Call: call, Tool: tool}
	defer func() {
		for _, end := range slices.Backward(plan.deferred) {
			end()
		}
	}()
	if r.Before != nil {
		if err := r.Before(ctx, plan); err != nil {
			return nil, err
		}
	}
	result, err := r.carryOut(ctx, plan)
	if err != nil {
		return nil, err
	}
	if r.Finish != nil {
		r.Finish(ctx, plan, result)
	}
	result.Text = strings.Join(append([]string{result.Text}, plan.Remarks...), "\n")
	return result, nil
}

func (r Router) carryOut(ctx context.Context, plan *Plan) (*event.Message, error) {
	call, tool, arguments := plan.Call, plan.Tool, json.RawMessage(plan.Call.Arguments)
	judge := func(ctx context.Context, effects []effect.Effect) (*effect.Grant, error) {
		passed := plan.Effects
		if len(effects) == 0 && len(passed) > 0 { // the tool itself has been let through
			return nil, nil
		}
		plan.Effects, plan.Grant = effects, nil
		for _, gate := range r.Gates {
			if err := gate(ctx, plan); err != nil {
				plan.Effects, plan.Refusals = passed, append(plan.Refusals, err.Error())
				return nil, err
			}
		}
		return plan.Grant, nil
	}
	if toolset.IsOwn(tool) {
		if _, err := judge(ctx, nil); err != nil {
			return nil, err
		}
		return r.CallOwn(ctx, tool.Name, arguments)
	}
	var unasked atomic.Pointer[string]
	result, err := tool.Call(ctx, mcpclient.Request{
		Arguments: arguments,
		Caller:    r.Caller,
		Progress:  r.Progress,
		Judge:     judge,
		Ask: func(ctx context.Context, form *mcp.ElicitParams) *mcp.ElicitResult {
			answer := r.Ask(ctx, event.Question{Tool: call.Name, Message: form.Message, Schema: form.RequestedSchema})
			switch {
			case answer.Accepted:
				return &mcp.ElicitResult{Action: "accept", Content: answer.Content}
			case answer.Reason != "" && !tool.IsBundled(): // to decline would say that the user refused
				remark := fmt.Sprintf("[The tool asked the user %q, but %s.]", cli.OneLine(form.Message, 200), answer.Reason)
				unasked.Store(&remark)
				return &mcp.ElicitResult{Action: "cancel"}
			}
			return &mcp.ElicitResult{Action: "decline"}
		},
	})
	if remark := unasked.Load(); remark != nil {
		plan.Remarks = append(plan.Remarks, *remark)
	}
	return result, err
}
