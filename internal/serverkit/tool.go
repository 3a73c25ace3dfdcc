// Package serverkit turns plan-then-run tools into an MCP server. It owns all
// that the servers have in common: flags, arguments, the workspace, approvals
// under any client, progress, cancellation and the cap on results.
package serverkit

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
)

// ResultBudget is what a tool stays within by itself, so as to end with a remark
// on how to get the rest. What is over [effect.MaxResultBytes] is simply cut.
const ResultBudget = effect.MaxResultBytes - 1_000

// A Step is what running a plan leads to: a [Result], or a further [Plan].
type Step interface{ isStep() }

// A Plan is a call that has changed nothing yet.
type Plan struct {
	Effects []effect.Effect
	// Run carries the effects out, once they are approved. Its error goes to the model.
	Run func(context.Context) (Step, error)
	// Refused, if set, is how the call goes on without the effects. It must pass the reason
	// on to the model. A call that then ends in a failed result counts as refused.
	Refused func(reason string) Step
}

// A Result is what the model sees of a finished call.
type Result struct {
	Text  string
	Image *mcp.ImageContent
	// Meta holds what only views need.
	Meta   map[string]any
	Failed bool
}

func (Plan) isStep()   {}
func (Result) isStep() {}

// Behaviour says what a tool can do at worst, for clients that go by annotations.
type Behaviour struct {
	ReadOnly, Destructive, OpenWorld bool
	effect.Traits
}

// Spec describes a tool to clients.
type Spec struct {
	Name, Title string
	Behaviour
}

// A Tool is a spec with its implementation. Make one with [NewTool].
type Tool struct {
	Spec
	arguments reflect.Type
	plan      func(context.Context, *Call, json.RawMessage) (Plan, error)
}

// NewTool makes a tool whose arguments are the fields of the struct A. A field
// is required unless its json tag says omitempty; its doc tag describes it and
// its enum tag lists its values.
//
// plan must change nothing. Its error reaches the model unjudged, so it must
// tell nothing about a file that the model may not read.
func NewTool[A any](spec Spec, plan func(context.Context, *Call, A) (Plan, error)) Tool {
	return Tool{spec, reflect.TypeFor[A](), func(ctx context.Context, call *Call, raw json.RawMessage) (Plan, error) {
		var args A
		if err := decodeArguments(raw, &args); err != nil {
			return Plan{}, err
		}
		return plan(ctx, call, args)
	}}
}

func (t Tool) definition(description string) *mcp.Tool {
	tool := &mcp.Tool{
		Name:        t.Name,
		Title:       t.Title,
		Description: description,
		InputSchema: schemaOf(t.arguments),
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint: t.ReadOnly, IdempotentHint: t.ReadOnly, DestructiveHint: &t.Destructive, OpenWorldHint: &t.OpenWorld,
		},
	}
	if t.Traits != (effect.Traits{}) {
		tool.Meta = mcp.Meta{effect.TraitsKey: t.Traits}
	}
	return tool
}
