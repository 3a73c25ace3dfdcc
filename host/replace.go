package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cinch/host/changes"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
)

// replace takes the files and the conversation back to before the request that a turn replaces.
func (h *host) replace(ctx context.Context, turn session.Turn) (session.Turn, error) {
	a := h.plainAgent()
	requests := a.history().Requests
	at := slices.IndexFunc(requests, func(r event.Request) bool { return r.Seq == turn.Replaces })
	if at < 0 {
		return turn, fmt.Errorf("event %d is no request of this conversation", turn.Replaces)
	}
	turn.AgentName = cmp.Or(turn.AgentName, h.options.agent, requests[at].Chosen.Agent)
	plan, err := h.planToReplace(ctx, turn.Replaces)
	if err != nil {
		return turn, err
	}
	preview := plan.Preview()
	report, err := plan.Apply(ctx, turn.Replaces)
	if err != nil {
		return turn, err
	}
	if _, isShown := h.told.LoadAndDelete(preview); isShown {
		preview = ""
	}
	if plan.Writes() > 0 {
		report += fmt.Sprintf("To get these files back: cinch redo %s", h.sessionID)
	}
	if plan.Writes() > 0 || plan.Fails() {
		a.notify("undoing the request that this one replaces:\n" + strings.TrimSpace(preview+report))
	}
	return turn, a.log(event.Event{Type: event.TypeRewind, Rewind: &event.Rewind{Request: turn.Replaces}})
}

func (h *host) planToReplace(ctx context.Context, request int) (*changes.Plan, error) {
	past, err := changes.Open(ctx, h.changeOptions())
	if err != nil {
		return nil, err
	}
	return past.Undo(ctx, changes.Scope{Since: request, NoApplies: true})
}

// confirmEdit returns the Seq of the request that --edit numbers. Unless the user has said
// yes already, it asks before anything but the edit tools' own changes is undone.
func (h *host) confirmEdit(ctx context.Context, number int, yes bool) (request int, err error) {
	state, _, err := history.Replay(h.sessionID, nil)
	if err != nil {
		return 0, err
	}
	if request, err = state.Agents[event.MainAgent].RequestNumber(number); err != nil {
		return 0, cli.Usagef("--edit: %w", err)
	}
	plan, err := h.planToReplace(ctx, request)
	if err != nil || yes || plan.IsExact() {
		return request, err
	}
	h.told.Store(plan.Preview(), true)
	if !cli.Confirm(ctx, plan.Preview()+"Undo this, and send the new request?") {
		return 0, errors.New("nothing was changed; answer y, or pass --yes")
	}
	return request, nil
}
