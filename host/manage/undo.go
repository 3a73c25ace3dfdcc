package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cinch/host/changes"
	"cinch/internal/cli"
	"cinch/internal/event"
)

// An undo is the command line of cinch undo.
type undo struct {
	since                             int
	lastEdit, onlyFiles, onlyDialogue bool
	yes                               bool
}

func undoCommand() *cobra.Command {
	var u undo
	cmd := &cobra.Command{
		Use:   "undo [ID] [-- PATH...]",
		Short: "Take back what a session did",
		Long: `Take back the last request that changed files: those changes, and the conversation
from there on. It shows what it would do first, and leaves alone any file that
has been changed since. Run it again to go further back, or 'cinch redo' to return.

With --edit or paths, the conversation stays. So it does if no file can be restored,
and then the status is 1.`,
		PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := newTarget(cmd, args)
			if err != nil {
				return err
			}
			return u.run(cmd.Context(), t)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&u.since, "since", 0, "take back the request number `N` and all after it; see 'cinch sessions show'")
	flags.BoolVar(&u.lastEdit, "edit", false, "take back only the last call that changed files")
	flags.BoolVar(&u.onlyFiles, "files", false, "keep the conversation")
	flags.BoolVar(&u.onlyDialogue, "conversation", false, "keep the files")
	flags.BoolVarP(&u.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (u undo) run(ctx context.Context, t target) (err error) {
	keepsDialogue := u.onlyFiles || u.lastEdit || len(t.paths) > 0
	if u.onlyDialogue && keepsDialogue || u.lastEdit && u.since != 0 {
		return cli.Usagef("--conversation goes with neither --files, --edit nor paths, and --edit not with --since")
	}
	if t.id == "" && (u.onlyDialogue || u.since != 0) { // the session whose requests 'sessions show' numbers
		if t.id, err = pick(nil, "session", isConversation); err != nil {
			return err
		}
	}
	past, main, err := t.openAtRest(ctx, changes.Undo, "undo")
	if err != nil {
		return err
	}
	scope := changes.Scope{Edit: u.lastEdit, Paths: t.paths, NoFiles: u.onlyDialogue}
	if u.since != 0 || u.onlyDialogue {
		if scope.Since, err = main.RequestNumber(cmp.Or(u.since, len(main.Requests))); err != nil {
			return err
		}
	}
	plan, err := past.Undo(ctx, scope)
	if errors.Is(err, changes.ErrNothing) {
		return fmt.Errorf("in the session %s, %w\n--conversation takes back a request that changed no files", t.id, err)
	} else if err != nil {
		return err
	}
	step := step{target: t, plan: plan, question: "Undo this?", yes: u.yes, needsFiles: true}
	request := cmp.Or(scope.Since, plan.Request)
	if at := slices.IndexFunc(main.Requests, func(r event.Request) bool { return r.Seq == request }); at >= 0 && !keepsDialogue {
		step.rewind = &event.Rewind{Request: request}
		step.rewinding = fmt.Sprintf("The conversation goes back to before request %d: %s", at+1, cli.OneLine(main.Requests[at].Text, 70))
	}
	return step.take(ctx)
}

func redoCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "redo [ID] [-- PATH...]", Short: "Take back the last undo", PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := newTarget(cmd, args)
			if err != nil {
				return err
			}
			past, main, err := t.openAtRest(cmd.Context(), changes.Redo, "redo")
			if err != nil {
				return err
			}
			plan, err := past.Redo(cmd.Context(), t.paths...)
			if err != nil {
				return fmt.Errorf("cannot redo in the session %s: %w", t.id, err)
			}
			step := step{target: t, plan: plan, question: "Redo this?", yes: yes}
			if plan.Note != 0 && len(t.paths) == 0 && main.CanRewind(0) {
				step.rewind, step.rewinding = &event.Rewind{}, "The conversation comes back too."
			}
			return step.take(cmd.Context())
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}
