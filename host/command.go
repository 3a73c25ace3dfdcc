package host

import (
	"fmt"

	"github.com/spf13/cobra"

	"cinch/host/manage"
)

// Command returns the root of the command line.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "cinch",
		Short: "A coding agent made of MCP servers",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				cmd.SuggestionsMinimumDistance = 2
				if alike := cmd.SuggestionsFor(args[0]); len(alike) > 0 {
					return fmt.Errorf("there is no command %q; did you mean %s?", args[0], alike[0])
				}
				return fmt.Errorf("there is no command %q; to give the agent a task, use: %s run PROMPT", args[0], cmd.Name())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		Example: `  export CINCH_MODEL=MODEL OPENAI_API_KEY=KEY
  cinch run --allow 'exec:go test' "fix the failing test"`,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	cobra.EnableCommandSorting = false
	group("Working:", runCommand(), siblingCommand("cloud", "Hand a task to GitHub Actions, and take the result"), serveCommand())
	group("Sessions and their changes:", manage.Commands()...)
	group("Setting up:", doctorCommand(), trustCommand(), mcpCommand(), policyCommand())
	group("What the agent has:", append(libraryCommands(), toolsCommand(), callCommand(), contextCommand(),
		siblingCommand("memory", "List, show, edit and delete what agents have noted", "list"))...)
	return root
}
