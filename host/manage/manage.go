// Package manage holds the commands that act on sessions from outside: they need no model,
// no servers and no policy.
package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cinch/host/session"
	"cinch/internal/client"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

// Commands returns those for the root of the command line.
func Commands() []*cobra.Command {
	return []*cobra.Command{sessionsCommand(), attachCommand(), sendCommand(), stopCommand(), undoCommand(), redoCommand(), diffCommand(), applyCommand(), discardCommand()}
}

// pick returns the session that the arguments name, or else the workspace's latest of a kind.
func pick(args []string, kind string, is func(history.Summary) bool) (string, error) {
	if len(args) > 0 {
		return history.Find(args[0])
	}
	ws, err := workspace.At(".")
	if err != nil {
		return "", err
	}
	summaries := history.Near(ws.Dir)
	if at := slices.IndexFunc(summaries, is); at >= 0 {
		return summaries[at].ID, nil
	}
	return "", fmt.Errorf("this workspace has no %s", kind)
}

func isConversation(s history.Summary) bool { return s.Model != "" }

// forUsersOnly keeps an agent's command from acting in the user's name, as by approving its own calls.
func forUsersOnly(*cobra.Command, []string) error {
	if proc.Nesting() > 0 {
		return errors.New("an agent's command cannot do this; run it in your own terminal")
	}
	return nil
}

func connect(id string) (_ client.Session, isRunning bool) {
	endpoint, isRunning := history.Running(id)
	return client.Session{Socket: endpoint.Socket, Token: endpoint.Token}, isRunning
}

// amend has a title or a rewind logged by the session's host, or by this process if it has none.
func amend(ctx context.Context, id string, e event.Event) error {
	if running, ok := connect(id); ok {
		return running.Send(ctx, event.Command{Action: event.Amend, Event: &e})
	}
	ended, err := session.New(ctx, session.Options{ID: id, Resumes: true})
	if err != nil {
		return err
	}
	return cmp.Or(ended.Amend(e), ended.Close(func() {}))
}
