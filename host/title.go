package host

import (
	"strings"

	"cinch/host/loop"
	"cinch/host/prompt"
	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
)

// startTitle has the fast model name a new session, beside the turn. Without one, or if it
// fails, the start of the request does for a title.
func (a agent) startTitle(request string) {
	const maxRequestBytes = 2000
	if a.isChild() || a.settings.Model.Fast == "" || len(a.history().Requests) != 1 || a.session.Log.Title() != "" {
		return
	}
	m, err := a.openModel(a.settings.Model.Fast)
	if err != nil {
		return
	}
	asking := event.Agent{
		Start:    &event.Start{System: prompt.Render("title", nil)},
		Messages: []*event.Message{{Role: event.User, Text: window.Section("request", cli.Prefix(request, maxRequestBytes))}},
	}
	a.aside.Go(func() {
		tokens := window.Tokens(window.MessageBytes(asking.Messages...))
		reply, err := a.budget.Spend(loop.Limits{Tokens: tokens, Dollars: m.InputDollars(tokens)}, func() (*event.Message, error) {
			return m.NewChat(nil, nil).Ask(a.asideLife, asking)
		})
		if err != nil || a.session.Log.Title() != "" {
			return
		}
		line, _, _ := strings.Cut(strings.TrimSpace(reply.Text), "\n")
		title := cli.OneLine(strings.Trim(line, "\"'`*#. "), history.MaxTitleBytes)
		_ = a.log(event.Event{Type: event.TypeTitle, Message: &event.Message{Role: event.Assistant, Text: title, Model: reply.Model, Usage: reply.Usage}})
	})
}
