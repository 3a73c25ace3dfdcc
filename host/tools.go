package host

import (
	"strings"

	"github.com/spf13/cobra"

	"cinch/host/mcpclient"
	"cinch/host/session"
	"cinch/internal/cli"
)

func toolsCommand() *cobra.Command {
	var o options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the tools that the model can call",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			h.openTools(cmd.Context())
			defer h.pool.Close()
			h.printNotices()
			a, err := h.newMain(session.Turn{})
			if err != nil {
				return err
			}
			a.reportLackingTools()
			if err := printTools(a.wholeSet().All, asJSON); err != nil || len(h.pool.Problems()) == 0 {
				return err
			}
			return cli.Exit{Status: cli.Failed}
		},
	}
	o.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array, with each tool's schema")
	return cmd
}

func printTools(tools []*mcpclient.Tool, asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(append([]*mcpclient.Tool{}, tools...))
	}
	var rows [][]string
	for _, tool := range tools {
		sentence, _, _ := strings.Cut(cli.OneLine(tool.Description, 70), ". ")
		rows = append(rows, []string{tool.Name, tool.Server, strings.TrimSuffix(sentence, ".")})
	}
	return cli.PrintTable(rows)
}
