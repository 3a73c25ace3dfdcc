package manage

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cinch/host/changes"
	"cinch/internal/cli"
	"cinch/internal/history"
	"cinch/internal/policy"
	"cinch/internal/proc"
)

func diffCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "diff [ID] [-- PATH...]", Short: "Show all of a session's changes",
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := newTarget(cmd, args)
			if err != nil {
				return err
			}
			past, err := t.open(cmd.Context(), changes.Diff, "show")
			if err != nil {
				return err
			}
			var guard *policy.Guard
			if proc.Nesting() > 0 { // a model is reading
				guard = new(policy.NewGuard(t.ws, t.settings.Policy.Guarded()))
			}
			files, err := past.Files(cmd.Context(), guard, t.paths...)
			switch {
			case err != nil:
			case asJSON:
				err = cli.PrintJSON(append([]changes.File{}, files...))
			case term.IsTerminal(int(os.Stdout.Fd())):
				_, err = fmt.Print(cli.Printable(changes.Patch(files)))
			default: // git apply needs the very bytes
				_, err = fmt.Print(changes.Patch(files))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of the files")
	return cmd
}

func applyCommand() *cobra.Command {
	var options changes.ApplyOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "apply [ID] [-- PATH...]",
		Short: "Merge a session's worktree into your files",
		Long: `Merge a session's worktree into your files, uncommitted work included. It commits
nothing, and 'cinch undo' takes it back. A file with a conflict is left alone on
both sides, and the status is 1. Once all is applied, the worktree is removed.`,
		PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := newTarget(cmd, args)
			if err != nil {
				return err
			}
			past, _, err := t.openAtRest(cmd.Context(), changes.Apply, "apply")
			if err != nil {
				return err
			}
			options.Paths = t.paths
			_, options.IsRunning = history.Running(t.id)
			plan, err := past.Apply(cmd.Context(), options)
			if err != nil {
				return fmt.Errorf("cannot apply the session %s: %w", t.id, err)
			}
			if err := (step{target: t, plan: plan, question: "Apply this?", yes: yes}).take(cmd.Context()); err != nil || plan.Left() == 0 {
				return err
			}
			return cli.Exit{Status: cli.Failed}
		},
	}
	cmd.Flags().BoolVar(&options.Resolved, "resolved", false, "you have merged the conflicts in the files that you name")
	cmd.Flags().BoolVar(&options.Keep, "keep", false, "keep the worktree")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func discardCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "discard [ID]", Short: "Remove a session's worktree and branch, without applying them", Args: cobra.MaximumNArgs(1), PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := newTarget(cmd, args)
			if err != nil {
				return err
			} else if len(t.paths) > 0 {
				return cli.Usagef("discard takes no paths; to drop a part of the work, undo it")
			}
			past, err := t.open(cmd.Context(), changes.Apply, "discard")
			if err != nil {
				return err
			} else if _, isRunning := history.Running(t.id); isRunning {
				return fmt.Errorf("the session %s is still running; end it with: cinch stop %[1]s", t.id)
			}
			plan, err := past.Discard(cmd.Context())
			if err != nil {
				return fmt.Errorf("cannot discard the session %s: %w", t.id, err)
			}
			return step{target: t, plan: plan, question: "Discard this?", yes: yes}.take(cmd.Context())
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}
