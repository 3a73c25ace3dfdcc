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
			loaded := h.loaded.Load()
			grave, mild := loaded.problems(h.ws, loaded.AllProblems())
			report("workspace", h.ws.Dir)
			if m, err := h.openModel(h.settings.Model.Name); err != nil {
				report("model", err.Error())
			} else {
				report("model", m.String()+" (not contacted)")
			}
			report("servers", cli.Count(len(h.pool.Tools()), "tool")+" from "+cli.Count(len(h.servers), "configured server"))
			for _, notice := range h.serverNotices() {
				report("config", notice)
			}
			report("customization", fmt.Sprintf("%s, %s, %s, %s, %s", cli.Count(len(loaded.Agents), "agent"), cli.Count(len(loaded.Skills), "skill"),
				cli.Count(len(loaded.Always)+len(loaded.Conditional), "instruction file"), cli.Count(len(loaded.Prompts()), "prompt"), cli.Count(loaded.hooks.Len(), "hook")))
			for _, problem := range grave {
				report("fault", problem)
			}
			for _, problem := range mild {
				report("remark", problem)
			}
			report("read-only commands", sandbox.DescribeReadOnly())
			report("--sandbox", sandbox.DescribeJail())
			if len(h.pool.Problems())+len(grave) > 0 {
				return cli.Exit{Status: cli.Failed}
			}
			return nil
		},
	}
	o.register(cmd.Flags())
	return cmd
}
