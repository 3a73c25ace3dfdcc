package host

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"cinch/host/mcpclient"
	"cinch/host/router"
	"cinch/host/session"
	"cinch/host/toolset"
	"cinch/host/window"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// An agent is the main agent or a child, and what it may do.
type agent struct {
	*host
	id string
	// readOnly, denied and fence narrow the session's policy for this agent.
	fence    []string
	readOnly bool
	denied   []policy.Rule
}

// newAgent also chooses the turn's model. A child may have only a configured one.
func (h *host) newAgent(turn session.Turn) (a agent, modelName string, err error) {
	a = agent{host: h, id: turn.Agent, readOnly: turn.ReadOnly}
	if a.denied, err = policy.ParseRules(policy.Deny, "the subagent server's --deny", turn.Deny); err != nil {
		return a, "", err
	}
	narrowed, err := h.ws.Narrow(turn.Fence)
	if a.fence = narrowed.Fence; err != nil {
		return a, "", err
	}
	main, configured := h.mainModel(), h.settings.Model
	switch modelName = main; strings.ToLower(turn.AgentName) {
	case "", "agent":
	case "explore":
		a.readOnly, modelName = true, cmp.Or(configured.Fast, main)
	default:
		return a, "", fmt.Errorf("there is no agent %q; use Agent or Explore", turn.AgentName)
	}
	if models := []string{main, cmp.Or(configured.Plan, main), cmp.Or(configured.Fast, main)}; a.isChild() && turn.Model != "" && !slices.Contains(models, turn.Model) {
		return a, "", fmt.Errorf("the model %q is not configured; leave model out, or use %s", turn.Model, strings.Join(slices.Compact(models), " or "))
	}
	return a, cmp.Or(turn.Model, modelName), nil
}

// mainModel is the one that the main agent has had in this process, else the configured
// one, else the one that a resumed session had.
func (h *host) mainModel() string {
	name := h.settings.Model.Name
	if main := h.session.Log.Agent(event.MainAgent); main.Start != nil && (name == "" || h.hasRun.Load()) {
		return main.Start.Model
	}
	return name
}

func (h *host) mainAgent() agent { return agent{host: h, id: event.MainAgent, fence: h.ws.Fence} }

func (a agent) isChild() bool { return a.id != event.MainAgent }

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

func (a agent) notify(text string) { a.session.Log.Notice(a.id, text) }

func (a agent) question(ctx context.Context, question event.Question) event.Answer {
	return a.session.Ask(ctx, event.Event{Agent: a.id, Type: event.TypeQuestion, Question: &question})
}

// usable leaves out the tools that could only be refused.
func (a agent) usable(tools []*mcpclient.Tool) []*mcpclient.Tool {
	readOnly := a.currentPolicy().ReadOnly
	return slices.DeleteFunc(slices.Clone(tools), func(t *mcpclient.Tool) bool {
		return readOnly && t.Traits.Edits || a.isChild() && t.Traits.Delegates
	})
}

func (a agent) caller() effect.Caller {
	p := a.currentPolicy()
	caller := effect.Caller{Workspace: a.ws.Dir, Agent: a.id, Roots: a.ws.Fence, Fence: a.fence, Guarded: p.Guarded()}
	if a.session != nil {
		caller.Session = a.session.ID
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
		Gates:    []router.Gate{a.judge, a.grant},
		Ask:      a.question,
		Progress: func(text string) { a.session.Log.Live(a.id, event.TypeProgress, text) },
		Finish: func(tool *mcpclient.Tool, effects []effect.Effect, result *event.Message) {
			switch seen(effects); {
			case !tool.IsBundled() && len(result.Text) > effect.MaxResultBytes:
				result.Text = window.Spill(result.Text, min(resultBytes, effect.MaxResultBytes))
			case tool.IsBundled() && tool.ReadOnly && len(effects) > 0: // it can be read again
				result.Text = window.Clip(result.Text, resultBytes)
			default:
				result.Text = window.Spill(result.Text, resultBytes)
			}
		},
	}
}

// wholeRouter is for calls that no model makes, so no window limits it.
func (a agent) wholeRouter() router.Router {
	tools := new(toolset.Set)
	tools.Update(a.usable(a.pool.Tools()), nil, math.MaxInt32)
	return a.router(tools, math.MaxInt32, func([]effect.Effect) {})
}
