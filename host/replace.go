package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cinch/host/changes"
	"cinch/host/session"
	"cinch/internal/event"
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
	past, err := changes.Open(ctx, h.changeOptions())
	if err != nil {
		return turn, err
	}
	plan, err := past.Undo(ctx, changes.Scope{Since: turn.Replaces})
	if err != nil {
		return turn, err
	}
	preview := plan.Preview()
	if _, err := plan.Apply(ctx, turn.Replaces); err != nil {
		return turn, err
	} else if plan.Writes()+plan.Left() > 0 {
		a.notify("undoing the request that this one replaces:\n" + strings.TrimSpace(preview))
	}
	return turn, a.log(event.Event{Type: event.TypeRewind, Rewind: &event.Rewind{Request: turn.Replaces}})
}
