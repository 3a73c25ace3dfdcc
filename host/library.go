package host

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cinch/host/custom"
	"cinch/internal/cli"
)

func libraryCommands() []*cobra.Command {
	return []*cobra.Command{
		libraryCommand("agents", "List the agents", func(l *custom.Library) []*custom.Agent { return l.Agents },
			(*custom.Library).Agent, func(a *custom.Agent) custom.File { return a.File }),
		libraryCommand("prompts", "List what can be run as /NAME", (*custom.Library).Prompts,
			(*custom.Library).Prompt, func(p *custom.Prompt) custom.File { return p.File }),
		libraryCommand("skills", "List the skills", func(l *custom.Library) []*custom.Skill { return l.Skills },
			findSkill, func(s *custom.Skill) custom.File { return s.File }),
	}
}

func findSkill(l *custom.Library, name string) *custom.Skill {
	if at := slices.IndexFunc(l.Skills, func(s *custom.Skill) bool { return strings.EqualFold(s.Name, name) }); at >= 0 {
		return l.Skills[at]
	}
	return nil
}

// libraryCommand lists the files of one kind, and shows any of them.
func libraryCommand[T any](name, summary string, all func(*custom.Library) []*T, find func(*custom.Library, string) *T, fileOf func(*T) custom.File) *cobra.Command {
	var o options
	var asJSON bool
	list := &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			loaded := h.loaded.Load()
			for _, problem := range loaded.briefProblems(h.ws) {
				cli.Notice(problem)
			}
			if asJSON {
				return cli.PrintJSON(append([]*T{}, all(loaded.Library)...))
			}
			var rows [][]string
			for _, item := range all(loaded.Library) {
				file := fileOf(item)
				rows = append(rows, []string{cli.OneLine(file.Name, 50), string(file.Scope), cli.OneLine(file.Description, 80)})
			}
			if rows == nil {
				cli.Notice("there are no " + name + " here")
			}
			return cli.PrintTable(rows)
		},
	}
	o.register(list.PersistentFlags())
	list.PersistentFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true }) // they are taken, but seldom matter here
	list.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	list.AddCommand(&cobra.Command{
		Use: "show NAME", Short: "Print one's file, to read or to copy", Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			item := find(h.loaded.Load().Library, strings.Join(args, " "))
			if item == nil {
				return cli.Usagef("there is no %q among the %s", strings.Join(args, " "), name)
			}
			source, err := fileOf(item).Source()
			_, printErr := fmt.Fprint(os.Stdout, cli.Printable(source))
			return cmp.Or(err, printErr)
		},
	})
	return list
}
