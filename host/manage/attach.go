package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cinch/host/progress"
	"cinch/internal/cli"
	"cinch/internal/client"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

func attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach [ID]",
		Short: "Follow a session to its end, and answer what it asks",
		Long: `Show what a session has done, follow it to its end, and answer what it asks.
Ctrl-C leaves it running. The exit status is that of 'cinch run'.`,
		Args: cobra.MaximumNArgs(1), PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := pick(args, "running session", history.Summary.IsRunning)
			if err != nil && len(args) == 0 {
				id, err = pick(nil, "session", isConversation)
			}
			if err != nil {
				return err
			}
			return (&attachment{id: id}).follow(cmd.Context())
		},
	}
}

// An attachment shows one session in a terminal, line by line.
type attachment struct {
	id    string
	state event.State
	at    history.Position
}

func (a *attachment) workspace() workspace.Workspace {
	return workspace.Workspace{Dir: a.state.Workspace, Origin: a.state.Origin}
}

func (a *attachment) show(e event.Event) bool {
	a.state.Apply(e)
	if m := e.Message; e.Type == event.TypeMessage && e.Agent == event.MainAgent && m.Role == event.User && m.Text != "" {
		fmt.Fprintln(os.Stderr, cli.Printable("> "+cli.OneLine(m.Text, 200)))
	} else if e.Type == event.TypeStop && e.Agent == event.MainAgent && e.Stop.Answer != "" {
		_ = cli.Println(strings.TrimRight(e.Stop.Answer, "\n"))
	}
	progress.PrintLine(os.Stderr, a.workspace(), e, &a.state)
	return true
}

// catchUp reads the log itself, which is whole however the session ends.
func (a *attachment) catchUp() (err error) {
	a.at, err = history.Read(history.Path(a.id), a.at, a.show)
	return err
}

func (a *attachment) follow(ctx context.Context) error {
	if err := a.catchUp(); err != nil {
		return err
	}
	if running, ok := connect(a.id); ok {
		if err := a.followLive(ctx, running); err != nil {
			return err
		}
	}
	if err := cmp.Or(ctx.Err(), a.catchUp()); err != nil {
		return err
	}
	main := cmp.Or(a.state.Agents[event.MainAgent], &event.Agent{})
	if main.IsWorking {
		return fmt.Errorf("the session was cut short; go on with it by: cinch run --resume %s PROMPT", a.id)
	}
	return progress.Conclude(a.id, a.workspace(), *cmp.Or(main.Stop, &event.Stop{Reason: event.Done}))
}

func (a *attachment) followLive(ctx context.Context, running client.Session) error {
	if err := a.settle(ctx, running); err != nil {
		return err
	}
	for e, err := range running.Stream(ctx, event.Command{Action: event.Follow, After: a.at.Seq}) {
		if err == nil && e.Seq > a.at.Seq {
			if err := a.settle(ctx, running); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle shows what is new, and asks each open question in turn.
func (a *attachment) settle(ctx context.Context, running client.Session) error {
	for {
		if err := a.catchUp(); err != nil || len(a.state.Open) == 0 {
			return err
		}
		open := a.state.Open[slices.Min(slices.Collect(maps.Keys(a.state.Open)))]
		answer, err := a.answer(ctx, open)
		if err != nil {
			return cli.Exit{Status: cli.Blocked, Err: errors.New("no answer came, and the session still waits for one")}
		}
		answer.To = open.Seq
		if err := running.Send(ctx, event.Command{Action: event.Respond, Answer: &answer}); err != nil {
			cli.Notice("your answer was not taken: " + err.Error())
			delete(a.state.Open, open.Seq)
		}
	}
}
