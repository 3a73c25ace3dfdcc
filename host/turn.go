package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/session"
	"cinch/internal/event"
)

// runTurn serves the main agent and its children alike.
func (h *host) runTurn(ctx context.Context, turn session.Turn) event.Stop {
	if h.active.Add(1) == 1 { // the limits are for a turn with all its children
		h.budget.Reset()
		h.delegated.Store(0)
		h.halt.Store(nil)
	}
	defer h.active.Add(-1)
	var err error
	if turn.Replaces != 0 {
		turn, err = h.replace(ctx, turn)
	} else if turn.HandsOff {
		turn, err = h.handOff(turn, h.session.Log.Agent(turn.Agent).Handoffs)
	}
	if err != nil {
		return loop.Stopped(ctx, "", err)
	}
	if turn.Agent == event.MainAgent && h.choose(turn).Harness != "" {
		return h.runHarness(ctx, turn)
	}
	for visited := []string(nil); ; {
		stop, next := h.runAgent(ctx, turn, visited)
		if next == nil {
			return stop
		}
		h.plainAgent().notify("autopilot hands off to " + next.Agent)
		turn, _ = h.handOff(session.Turn{Agent: turn.Agent}, []event.Handoff{*next})
		visited = append(visited, next.Agent)
	}
}

// runAgent also returns the handoff that autopilot takes, if there is one. visited are
// the agents to which it has handed off in this turn.
func (h *host) runAgent(ctx context.Context, turn session.Turn, visited []string) (stop event.Stop, next *event.Handoff) {
	c, err := h.conversationFor(ctx, turn)
	if err == nil {
		err = c.updateStart()
	}
	if err != nil {
		return loop.Stopped(ctx, "", err), nil
	}
	if !c.isChild() {
		h.hasRun.Store(true)
	}
	h.working.Store(c.id, c.agent)
	defer h.working.Delete(c.id)
	if c.compactsOnRequest = turn.Compacts; turn.Compacts {
		return loop.Stopped(ctx, "", c.untilItFits(func() error { return c.window.Compact(ctx, turn.Prompt) })), nil
	}
	if err := c.recordRequest(ctx, turn); err != nil {
		return loop.Stopped(ctx, "", err), nil
	}
	c.startTitle(turn.Prompt)
	planBefore, next := c.readPlan(), c.automaticHandoff(visited)
	review := &review{conversation: c, isFirst: visited == nil, isLast: next == nil && !c.isChild()}
	stop = loop.Loop{Ask: c.ask, Route: c.route, Record: c.record, Ended: review.ended, Review: review.objection}.Run(ctx)
	if stop.Reason == event.Failed {
		c.fire(ctx, hooks.Event{Kind: hooks.ErrorOccurred, Text: stop.Error})
	}
	if stop.Reason != event.Done || c.isChild() {
		return stop, nil
	}
	if stop.Handoffs = c.role.Handoffs; c.role.Plans {
		stop.Plan = c.keepPlan(planBefore, stop.Answer)
	}
	return stop, next
}

func (h *host) conversationFor(ctx context.Context, turn session.Turn) (*conversation, error) {
	newAgent := h.newChild
	if turn.Agent == event.MainAgent {
		newAgent = h.newMain
	}
	a, err := newAgent(turn)
	if err != nil {
		return nil, err
	}
	return a.openConversation(ctx, event.Start{Parent: turn.Parent, Description: turn.Description})
}

// automaticHandoff leads from a read-only agent that the user chose to no other, unless that is a planner.
func (a agent) automaticHandoff(visited []string) *event.Handoff {
	if chosen := a.customs.Agent(a.chosen.Agent); !a.isOnAutopilot() || visited == nil && chosen.ReadOnly && !chosen.Plans {
		return nil
	}
	at := slices.IndexFunc(a.role.Handoffs, func(h event.Handoff) bool { return h.Send })
	if a.role.Plans && len(a.role.Handoffs) > 0 {
		at = max(at, 0)
	}
	if at < 0 || slices.Contains(visited, a.role.Handoffs[at].Agent) {
		return nil
	}
	return &a.role.Handoffs[at]
}

// handOff turns the choice of a handoff into a request. The user's own words follow its prompt.
func (h *host) handOff(turn session.Turn, offered []event.Handoff) (session.Turn, error) {
	if turn.Label == "" && slices.ContainsFunc(offered, func(h event.Handoff) bool { return strings.EqualFold(h.Label, turn.Prompt) }) {
		turn.Label, turn.Prompt = turn.Prompt, ""
	}
	var labels []string
	for _, handoff := range offered {
		if labels = append(labels, handoff.Label); turn.Label != "" && !strings.EqualFold(turn.Label, handoff.Label) {
			continue
		}
		turn.Prompt, turn.AgentName = strings.TrimSpace(cmp.Or(handoff.Prompt, handoff.Label)+"\n\n"+turn.Prompt), handoff.Agent
		if a := h.plainAgent(); turn.Model == "" && handoff.Model != "" {
			a.chosen = h.choose(turn)
			turn.Model = a.modelFor("the handoff "+handoff.Label, []string{handoff.Model}, a.chosen.Model)
		}
		return turn, nil
	}
	if labels == nil {
		return turn, errors.New("the last turn offered no handoff; to change the agent, use --agent")
	}
	return turn, fmt.Errorf("there is no handoff %q; there are: %s", turn.Label, strings.Join(labels, ", "))
}
