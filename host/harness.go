package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cinch/host/custom"
	"cinch/host/harness"
	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/mcpclient"
	"cinch/host/model"
	"cinch/host/prompt"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
)

const (
	// harnessWindow sizes what is attached to a request. The other agent keeps its own context.
	harnessWindow = 128_000
	// maxExplanations is how often in a turn an agent that stops at a refusal is told why.
	maxExplanations = 5
)

// harnesses is what this process has started for another agent.
type harnesses struct {
	other *harness.Agent
	// planner has a terminal server, which analyses that agent's commands and runs none.
	planner *mcpclient.Pool
}

func (h *harnesses) close() {
	if h.other != nil {
		h.other.Close()
	}
	if h.planner != nil {
		h.planner.Close()
	}
}

// checkHarness fails before a session is made, if the harness cannot be used.
func (h *host) checkHarness() error {
	a, err := h.newMain(session.Turn{})
	if err == nil {
		err = a.checkPromises()
	}
	if err != nil {
		return err
	}
	_, launch, err := h.loader.Harness(a.chosen.Harness, h.settings)
	if err == nil {
		_, err = launch.Find()
		err = a.blame(err)
	}
	return err
}

func (a agent) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the harness %s: %w", a.chosen.Harness, err)
}

// checkPromises refuses the limits that only cinch's own loop can keep.
func (a agent) checkPromises() error {
	const unasked = "it can act without asking"
	var what, why string
	switch p := a.currentPolicy(); {
	case a.readOnly:
		what, why = "the read-only agent "+a.role.Name, unasked+"; pass --agent "+defaultAgent
	case a.allowed.IsSet():
		what, why = "an agent or prompt file with a list of tools", "it has its own"
	case p.ReadOnly:
		what, why = "--read-only", unasked
	case p.Sandbox:
		what, why = "the sandbox", "it runs its commands itself"
	case len(a.fence) > 0:
		what, why = "--root", unasked
	case a.options.limits != loop.Limits{Rounds: defaultMaxRounds} || a.options.model.ContextWindow != 0:
		what, why = "--max-rounds, --max-tokens, --max-cost or --context-window", "it makes its model requests itself"
	default:
		return nil
	}
	return cli.Usagef("cinch cannot hold the harness %s to %s, as %s. For cinch's own loop, pass --harness %s", a.chosen.Harness, what, why, ownHarness)
}

// A foreignTurn is a turn that another agent takes.
type foreignTurn struct {
	*conversation
	// preamble goes before the next prompt, for a session that lacks the conversation.
	preamble string
	// steering waits for the agent to pause.
	steering []session.Turn
}

// runHarness has another agent take a turn in the main agent's place.
func (h *host) runHarness(ctx context.Context, turn session.Turn) event.Stop {
	a, err := h.newMain(turn)
	if err == nil {
		err = a.checkPromises()
	}
	if err == nil && turn.Compacts {
		err = a.blame(errors.New("it looks after its context itself"))
	}
	if err != nil {
		return loop.Stopped(ctx, "", err)
	}
	t := &foreignTurn{conversation: a.converse(&model.Model{}, harnessWindow, 0)}
	stop := t.run(ctx, turn)
	for _, lost := range t.steering {
		t.notify("not sent, as the turn before it did not finish: " + lost.Prompt)
	}
	if stop.Reason == event.Failed {
		t.fire(ctx, hooks.Event{Kind: hooks.ErrorOccurred, Text: stop.Error})
	}
	if stop.Reason == event.Done {
		stop.Handoffs = t.role.Handoffs
	}
	return stop
}

func (t *foreignTurn) run(ctx context.Context, turn session.Turn) event.Stop {
	earlier := t.history().Messages
	if err := t.begin(ctx, turn); err != nil {
		return loop.Stopped(ctx, "", err)
	}
	// Whatever it changes without asking falls to this checkpoint.
	end, err := t.beginCheckpoint(ctx, t.chosen.Harness+", without asking", []effect.Effect{{Kind: effect.Opaque}})
	if err != nil {
		return loop.Stopped(ctx, "", err)
	}
	defer end()
	if err := t.connect(ctx, earlier); err != nil {
		return loop.Stopped(ctx, "", t.blame(err))
	}
	review := &review{conversation: t.conversation, isFirst: true, isLast: true}
	for explanations := 0; ; {
		outcome, err := t.prompt(ctx)
		stop, next := loop.Stopped(ctx, outcome.Answer, cmp.Or(t.halted(), t.blame(err))), ""
		switch {
		case stop.Reason != event.Done:
			return stop
		case len(t.steering) > 0:
			turn, t.steering = t.steering[0], t.steering[1:]
			err = t.recordRequest(ctx, turn)
		case outcome.Refusal != "" && explanations == maxExplanations:
			err = fmt.Errorf("%w: %s", loop.ErrBlocked, outcome.Refusal)
		case outcome.Refusal != "":
			explanations, next = explanations+1, harness.Explanation(outcome.Refusal)
		default:
			review.hasCompleted = true // it has no task_complete to call
			if next = review.objection(ctx, &stop); next == "" && ctx.Err() == nil {
				return stop
			}
		}
		if err = cmp.Or(err, ctx.Err()); err == nil && next != "" {
			err = t.record(&event.Message{Role: event.User, Context: next})
		}
		if err != nil {
			return loop.Stopped(ctx, stop.Answer, err)
		}
	}
}

