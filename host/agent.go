package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cinch/host/loop"
	"cinch/host/mcpclient"
	"cinch/host/prompt"
	"cinch/host/router"
	"cinch/host/session"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// maxChildRounds is lower than a main agent's, since nobody watches a child as closely.
const maxChildRounds = 200

// An agent is the main agent or a child, for one turn.
type agent struct {
	*host
	id string
	// readOnly, denied and fence narrow the session's policy for this agent.
	fence    []string
	readOnly bool
	denied   []policy.Rule
}

// runTurn serves the main agent and its children alike.
func (h *host) runTurn(ctx context.Context, turn session.Turn) event.Stop {
	l, err := h.prepare(ctx, turn)
	if err != nil {
		return loop.Stopped(ctx, "", err)
	}
	return l.Run(ctx)
}

// prepare records the turn's request, and returns the loop that will answer it.
func (h *host) prepare(ctx context.Context, turn session.Turn) (l loop.Loop, err error) {
	a, modelName, err := h.newAgent(turn)
	if err != nil {
		return l, err
	}
	m, err := h.models.Open(modelName)
	if err != nil {
		return l, err
	}
	log, routes := h.session.Log, a.router()
	request := &event.Message{Role: event.User, Text: turn.Prompt}
	if log.Agent(a.id).Start == nil {
		start := &event.Start{Parent: turn.Parent, Description: turn.Description, Model: modelName, System: prompt.System(a.isChild(), a.currentPolicy().ReadOnly)}
		for _, tool := range routes.Tools {
			start.Tools = append(start.Tools, tool.ToolSpec)
		}
		if _, err := log.Append(event.Event{Agent: a.id, Type: event.TypeStart, Start: start}); err != nil {
			return l, err
		}
		request.Context = prompt.Environment(ctx, h.ws, policy.NewGuard(h.ws, routes.Caller.Guarded))
	}
	chat := m.NewChat(func(text string) { log.Live(a.id, event.TypeDelta, text) }, func(text string) { log.Notice(a.id, text) })
	l = loop.Loop{History: func() event.Agent { return log.Agent(a.id) }, Ask: chat.Ask, Route: routes.Route, Record: a.record, MaxRounds: h.options.maxRounds}
	if a.isChild() {
		l.MaxRounds = min(l.MaxRounds, maxChildRounds)
	}
	return l, a.record(request)
}

func (h *host) newAgent(turn session.Turn) (a agent, modelName string, err error) {
	a = agent{host: h, id: turn.Agent, readOnly: turn.ReadOnly}
	if a.denied, err = policy.ParseRules(policy.Deny, "the subagent server's --deny", turn.Deny); err != nil {
		return a, "", err
	}
	narrowed, err := h.ws.Narrow(turn.Fence)
	if a.fence = narrowed.Fence; err != nil {
		return a, "", err
	}
	models := []string{h.settings.Model.Name, cmp.Or(h.settings.Model.Fast, h.settings.Model.Name)}
	switch modelName = models[0]; strings.ToLower(turn.AgentName) {
	case "", "agent":
	case "explore":
		a.readOnly, modelName = true, models[1]
	default:
		return a, "", fmt.Errorf("there is no agent %q; use Agent or Explore", turn.AgentName)
	}
	if turn.Model != "" && !slices.Contains(models, turn.Model) {
		return a, "", fmt.Errorf("the model %q is not configured; leave model out, or use %s", turn.Model, strings.Join(slices.Compact(models), " or "))
	}
	return a, cmp.Or(turn.Model, modelName), nil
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

func (a agent) record(message *event.Message) error {
	_, err := a.session.Log.Append(event.Event{Agent: a.id, Type: event.TypeMessage, Message: message})
	return err
}

func (a agent) router() router.Router {
	p := a.currentPolicy()
	r := router.Router{
		Tools: slices.DeleteFunc(slices.Clone(a.pool.Tools()), func(t *mcpclient.Tool) bool {
			return p.ReadOnly && t.Traits.Edits || a.isChild() && t.Traits.Delegates
		}),
		Caller: effect.Caller{Workspace: a.ws.Dir, Agent: a.id, Roots: a.ws.Fence, Fence: a.fence, Guarded: p.Guarded()},
		Gates:  []router.Gate{a.judge, a.grant},
		Ask: func(ctx context.Context, question event.Question) event.Answer {
			return a.session.Ask(ctx, event.Event{Agent: a.id, Type: event.TypeQuestion, Question: &question})
		},
		Progress: func(text string) { a.session.Log.Live(a.id, event.TypeProgress, text) },
	}
	if p.Sandbox {
		r.Caller.Sandbox = &effect.Sandbox{Writable: a.settings.Writable}
	}
	return r
}

// verdict holds a tool that has been renamed to the rules against its own name too.
func (a agent) verdict(plan *router.Plan) policy.Verdict {
	p := a.currentPolicy()
	verdict := p.Judge(plan.Tool.Name, plan.Effects)
	if plan.Tool.OwnName != plan.Tool.Name && verdict.Decision != policy.Deny {
		if own := p.Judge(plan.Tool.OwnName, nil); own.Decision != policy.Allow {
			return own
		}
	}
	return verdict
}

// judge is the gate that applies the policy, and asks the user if that says so.
func (a agent) judge(ctx context.Context, plan *router.Plan) error {
	verdict := a.verdict(plan)
	judged := event.Judged{CallID: plan.Call.ID, Tool: plan.Call.Name, Effects: plan.Effects, Verdict: verdict}
	brief := judged // an edit's result holds its diff
	brief.Effects = slices.Clone(plan.Effects)
	for i := range brief.Effects {
		brief.Effects[i].Diff = ""
	}
	if _, err := a.session.Log.Append(event.Event{Agent: a.id, Type: event.TypeVerdict, Judged: &brief}); err != nil {
		return err
	}
	switch verdict.Decision {
	case policy.Allow:
		return nil
	case policy.Deny:
		return router.Refusal(verdict.Refusal(""))
	}
	answer := a.session.Ask(ctx, event.Event{Agent: a.id, Type: event.TypeApproval, Judged: &judged})
	switch {
	case !answer.Accepted && answer.Reason == "":
		return router.Refusal("Not run: the user declined it.")
	case !answer.Accepted:
		return router.Refusal(verdict.Refusal(answer.Reason))
	}
	rules, err := config.Remember(a.ws.Dir, answer.Scope, verdict)
	if err != nil {
		a.session.Log.Notice(a.id, "the approval holds for this session only, as it could not be saved: "+err.Error())
	}
	a.policyMu.Lock()
	defer a.policyMu.Unlock()
	a.policy = a.policy.With(rules...)
	return nil
}

// grant is the gate that lets an approved delegation start its one child.
func (a agent) grant(ctx context.Context, plan *router.Plan) (err error) {
	if slices.ContainsFunc(plan.Effects, func(e effect.Effect) bool { return e.Kind == effect.Delegate }) {
		plan.Grant, err = a.session.Grant(ctx, a.id)
	}
	return err
}
