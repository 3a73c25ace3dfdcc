package host

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"cinch/host/harness"
	"cinch/host/loop"
	"cinch/host/mcpclient"
	"cinch/host/router"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// This file judges the calls of another agent.

func (t *foreignTurn) tellBoundary() {
	text := t.chosen.Harness + " does the work. cinch judges what it asks for, and cannot refuse what it does unasked"
	var denied []string
	for _, rule := range t.currentPolicy().Rules {
		if rule.Decision == policy.Deny {
			denied = append(denied, rule.String())
		}
	}
	if len(denied) > 0 {
		text += ". So it could break the deny rules (" + cli.OneLine(strings.Join(denied, ", "), 200) + "); if it reports that, it is stopped"
	}
	if t.ws.Origin != "" {
		text += ". It starts in the worktree, but is not confined to it"
	}
	t.tellOnce(text)
}

func (t *foreignTurn) planCommand(ctx context.Context, arguments string) (effects []effect.Effect) {
	if t.harnesses.planner == nil {
		t.harnesses.planner = t.openTerminal(ctx)
	}
	router.Router{
		Tools: t.harnesses.planner.Tools(), Caller: t.caller(),
		Gates: []router.Gate{func(_ context.Context, plan *router.Plan) error {
			effects = plan.Effects
			return router.Refusal("only planning")
		}},
	}.Call(ctx, event.Call{Name: commandTool, Arguments: arguments})
	return effects
}

func planOf(action harness.Action) *router.Plan {
	tool := &mcpclient.Tool{ToolSpec: event.ToolSpec{Name: action.Call.Name}, OwnName: cmp.Or(action.Like, action.Call.Name)}
	return &router.Plan{Call: action.Call, Tool: tool, Effects: action.Effects}
}

func (t *foreignTurn) admit(ctx context.Context, action harness.Action) (end func(), err error) {
	plan := planOf(action)
	if err := t.beforeCall(ctx, plan); err != nil {
		return nil, err
	}
	if plan.Call.Arguments != action.Call.Arguments {
		return nil, router.Refusal("Not run: a hook wants these arguments instead: " + cli.OneLine(plan.Call.Arguments, 1000))
	}
	if err := t.judge(ctx, plan); err != nil || !effect.MayWrite(plan.Effects) {
		return func() {}, err
	}
	t.writes.Add(1)
	return t.beginCheckpoint(ctx, plan.Call.Activity(plan.Effects, t.ws), plan.Effects)
}

// witness logs a call that was never allowed, and says so if the policy would not have let it through.
func (t *foreignTurn) witness(action harness.Action, hasRun bool) error {
	name, verdict := t.chosen.Harness, t.verdict(planOf(action))
	reason, how := "it did not ask", "without asking"
	if action.WasRefused {
		reason, how = "it went on after a refusal", "after a refusal"
	}
	judged := event.Judged{
		CallID: action.Call.ID, Tool: action.Call.Name, Effects: action.Effects,
		Verdict: policy.Verdict{Decision: policy.Allow, Reason: reason, Source: name},
	}
	if effect.MayWrite(action.Effects) {
		t.writes.Add(1)
	}
	err := t.logVerdict(judged)
	switch isClear := action.Like == action.Call.Name; {
	case !hasRun:
	case verdict.Decision == policy.Deny:
		return fmt.Errorf("%w: it did, %s, what is denied: %s", loop.ErrBlocked, how, verdict.Grounds())
	case action.WasRefused:
		t.notify(name + " reports as completed a call that was refused: " + action.Call.Activity(action.Effects, t.ws))
	case verdict.Decision == policy.Ask && isClear:
		t.notify(name + " did not ask, although " + verdict.Grounds())
	}
	return err
}
