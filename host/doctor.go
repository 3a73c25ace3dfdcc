package host

import (
	"fmt"

	"github.com/spf13/cobra"

	"cinch/host/mcpclient"
	"cinch/internal/cli"
	"cinch/internal/sandbox"
)

func doctorCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the config, and report what this machine enforces",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			h.pool = mcpclient.Open(cmd.Context(), h.servers, mcpclient.Options{Workspace: h.ws}) // only starting a server shows that it works
			defer h.pool.Close()
			report := func(topic, text string) { fmt.Printf("%-19s %s\n", topic+":", cli.Printable(text)) }
			report("workspace", h.ws.Dir)
			if m, err := h.openModel(h.settings.Model.Name); err != nil {
				report("model", err.Error())
			} else {
				report("model", m.String()+" (not contacted)")
			}
			report("servers", cli.Count(len(h.pool.Tools()), "tool")+" from "+cli.Count(len(h.servers), "configured server"))
			for _, notice := range h.notices() {
				report("config", notice)
			}
			report("read-only commands", sandbox.DescribeReadOnly())
			report("--sandbox", sandbox.DescribeJail())
			if len(h.pool.Problems()) > 0 {
				return cli.Exit{Status: cli.Failed}
			}
			return nil
		},
	}
	o.register(cmd.Flags())
	return cmd
}
