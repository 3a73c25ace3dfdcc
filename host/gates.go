package host

import (
	"context"
	"fmt"
	"slices"

	"cinch/host/changes"
	"cinch/host/hooks"
	"cinch/host/router"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// verdict holds a tool that has been renamed to the rules against its own name too.
func (a agent) verdict(plan *router.Plan) policy.Verdict {
	p := a.currentPolicy()
	verdict := p.Judge(plan.Tool.Name, plan.Effects).Heeding(plan.Opinion)
	if plan.Tool.OwnName != plan.Tool.Name && verdict.Decision != policy.Deny {
		if own := p.Judge(plan.Tool.OwnName, nil); own.Decision != policy.Allow {
			return own
		}
	}
	return verdict
}

// logVerdict leaves the diffs out, as an edit's result holds its own.
func (a agent) logVerdict(judged event.Judged) error {
	judged.Effects = slices.Clone(judged.Effects)
	for i := range judged.Effects {
		judged.Effects[i].Diff = ""
	}
	return a.log(event.Event{Type: event.TypeVerdict, Judged: &judged})
}

// judge is the gate that applies the policy, and asks the user if that says so.
func (a agent) judge(ctx context.Context, plan *router.Plan) error {
	verdict := a.verdict(plan)
	if verdict.Decision == policy.Ask {
		verdict = verdict.Heeding(opinionOf(a.fire(ctx, callEvent(hooks.PermissionRequest, plan))))
	}
	judged := event.Judged{CallID: plan.Call.ID, Tool: plan.Call.Name, Effects: plan.Effects, Verdict: verdict}
	if err := a.logVerdict(judged); err != nil {
		return err
	}
	switch verdict.Decision {
	case policy.Allow:
		return nil
	case policy.Deny:
		return router.Refusal(verdict.Refusal(""))
	}
	judged.Warning = a.recorder.Uncovered(plan.Effects)
	answer := a.askUser(ctx, event.Event{Type: event.TypeApproval, Judged: &judged}, "cinch asks whether to allow "+plan.Call.Activity(plan.Effects, a.ws))
	switch {
	case !answer.Accepted && answer.Reason == "":
		return router.Refusal("Not run: the user declined it.")
	case !answer.Accepted:
		return router.Refusal(verdict.Refusal(answer.Reason))
	}
	rules, err := config.Remember(a.ws.Home(), answer.Scope, verdict)
	if err != nil {
		a.notify("the approval holds for this session only, as it could not be saved: " + err.Error())
	}
	a.policyMu.Lock()
	defer a.policyMu.Unlock()
	a.policy, a.approved = a.policy.With(rules...), append(a.approved, rules...)
	return nil
}

// checkpoint is the gate that stores what an approved plan could replace.
func (a agent) checkpoint(ctx context.Context, plan *router.Plan) error {
	if !effect.MayWrite(plan.Effects) {
		return nil
	}
	end, err := a.beginCheckpoint(ctx, plan.Call.Activity(plan.Effects, a.ws), plan.Effects)
	if err == nil {
		plan.Defer(end)
	}
	return err
}

func (a agent) beginCheckpoint(ctx context.Context, label string, effects []effect.Effect) (end func(), err error) {
	if end, err = a.recorder.Begin(ctx, changes.Call{Request: a.latestRequest(), Label: a.session.Log.Redact(label), Effects: effects}); err != nil {
		return nil, fmt.Errorf("Not run, as it could not be undone: %w", err)
	}
	return end, nil
}

// latestRequest is the Seq of the user's, or else of the request of a child that a client has started.
func (a agent) latestRequest() int {
	for _, id := range []string{event.MainAgent, a.id} {
		if requests := a.session.Log.Agent(id).Requests; len(requests) > 0 {
			return requests[len(requests)-1].Seq
		}
	}
	return 1
}

// grant is the gate that lets an approved delegation start its one child.
func (a agent) grant(ctx context.Context, plan *router.Plan) (err error) {
	if slices.ContainsFunc(plan.Effects, func(e effect.Effect) bool { return e.Kind == effect.Delegate }) {
		plan.Grant, err = a.session.Grant(ctx, a.id)
	}
	return err
}
