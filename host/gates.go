package host

import (
	"context"
	"slices"

	"cinch/host/router"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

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
	if err := a.log(event.Event{Type: event.TypeVerdict, Judged: &brief}); err != nil {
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
		a.notify("the approval holds for this session only, as it could not be saved: " + err.Error())
	}
	a.policyMu.Lock()
	defer a.policyMu.Unlock()
	a.policy, a.approved = a.policy.With(rules...), append(a.approved, rules...)
	return nil
}

// grant is the gate that lets an approved delegation start its one child.
func (a agent) grant(ctx context.Context, plan *router.Plan) (err error) {
	if slices.ContainsFunc(plan.Effects, func(e effect.Effect) bool { return e.Kind == effect.Delegate }) {
		plan.Grant, err = a.session.Grant(ctx, a.id)
	}
	return err
}
