package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cinch/host/changes"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

// A target is what [ID] [-- PATH...] names, and where the user is.
type target struct {
	id       string
	paths    []string
	ws       workspace.Workspace
	settings config.Settings
}

func newTarget(cmd *cobra.Command, args []string) (t target, err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, t.paths = args[:dash], args[dash:]
	}
	if len(args) > 1 {
		return t, cli.Usagef("give one session at most, and put -- before paths")
	} else if len(args) == 1 {
		if t.id, err = history.Find(args[0]); err != nil {
			return t, fmt.Errorf("%w; for a path, put -- before it", err)
		}
	}
	if t.ws, err = workspace.At("."); err != nil {
		return t, err
	}
	loader, err := config.NewLoader(t.ws, false)
	if err == nil {
		t.settings, err = loader.Settings(config.Model{})
	}
	return t, err
}

// open falls back on the session with the newest change for an action.
func (t *target) open(ctx context.Context, action changes.Action, verb string) (*changes.History, error) {
	options := changes.Options{Workspace: t.ws, MaxBytes: t.settings.Limits.CheckpointBytes(), Notice: cli.Notice}
	if t.id == "" {
		var ok bool
		if t.id, ok = changes.Latest(ctx, options, action, t.paths...); !ok && len(t.paths) > 0 {
			return nil, fmt.Errorf("no session of this workspace has anything to %s in those paths", verb)
		} else if !ok {
			return nil, fmt.Errorf("no session of this workspace has anything to %s", verb)
		}
	}
	options.Session = t.id
	return changes.Open(ctx, options)
}

// openAtRest also returns the main agent, and refuses while that may be writing.
func (t *target) openAtRest(ctx context.Context, action changes.Action, verb string) (*changes.History, event.Agent, error) {
	past, err := t.open(ctx, action, verb)
	if err != nil {
		return nil, event.Agent{}, err
	}
	state, _, err := history.Replay(t.id, nil)
	if err != nil { // the files can be had back all the same
		cli.Notice(err.Error())
		return past, event.Agent{}, nil
	}
	if _, isRunning := history.Running(t.id); isRunning && state.IsWorking() {
		return nil, event.Agent{}, fmt.Errorf("the session %s is still working; wait for it, or end it with: cinch stop %[1]s", t.id)
	}
	return past, *state.Agents[event.MainAgent], nil
}

// A step is a plan for the files, and perhaps a move of the conversation, that the user has yet to confirm.
type step struct {
	target
	plan                *changes.Plan
	rewind              *event.Rewind
	rewinding, question string
	yes                 bool
	// needsFiles keeps the conversation, and fails, if the plan does.
	needsFiles bool
}

func (s step) take(ctx context.Context) error {
	if s.fails() {
		s.rewinding = ""
	}
	if err := cli.Println(strings.TrimSpace("Session " + s.id + "\n" + strings.TrimSpace(s.plan.Preview()+"\n"+s.rewinding))); err != nil {
		return err
	}
	if !s.yes && !cli.Confirm(ctx, s.question) {
		return errors.New("nothing was changed; answer y, or pass --yes")
	}
	report, err := s.plan.Apply(ctx, cmp.Or(s.rewind, &event.Rewind{}).Request)
	if err == nil && s.fails() {
		err = errors.New("no file was restored, and the conversation stays as it is")
	} else if err == nil && s.rewind != nil {
		err = amend(ctx, s.id, event.Event{Type: event.TypeRewind, Rewind: s.rewind})
	}
	if report != "" {
		err = cmp.Or(err, cli.Println(strings.TrimSpace(report)))
	}
	return err
}

func (s step) fails() bool { return s.needsFiles && s.plan.Fails() }
