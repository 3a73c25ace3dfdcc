package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cinch/host/router"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

// commandTool is the tool whose plan `policy check` judges.
const commandTool = "run_in_terminal"

func policyCommand() *cobra.Command {
	var o options
	check := &cobra.Command{
		Use:     "check COMMAND",
		Short:   "Say whether a shell command would run, ask or be denied, and why",
		Example: `  cinch policy check 'git log --oneline | head'`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			return h.check(cmd.Context(), strings.Join(args, " "))
		},
	}
	o.register(check.Flags())
	parent := &cobra.Command{
		Use: "policy", Short: "Explain the permission policy", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(check)
	return parent
}

// check has the command planned, and lets no plan through.
func (h *host) check(ctx context.Context, command string) error {
	h.openTools(ctx)
	defer h.pool.Close()
	h.printNotices()
	arguments, err := json.Marshal(map[string]string{"command": command})
	if err != nil {
		return err
	}
	var verdict policy.Verdict
	a, err := h.newMain(session.Turn{})
	if err != nil {
		return err
	}
	routes := a.wholeRouter()
	routes.Progress, routes.Before, routes.Finish = nil, nil, nil
	routes.Gates = []router.Gate{func(_ context.Context, plan *router.Plan) error {
		verdict = a.verdict(plan)
		return router.Refusal("only checking")
	}}
	result := routes.Call(ctx, event.Call{Name: commandTool, Arguments: string(arguments)})
	if grounds, ok := effect.FromMeta[string](result.Meta, effect.DeniedKey); ok {
		verdict = policy.Verdict{Decision: policy.Deny, Reason: grounds, Source: "the server's own flags"}
	} else if !result.Refused {
		return errors.New(result.Text)
	}
	fmt.Printf("%s\n%s\n", verdict.Decision, cli.Printable(verdict.Grounds()))
	if verdict.Decision == policy.Ask {
		fmt.Println(cli.Printable(verdict.Remedy()))
	}
	return nil
}
