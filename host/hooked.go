package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/router"
	"cinch/host/toolset"
	"cinch/host/window"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// fire runs the hooks of an event. What they have for the model comes back as one section.
// If one says to halt, no agent of this turn makes another call or request.
func (a agent) fire(ctx context.Context, e hooks.Event) hooks.Outcome {
	e.Session, e.Log, e.AgentName = a.session.ID, a.session.Path, a.role.Name
	if a.isChild() {
		e.AgentID = a.id
	}
	outcome := a.customs.hooksOf(a.role).Fire(ctx, e)
	for _, notice := range outcome.Notices {
		a.notify(notice)
	}
	if outcome.Halt != "" {
		a.halt.Store(new(fmt.Errorf("%w by a hook: %s", loop.ErrBlocked, outcome.Halt)))
	}
	outcome.Context = window.Section("hook", window.Clip(outcome.Context, effect.MaxResultBytes/2))
	return outcome
}

func (h *host) halted() error { return *cmp.Or(h.halt.Load(), new(error)) }

func callEvent(kind hooks.Kind, plan *router.Plan) hooks.Event {
	e := hooks.Event{Kind: kind, Tool: plan.Call.Name, CallID: plan.Call.ID, Arguments: json.RawMessage(plan.Call.Arguments), Effects: plan.Effects}
	if !plan.Tool.IsBundled() && !toolset.IsOwn(plan.Tool) {
		e.Server, e.OwnName = plan.Tool.Server, plan.Tool.OwnName
	}
	return e
}

func opinionOf(outcome hooks.Outcome) policy.Verdict {
	return policy.Verdict{Decision: outcome.Decision, Reason: cmp.Or(outcome.Reason, "a hook says so"), Source: outcome.Source}
}

func remark(plan *router.Plan, text string) {
	if text != "" {
		plan.Remarks = append(plan.Remarks, text)
	}
}

// beforeCall is the gate that a call passes before it is planned.
func (a agent) beforeCall(ctx context.Context, plan *router.Plan) error {
	if err := a.halted(); err != nil {
		return router.Refusal("Not run: " + err.Error())
	}
	outcome := a.fire(ctx, callEvent(hooks.PreToolUse, plan))
	if plan.Opinion = opinionOf(outcome); outcome.Decision == policy.Deny {
		judged := event.Judged{CallID: plan.Call.ID, Tool: plan.Call.Name, Verdict: plan.Opinion}
		return cmp.Or(a.logVerdict(judged), error(router.Refusal(plan.Opinion.Refusal("")+outcome.Context)))
	}
	if err := a.halted(); err != nil {
		return router.Refusal("Not run: " + err.Error())
	}
	if remark(plan, outcome.Context); outcome.Arguments != nil {
		plan.Call.Arguments = string(outcome.Arguments)
		remark(plan, "[A hook changed the arguments to: "+window.Clip(plan.Call.Arguments, 1000)+"]")
	}
	return ctx.Err()
}

func (a agent) afterCall(ctx context.Context, plan *router.Plan, result *event.Message) {
	e := callEvent(hooks.PostToolUse, plan)
	if e.Text = result.Text; result.Failed {
		e.Kind = hooks.PostToolUseFailure
	}
	outcome := a.fire(ctx, e)
	if remark(plan, outcome.Context); outcome.Decision == policy.Deny {
		remark(plan, "[The call has run, but a hook objects: "+window.Clip(outcome.Reason, effect.MaxResultBytes/2)+"]")
	}
}

// askUser lets hooks tell the user that they are waited for.
func (a agent) askUser(ctx context.Context, e event.Event, notification string) event.Answer {
	if e.Agent = a.id; a.session.IsAttended() {
		a.aside.Go(func() { a.fire(ctx, hooks.Event{Kind: hooks.Notification, Text: notification}) })
	}
	return a.session.Ask(ctx, e)
}
