package manage

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
)

func sendCommand() *cobra.Command {
	var queues bool
	cmd := &cobra.Command{
		Use: "send ID MESSAGE", Short: "Steer a running session: the message lands after its current round", Args: cobra.MinimumNArgs(2), PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := history.Find(args[0])
			if err != nil {
				return err
			}
			running, ok := connect(id)
			if !ok {
				return fmt.Errorf("the session has ended; go on with it by: cinch run --resume %s PROMPT", id)
			}
			command := event.Command{Action: event.Steer, Text: strings.Join(args[1:], " ")}
			if queues {
				command.Action = event.Queue
			}
			return running.Send(cmd.Context(), command)
		},
	}
	cmd.Flags().BoolVar(&queues, "queue", false, "send it only once the agent is done")
	return cmd
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stop [ID]", Short: "Stop a running session, with its subagents and commands", Args: cobra.MaximumNArgs(1), PreRunE: forUsersOnly,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := pick(args, "running session", history.Summary.IsRunning)
			if err != nil {
				return err
			}
			return stop(cmd.Context(), id)
		},
	}
}

// stop returns once the session has ended.
func stop(ctx context.Context, id string) error {
	running, ok := connect(id)
	if !ok {
		cli.Notice(id + " is not running")
		return nil
	}
	if err := running.Send(ctx, event.Command{Action: event.Shutdown}); err != nil {
		return err
	}
	cli.Notice("stopped " + id)
	return nil
}
