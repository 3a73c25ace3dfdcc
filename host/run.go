package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

const maxStdinBytes = 16 << 20

func runCommand() *cobra.Command {
	var o options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Do one task, headless",
		Long: `Do one task, headless: the answer goes to stdout and progress to stderr.
A PROMPT of - is read from stdin. Otherwise what is piped in is attached, as are
the files, folders and images that the prompt names: @path, @path:10-20, #file:path.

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
			turn := session.Turn{Task: event.Task{Prompt: text}}
			if err = h.checkModel(); err == nil && args[0] != "-" {
				turn.Input, err = pipedInput(cmd.Context())
			}
			if err != nil {
				return err
			}
			return h.run(cmd.Context(), turn, asJSON)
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

// pipedInput returns what a pipe or a file on stdin holds.
func pipedInput(ctx context.Context) (string, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeDevice != 0 {
		return "", nil
	}
	slow := time.AfterFunc(2*time.Second, func() { printNotice("waiting for stdin to end; if nothing is to come, add </dev/null") })
	defer slow.Stop()
	data, err := textOrStdin(ctx, []string{"-"})
	if err != nil {
		return "", err
	}
	encoding, isText := workspace.Sniff([]byte(data))
	if !isText {
		return "", cli.Usagef("stdin is not text; to attach an image, name its file with @")
	}
	return strings.ToValidUTF8(string(encoding.Decode([]byte(data))), "\uFFFD"), nil
}

func (h *host) run(ctx context.Context, turn session.Turn, asJSON bool) error {
	// With --json the events are the output, so a run that cannot print them ends.
	running, abort := context.WithCancel(ctx)
	defer abort()
	var stop event.Stop
	var printErr error
	follow := func(events iter.Seq[event.Event]) {
		if asJSON {
			printErr = printEvents(os.Stdout, events)
			abort()
		} else {
			printProgress(os.Stderr, h.ws, events)
		}
	}
	err := h.withSession(running, session.Options{}, follow, func() error {
		stopped, err := h.session.Begin(turn)
		if err == nil {
			stop = <-stopped
		}
		return err
	})
	if err = cmp.Or(err, printErr); stop.Answer != "" && !asJSON && (stop.Reason == event.Done || stop.Reason == event.OutOfBudget) {
		err = cmp.Or(err, printText(strings.TrimRight(stop.Answer, "\n")))
	}
	switch {
	case err != nil || stop.Reason == event.Done:
		return err
	case stop.Reason == event.OutOfBudget:
		return cli.Exit{Status: cli.Blocked, Err: fmt.Errorf("%s\nTo go on: cinch run --resume %s PROMPT", stop.Error, h.session.ID)}
	}
	return errors.New(stop.Error)
}

func printText(text string) error {
	_, err := fmt.Println(cli.Printable(text))
	return err
}
