// Package router takes a model's calls to their tools. Every call passes one
// pipeline: the agent's tool list, the plan, the gates, the run.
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
	"github.com/sourcegraph/conc/iter"

	"cinch/host/mcpclient"
	"cinch/host/toolset"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
)

const maxParallelCalls = 16

// A Plan is a call whose effects are known and have not happened yet.
type Plan struct {
	Call    event.Call
	Tool    *mcpclient.Tool
	Effects []effect.Effect
	// Grant, if a gate sets it, goes to the server with the approval.
	Grant *effect.Grant
}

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
	// Gates are passed in order, by each plan of a call.
	Gates []Gate
	// Ask puts a server's question to the user.
	Ask      func(context.Context, event.Question) event.Answer
	Progress func(message string)
	// CallOwn runs a tool of the host's, which has no server and no effects.
	CallOwn func(name string, arguments json.RawMessage) (*event.Message, error)
	// Finish may change a tool's result. It is given the effects that were let through.
	Finish func(tool *mcpclient.Tool, effects []effect.Effect, result *event.Message)
}

// Route delivers one result for each call, in order. Neighbours that are
// read-only or concurrent run in parallel; any other call runs alone.
func (r Router) Route(ctx context.Context, calls []event.Call, deliver func(*event.Message) error) error {
	mapper := iter.Mapper[event.Call, *event.Message]{}
	for len(calls) > 0 {
		count := 1
		for count < len(calls) && r.overlaps(calls[0], calls[count]) {
			count++
		}
		mapper.MaxGoroutines = min(count, maxParallelCalls)
		for _, result := range mapper.Map(calls[:count], func(call *event.Call) *event.Message { return r.Call(ctx, *call) }) {
			if err := deliver(result); err != nil {
				return err
			}
		}
		calls = calls[count:]
	}
	return nil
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
	var passed []effect.Effect
	judge := func(ctx context.Context, effects []effect.Effect) (*effect.Grant, error) {
		plan := &Plan{Call: call, Tool: tool, Effects: effects}
		for _, gate := range r.Gates {
			if err := gate(ctx, plan); err != nil {
				return nil, err
			}
		}
		passed = effects
		return plan.Grant, nil
	}
	if toolset.IsOwn(tool) {
		if _, err := judge(ctx, nil); err != nil {
			return nil, err
		}
		return r.CallOwn(tool.Name, arguments)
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
				remark := fmt.Sprintf("\n[The tool asked the user %q, but %s.]", cli.OneLine(form.Message, 200), answer.Reason)
				unasked.Store(&remark)
				return &mcp.ElicitResult{Action: "cancel"}
			}
			return &mcp.ElicitResult{Action: "decline"}
		},
	})
	if err != nil {
		return nil, err
	}
	if remark := unasked.Load(); remark != nil {
		result.Text += *remark
	}
	r.Finish(tool, passed, result)
	return result, nil
}