// begin logs the choice of harness and the request. The other agent's session stays in
// the start only while it has had the very conversation that the log has.
func (t *foreignTurn) begin(ctx context.Context, turn session.Turn) error {
	last := cmp.Or(t.history().Start, &event.Start{})
	t.start = event.Start{Name: t.role.Name, Model: t.chosen.Harness, Chosen: t.chosen}
	if t.options.model.Name != "" { // which names a model of the other agent's
		t.start.Chosen.Model = last.Chosen.Model
	}
	if t.role.Scope != custom.BuiltIn {
		t.start.System = t.guidance.Role(t.role).Text
	}
	if last.Foreign.For == t.identity() {
		t.start.Foreign = last.Foreign
	}
	t.hasRun.Store(true)
	if err := t.logStart(); err != nil {
		return err
	}
	t.tellBoundary()
	if err := t.recordRequest(ctx, turn); err != nil {
		return err
	}
	t.startTitle(turn.Prompt)
	return nil
}

func (t *foreignTurn) identity() string {
	return fmt.Sprint(t.chosen.Harness, " ", t.role.Name, " ", t.sessionID, " ", t.history().Rewinds, " ", t.ws.Dir)
}

func (t *foreignTurn) logStart() error {
	if last := t.history().Start; last != nil && last.Equal(t.start) && last.Foreign == t.start.Foreign {
		return nil
	}
	return t.log(event.Event{Type: event.TypeStart, Start: new(t.start)})
}

// connect gets the other agent running, with a session that has had the earlier messages or will be told of them.
func (t *foreignTurn) connect(ctx context.Context, earlier []*event.Message) error {
	other, own := t.harnesses.other, t.start.Foreign
	if other == nil || !other.IsRunning() {
		entry, launch, err := t.loader.Harness(t.chosen.Harness, t.settings)
		if err == nil {
			other, err = harness.Start(ctx, t.chosen.Harness, entry, launch)
		}
		if err != nil {
			return err
		}
		t.harnesses.other = other
	}
	t.session.Log.Hide(other.Secrets()...)
	if own.ID != "" && own.ID != other.Session() {
		var spent event.Usage
		for _, m := range earlier[min(own.Since, len(earlier)):] {
			spent = spent.Plus(m.Usage)
		}
		if err := other.Reopen(ctx, t.ws.Dir, own.ID, spent); ctx.Err() != nil || err != nil && !other.IsRunning() {
			return cmp.Or(err, ctx.Err())
		} else if own.ID != other.Session() {
			t.notify(fmt.Sprintf("%s gets a transcript, as its own session cannot be reopened: %v", t.chosen.Harness, err))
		}
	}
	if own.ID == "" || own.ID != other.Session() {
		if err := other.Open(ctx, t.ws.Dir); err != nil {
			return err
		}
		t.start.Foreign = event.Foreign{ID: other.Session(), For: t.identity(), Since: len(earlier)}
		t.preamble = prompt.Join([]prompt.Part{{Text: t.start.System}, {Text: harness.Transcript(earlier)}, {Text: t.plan(t.history().Messages[len(earlier):])}})
	}
	return other.Configure(ctx, t.options.model.Name, t.options.model.Effort)
}

// prompt sends the latest message of the log.
func (t *foreignTurn) prompt(ctx context.Context) (harness.Outcome, error) {
	messages := t.history().Messages
	message := *messages[len(messages)-1]
	message.Context, t.preamble = prompt.Join([]prompt.Part{{Text: t.preamble}, {Text: message.Context}}), ""
	return t.harnesses.other.Prompt(ctx, harness.Host{
		Workspace: t.ws, GuardsReads: len(t.currentPolicy().Guarded()) > 0,
		Record: func(m *event.Message) error { // only a session that has answered is known to have the conversation
			return cmp.Or(t.logStart(), t.record(m))
		},
		Live:   func(kind event.Type, text string) { t.session.Log.Live(t.id, kind, text) },
		Notice: t.notify, PlanCommand: t.planCommand, Admit: t.admit, Witness: t.witness,
		WantsPause: func() bool {
			t.steering = append(t.steering, t.session.Steering()...)
			return len(t.steering) > 0 || t.halted() != nil
		},
	}, &message)
}
