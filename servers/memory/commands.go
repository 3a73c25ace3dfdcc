package memory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

// commands are for people. They ask for no approval, so an agent may run none of them.
func commands() []*cobra.Command {
	var asJSON, yes bool
	list := command("list [FOLDER]", "List your notes and this project's", cobra.MaximumNArgs(1),
		func(_ context.Context, s store, p place) error { return s.printList(p, asJSON) })
	list.Flags().BoolVar(&asJSON, "json", false, "print an array of objects, which also name each note's file")
	remove := command("delete PATH", "Delete a note, or the notes in a folder", cobra.ExactArgs(1),
		func(ctx context.Context, s store, p place) error { return s.deleteByHand(ctx, p, yes) })
	remove.Flags().BoolVar(&yes, "yes", false, "confirm the deletion of a folder or a whole scope")
	return []*cobra.Command{
		list, remove,
		command("show NOTE", "Print a note", cobra.ExactArgs(1), show),
		command("edit NOTE", "Change or write a note in $VISUAL or $EDITOR", cobra.ExactArgs(1), editByHand),
	}
}

func command(use, short string, accepts cobra.PositionalArgs, run func(context.Context, store, place) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: accepts,
		Long: short + "\n\nA path such as /memories/repo/build.md may be shortened to repo/build.md.\nThe project is that of the current folder.",
	}
	session := cmd.Flags().String("session", "", "let /memories/session/ be the notes of the session `ID`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if proc.Nesting() > 0 {
			return errors.New("an agent's command cannot manage notes; use the memory tool, or run this in your own terminal")
		}
		ws, err := workspace.At(".")
		if err != nil {
			return err
		}
		s, err := newStore(ws.Dir, *session)
		if err != nil {
			return cli.Usagef("--session: %w", err)
		}
		name := append(args, top)[0]
		if name != "" && !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, top[1:]+"/") {
			name = top + "/" + name
		}
		p, err := s.locate(name)
		if err != nil {
			return cli.Usagef("%w", err)
		}
		return run(cmd.Context(), s, p)
	}
	return cmd
}

func (s store) printList(p place, asJSON bool) error {
	entries, err := s.listAll(p)
	if err != nil {
		return err
	}
	if asJSON {
		list := make([]map[string]any, len(entries))
		for i, e := range entries {
			list[i] = map[string]any{
				"name": e.String(), "scope": e.reach, "file": e.path().Real, "bytes": e.info.Size(), "modified": e.info.ModTime().Format(time.RFC3339),
			}
		}
		return json.NewEncoder(os.Stdout).Encode(list)
	}
	if len(entries) == 0 {
		fmt.Fprintf(os.Stderr, "No notes in %s/.\n", p)
	}
	for _, e := range entries {
		fmt.Println(e.describe())
	}
	return nil
}

func show(_ context.Context, _ store, p place) error {
	n, err := load(p)
	fmt.Print(cli.Printable(terminated(n.text)))
	return cannot("show", p, err)
}

func (s store) deleteByHand(ctx context.Context, p place, confirmed bool) error {
	w, err := s.remove(p)
	if err != nil {
		return err
	}
	if p.isFolder() && !confirmed {
		for _, c := range w.changes {
			fmt.Println(c.note.place)
		}
		return cli.Usagef("%s/ is a folder; pass --yes to delete the %s above", p, cli.Count(len(w.changes), "note"))
	}
	if err := s.commit(ctx, w); err != nil {
		return err
	}
	fmt.Println(w.report)
	return nil
}
