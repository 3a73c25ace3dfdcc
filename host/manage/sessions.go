package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"cinch/host/changes"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

func sessionsCommand() *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List this workspace's sessions, the latest first",
		Long: `List this workspace's sessions, the latest first. Wherever a command takes an ID,
its start or its last few letters will do. To go on with one: cinch run --resume ID`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			ws, err := workspace.At(".")
			if err != nil {
				return err
			}
			var summaries []history.Summary
			if all {
				summaries = history.List()
			} else {
				summaries = slices.DeleteFunc(history.Near(ws.Dir), func(s history.Summary) bool { return !isConversation(s) && !s.IsRunning() && s.Usage == event.Usage{} })
			}
			if asJSON {
				return json.NewEncoder(os.Stdout).Encode(summaries) // indenting thousands would take as long as finding them
			}
			return printSessions(summaries, all)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list those of every workspace, and those of 'cinch call'")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	cmd.AddCommand(showCommand(), exportCommand(), renameCommand(), forkCommand(), deleteCommand(), attachCommand(), sendCommand(), stopCommand())
	return cmd
}

func printSessions(summaries []history.Summary, withPlace bool) error {
	if len(summaries) == 0 {
		cli.Notice("there are no sessions here")
		return nil
	}
	rows := [][]string{{"ID", "STATUS", "UPDATED", "COST", "TITLE"}}
	for _, s := range summaries {
		title := s.Title
		if s.Origin != "" && strings.Contains(s.Workspace, s.ID) && workspace.IsFolder(s.Workspace) {
			title += " [worktree]"
		}
		if withPlace {
			title += " (" + workspace.Spell(s.Home()) + ")"
		}
		rows = append(rows, []string{s.ID, s.Status, s.Updated.Local().Format("2006-01-02 15:04"), cost(s.Usage), strings.TrimSpace(title)})
	}
	err := cli.PrintTable(rows)
	for _, s := range summaries {
		if s.Status == history.Waiting {
			cli.Notice("waiting for your answer: cinch attach " + s.ID)
		}
	}
	return err
}

func cost(u event.Usage) string {
	if u.Dollars > 0 {
		return fmt.Sprintf("$%.4f", u.Dollars)
	}
	return cli.Count(u.Input+u.Output, "token")
}

func showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show [ID]", Short: "List a session's requests, by the numbers that other commands take", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			id, err := pick(args, "session", isConversation)
			if err != nil {
				return err
			}
			times := map[int]time.Time{}
			state, _, err := history.Replay(id, func(e event.Event, _ *event.State) { times[e.Seq] = e.Time })
			if err != nil {
				return err
			}
			var rows [][]string
			for i, request := range state.Agents[event.MainAgent].Requests {
				rows = append(rows, []string{fmt.Sprint(i + 1), times[request.Seq].Local().Format("2006-01-02 15:04"), request.Chosen.Agent, cli.OneLine(request.Text, 100)})
			}
			return cmp.Or(cli.Println(fmt.Sprintf("%s in %s, %s", cmp.Or(state.Title, "Session "+id), state.Workspace, cost(state.Usage))), cli.PrintTable(rows))
		},
	}
}

func renameCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rename ID TITLE", Short: "Give a session a title", Args: cobra.MinimumNArgs(2), PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			title := cli.OneLine(strings.Join(args[1:], " "), history.MaxTitleBytes)
			id, err := history.Find(args[0])
			if err != nil {
				return err
			} else if title == "" {
				return cli.Usagef("the title is empty")
			}
			return amend(cmd.Context(), id, event.Event{Type: event.TypeTitle, Message: &event.Message{Text: title}})
		},
	}
}

func forkCommand() *cobra.Command {
	var before int
	cmd := &cobra.Command{
		Use: "fork [ID]", Short: "Copy a conversation into a new session, and print its id", Args: cobra.MaximumNArgs(1),
		Long: "Copy a conversation and its notes into a new session, and print its id. The files\nstay as they are, and the checkpoints with the original. A worktree is copied\nwhen the fork is resumed.",
		RunE: func(_ *cobra.Command, args []string) error {
			id, err := pick(args, "session", isConversation)
			if err != nil {
				return err
			}
			state, _, err := history.Replay(id, nil)
			if err == nil && before != 0 {
				before, err = state.Agents[event.MainAgent].RequestNumber(before)
			}
			if err != nil {
				return err
			}
			fork, err := session.Fork(id, before)
			if err != nil {
				return err
			}
			if workspace.IsFolder(xdg.SessionNotes(id)) {
				err = os.CopyFS(xdg.SessionNotes(fork), os.DirFS(xdg.SessionNotes(id)))
			}
			return cmp.Or(cli.Println(fork), err)
		},
	}
	cmd.Flags().IntVar(&before, "before", 0, "copy only what precedes the request number `N`")
	return cmd
}

func deleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "delete ID...", Short: "Delete sessions, with their notes and checkpoints", Args: cobra.MinimumNArgs(1), PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) (failures error) {
			if !yes && cli.IsAttended() && !cli.Confirm(cmd.Context(), "Delete "+cli.Count(len(args), "session")+" for good?") {
				return errors.New("nothing was deleted")
			}
			for _, part := range args {
				id, err := history.Find(part)
				if err == nil {
					err = session.Delete(id, func() error { return forget(cmd.Context(), id) })
				}
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
					failures = errors.Join(failures, fmt.Errorf("%s is not deleted: %w", part, err))
				}
			}
			return failures
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask in a terminal")
	return cmd
}

func forget(ctx context.Context, id string) error {
	if err := changes.Forget(ctx, id); err != nil {
		return err
	}
	return os.RemoveAll(xdg.SessionNotes(id))
}
