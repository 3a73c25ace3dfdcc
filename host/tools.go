package host

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"cinch/host/mcpclient"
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
			if err := printTools(h.mainAgent().wholeRouter().Tools, asJSON); err != nil || len(h.pool.Problems()) == 0 {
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
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(append([]*mcpclient.Tool{}, tools...))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, tool := range tools {
		sentence, _, _ := strings.Cut(cli.OneLine(tool.Description, 70), ". ")
		fmt.Fprintln(table, cli.Printable(tool.Name+"\t"+tool.Server+"\t"+strings.TrimSuffix(sentence, ".")))
	}
	return table.Flush()
}
