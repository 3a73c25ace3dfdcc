package host

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"cinch/host/custom"
	"cinch/host/mcpclient"
	"cinch/host/router"
	"cinch/host/toolset"
	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// An agent is the main agent or a child, and what it may do.
type agent struct {
	*host
	id      string
	customs *customs
	// role is its file. allowed are the tools that are listedIn that, or in a prompt file.
	role      *custom.Agent
	allowed   custom.Tools
	listedIn  custom.File
	modelName string
	chosen    event.Choice
	depth     int
	// readOnly, denied and fence narrow the session's policy for this agent and its children.
	fence    []string
	readOnly bool
	denied   []policy.Rule
}

// plainAgent is the main agent apart from any turn.
func (h *host) plainAgent() agent {
	return agent{host: h, id: event.MainAgent, customs: h.loaded.Load(), role: &custom.Agent{}, fence: h.ws.Fence}
}

func (a agent) isChild() bool { return a.id != event.MainAgent }

func (a agent) isOnAutopilot() bool { return a.options.isAutopilot() && !a.isChild() }

func (a agent) currentPolicy() policy.Policy {
	a.policyMu.Lock()
	defer a.policyMu.Unlock()
	p := a.policy.With(a.denied...)
	if a.readOnly { // the session's allow rules are not for an agent that must change nothing
		p = p.WithoutAllowances()
	}
	return p
}

func (a agent) log(e event.Event) error {
	e.Agent = a.id
	_, err := a.session.Log.Append(e)
	return err
}

func (a agent) record(message *event.Message) error {
	return a.log(event.Event{Type: event.TypeMessage, Message: message})
}

func (a agent) history() event.Agent { return a.session.Log.Agent(a.id) }

func (a agent) notify(text string) {
	if a.session == nil {
		cli.Notice(text)
	} else {
		a.session.Log.Notice(a.id, text)
	}
}

func (a agent) tellOnce(text string) {
	if _, isTold := a.told.LoadOrStore(text, true); !isTold {
		a.notify(text)
	}
}

// question accepts nothing on autopilot, since a form may sign in or confirm.
func (a agent) question(ctx context.Context, question event.Question) event.Answer {
	if a.options.isAutopilot() {
		return event.Answer{Reason: "nobody is there to ask, on autopilot"}
	}
	return a.askUser(ctx, event.Event{Type: event.TypeQuestion, Question: &question}, question.Message)
}

func asCustom(t *mcpclient.Tool) custom.Tool {
	return custom.Tool{Name: t.Name, OwnName: t.OwnName, Server: t.Server, IsOurs: t.IsBundled() || toolset.IsOwn(t)}
}

func (a agent) allTools() []*mcpclient.Tool {
	return append(slices.Clone(a.pool.Tools()), toolset.Todos(), toolset.Questions())
}

// usable are the tools on the agent's list, less those that could only be refused.
func (a agent) usable() []*mcpclient.Tool {
	readOnly, mayDelegate := a.currentPolicy().ReadOnly, len(a.subagents()) > 0
	tools := slices.DeleteFunc(a.allTools(), func(t *mcpclient.Tool) bool {
		return readOnly && t.Traits.Edits || t.Traits.Delegates && !mayDelegate || t.Traits.Unhosted || a.isChild() && toolset.IsOwn(t) || !a.allowed.Allows(asCustom(t))
	})
	if a.isOnAutopilot() {
		tools = append(tools, toolset.Completion())
	}
	return tools
}

func (a agent) reportLackingTools() {
	if !a.allowed.IsSet() || a.listedIn.Scope == custom.BuiltIn {
		return
	}
	var tools []custom.Tool
	for _, tool := range a.allTools() {
		tools = append(tools, asCustom(tool))
	}
	if lacking := a.allowed.Lacking(tools); len(lacking) > 0 {
		a.tellOnce(fmt.Sprintf("%s runs without these tools, which cinch does not have: %s", a.listedIn.Name, cli.OneLine(strings.Join(lacking, ", "), 500)))
	}
}

func (a agent) caller() effect.Caller {
	p := a.currentPolicy()
	caller := effect.Caller{Workspace: a.ws.Dir, Session: a.sessionID, Agent: a.id, Roots: a.ws.Fence, Fence: a.fence, Guarded: p.Guarded()}
	if len(a.fence) > 0 {
		caller.Readable = p.Readable
	}
	if p.Sandbox {
		caller.Sandbox = &effect.Sandbox{Writable: a.settings.Writable}
	}
	return caller
}

// router cuts each result to resultBytes, and tells seen of the effects that it had.
func (a agent) router(tools *toolset.Set, resultBytes int, seen func([]effect.Effect)) router.Router {
	return router.Router{
		Tools:    tools.All,
		CallOwn:  tools.Call,
		Caller:   a.caller(),
		Before:   a.beforeCall,
		Gates:    []router.Gate{a.judge, a.checkpoint, a.grant},
		Ask:      a.question,
		Progress: func(text string) { a.session.Log.Live(a.id, event.TypeProgress, text) },
		Finish: func(ctx context.Context, plan *router.Plan, result *event.Message) {
			seen(plan.Effects)
			for _, refusal := range plan.Refusals {
				a.notify("a part of " + plan.Call.Name + " was refused. " + refusal)
			}
			switch a.afterCall(ctx, plan, result); {
			case !plan.Tool.IsBundled() && len(result.Text) > effect.MaxResultBytes:
				result.Text = window.Spill(result.Text, min(resultBytes, effect.MaxResultBytes))
			case plan.Tool.IsBundled() && plan.Tool.ReadOnly && len(plan.Effects) > 0: // it can be read again
				result.Text = window.Clip(result.Text, resultBytes)
			default:
				result.Text = window.Spill(result.Text, resultBytes)
			}
		},
	}
}

// wholeSet is for calls that no model makes, so no window limits it.
func (a agent) wholeSet() *toolset.Set {
	tools := &toolset.Set{Ask: a.question}
	tools.Update(a.usable(), nil, math.MaxInt32)
	return tools
}

func (a agent) wholeRouter() router.Router {
	return a.router(a.wholeSet(), math.MaxInt32, func([]effect.Effect) {})
}
