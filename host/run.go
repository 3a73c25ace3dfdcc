package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
	"cinch/internal/event"
)

const maxStdinBytes = 16 << 20

func runCommand() *cobra.Command {
	var o options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Do one task, headless",
		Long: `Do one task, headless: the answer goes to stdout and progress to stderr.
A PROMPT of - is read from stdin.

Nobody is asked anything. A call that needs approval is refused, the model is
told, and you are shown the rule that would allow it.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 out of budget, 130 interrupted.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := textOrStdin(cmd.Context(), args)
			if err != nil {
				return err
			}
			if strings.TrimSpace(text) == "" {
				return cli.Usagef(`give the task as an argument: cinch run "fix the failing test"`)
			}
			h, err := load(&o)
			if err != nil {
				return err
			}
			return h.run(cmd.Context(), text, asJSON)
		},
	}
	o.registerWithModel(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the session's events to stdout, one per line")
	return cmd
}

// textOrStdin joins arguments, and takes a lone - for the standard input.
func textOrStdin(ctx context.Context, args []string) (string, error) {
	if text := strings.Join(args, " "); text != "-" {
		return text, nil
	}
	data, err := cli.Interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, maxStdinBytes+1)) })
	if len(data) > maxStdinBytes {
		return "", cli.Usagef("the input is over the limit of %d MiB", maxStdinBytes>>20)
	}
	return string(data), err
}

func (h *host) run(ctx context.Context, text string, asJSON bool) error {
	if err := h.checkModel(); err != nil {
		return err
	}
	// With --json the events are the output, so a run that cannot print them ends.
	running, abort := context.WithCancel(ctx)
	defer abort()
	var stop event.Stop
	printed := make(chan error, 1)
	err := h.withSession(running, false, func() error {
		events := h.session.Log.Follow(context.WithoutCancel(ctx), 0)
		go func() {
			if asJSON {
				printed <- printEvents(os.Stdout, events)
				abort()
			} else {
				printProgress(os.Stderr, h.ws, events)
				printed <- nil
			}
		}()
		stopped, err := h.session.Prompt(text)
		if err == nil {
			stop = <-stopped
		}
		return err
	})
	if h.session != nil {
		err = cmp.Or(err, <-printed)
	}
	if stop.Answer != "" && !asJSON && (stop.Reason == event.Done || stop.Reason == event.OutOfBudget) {
		err = cmp.Or(err, printText(strings.TrimRight(stop.Answer, "\n")))
	}
	switch {
	case err != nil || stop.Reason == event.Done:
		return err
	case stop.Reason == event.OutOfBudget:
		return cli.Exit{Status: cli.Blocked, Err: errors.New(stop.Error)}
	}
	return errors.New(stop.Error)
}

func printText(text string) error {
	_, err := fmt.Println(cli.Printable(text))
	return err
}
