package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/stdio"
)

// A Request is one call of a tool, and the host's side of it.
type Request struct {
	Arguments json.RawMessage
	Caller    effect.Caller
	// Judge is given each plan's effects before they happen. Its error refuses
	// the plan, and is wrapped in the call's unless the server succeeds without that plan.
	Judge func(context.Context, []effect.Effect) (*effect.Grant, error)
	// Ask puts a server's own form to the user. Without it, [Options.Ask] does.
	Ask func(context.Context, *mcp.ElicitParams) *mcp.ElicitResult
	// Progress, if set, is told how the call is going.
	Progress func(message string)
}

// Call uses the tool. A call is never sent twice, not even to a restarted
// server. Only the transport limits the size of the result.
func (t *Tool) Call(ctx context.Context, request Request) (*event.Message, error) {
	if len(request.Arguments) > stdio.MaxMessageBytes/2 {
		return nil, fmt.Errorf("the arguments are over the limit of %d MiB", stdio.MaxMessageBytes>>21)
	}
	x := &exchange{server: t.server, ask: request.Ask, progress: request.Progress, mayAct: true}
	if t.plans {
		x.judge = request.Judge
	} else {
		reason := fmt.Sprintf("Call %s of the server %q with %s", t.OwnName, t.Server, request.Arguments)
		if _, err := request.Judge(ctx, []effect.Effect{{Kind: effect.Opaque, Reason: reason}}); err != nil {
			return nil, err
		}
	}
	var result *mcp.CallToolResult
	err := x.run(ctx, func(ctx context.Context, session *mcp.ClientSession, r round) (_ *followUp, err error) {
		params := &mcp.CallToolParams{Name: t.OwnName, Meta: r.meta, InputResponses: r.answers, RequestState: r.state}
		if isParked := t.plans && r.answers != nil; !isParked && len(request.Arguments) > 0 { // a parked plan has its arguments
			params.Arguments = request.Arguments
		}
		if t.plans && r.answers == nil {
			params.Meta[effect.CallerKey] = request.Caller
		}
		if result, err = session.CallTool(ctx, params); err != nil || !result.NeedsInput() {
			return nil, err
		}
		return &followUp{result.InputRequests, result.RequestState}, nil
	})
	if err != nil {
		return nil, err
	}
	message := t.server.toolMessage(result)
	if x.refusal != nil && message.Failed {
		return nil, refusedCall{message.Text, x.refusal}
	}
	return message, nil
}

// A refusedCall has failed after a refusal. Its text is the server's, which quotes that.
type refusedCall struct {
	text    string
	refusal error
}

func (r refusedCall) Error() string { return r.text }
func (r refusedCall) Unwrap() error { return r.refusal }
