package host

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"cinch/host/progress"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
)

func callCommand() *cobra.Command {
	var o options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Call one tool as the model would",
		Long: `Call one tool through the router and the policy, and print what the model would
see. JSON is the object of arguments; - reads it from stdin.

Exit status: 0 done, 1 the tool failed, 2 wrong usage, 3 refused by policy.`,
		Example: `  cinch call grep_search '{"query": "func main"}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			call := event.Call{ID: "call", Name: args[0]}
			if call.Arguments, err = textOrStdin(cmd.Context(), args[1:]); err != nil {
				return err
			}
			h, err := load(&o)
			if err != nil {
				return err
			}
			return h.withSession(cmd.Context(), session.Options{}, progress.PrintNotices, func() error { return h.call(cmd.Context(), call, asJSON) })
		},
	}
	o.registerWithModel(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON, with what only views get")
	return cmd
}

func (h *host) call(ctx context.Context, call event.Call, asJSON bool) error {
	a, err := h.newMain(session.Turn{})
	if err != nil {
		return err
	}
	h.working.Store(a.id, a)
	routes := a.wholeRouter()
	if _, _, err := routes.Check(call); err != nil {
		return cli.Exit{Status: cli.Usage, Err: err}
	}
	if err := a.record(&event.Message{Role: event.Assistant, Calls: []event.Call{call}}); err != nil {
		return err
	}
	result := routes.Call(ctx, call)
	err = cmp.Or(a.record(result), a.log(event.Event{Type: event.TypeStop, Stop: &event.Stop{Reason: event.Done}}))
	if asJSON {
		err = cmp.Or(err, json.NewEncoder(os.Stdout).Encode(result))
	} else {
		err = cmp.Or(err, cli.Println(result.Text))
	}
	switch {
	case err != nil:
		return err
	case result.Refused:
		return cli.Exit{Status: cli.Blocked}
	case result.Failed:
		return cli.Exit{Status: cli.Failed}
	}
	return nil
}
