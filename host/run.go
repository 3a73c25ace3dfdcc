package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cinch/host/progress"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

const (
	maxStdinBytes = 16 << 20
	// maxNesting keeps agents that run cinch in their shells from doing so without end.
	maxNesting = 2
	// firstHandoff is the value of --handoff without a label.
	firstHandoff = "*"
)

// A run is the command line of cinch run.
type run struct {
	options
	asJSON, inBackground, yes bool
	handoff                   string
	edit                      int
}

func runCommand() *cobra.Command {
	var r run
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Do one task, headless",
		Long: `Do one task, headless: the answer goes to stdout and progress to stderr.
A PROMPT of - is read from stdin. Otherwise what is piped in is attached, as are
the files, folders and images that the prompt names: @path, @path:10-20, #file:path.
A PROMPT of /NAME ARGUMENTS runs a prompt file or a skill.

Nobody is asked anything. A call that needs approval is refused, the model is
told, and you are shown the rule that would allow it. With --background it waits
for 'cinch attach' instead.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 blocked or out of budget, 130 interrupted.`,
		Example: `  cinch run --agent Plan "add rate limiting"
  cinch run --continue --handoff --worktree --background --permission autopilot --verify 'make test'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.inBackground && !isDetached() {
				return detach(cmd.Context())
			}
			return r.start(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	r.registerWithWorktree(flags)
	flags.StringVar(&r.handoff, "handoff", "", "take the first step that the last turn offered, or with =`LABEL` that one")
	flags.Lookup("handoff").NoOptDefVal = firstHandoff
	flags.IntVar(&r.edit, "edit", 0, "undo the session's request number `N` and all after it, and send PROMPT in its place")
	flags.BoolVarP(&r.yes, "yes", "y", false, "with --edit, do not ask before undoing what commands changed")
	flags.BoolVar(&r.inBackground, "background", false, "print the session's id, and go on without this terminal")
	flags.BoolVar(&r.asJSON, "json", false, "print the session's events to stdout, one per line")
	return cmd
}

func (r *run) start(ctx context.Context, args []string) error {
	text, err := textOrStdin(ctx, args)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(text) == "" && r.handoff == "":
		return cli.Usagef(`give the task as an argument: cinch run "fix the failing test"`)
	case (r.handoff != "" || r.edit != 0) && !r.resumes() || r.handoff != "" && r.edit != 0:
		return cli.Usagef("--handoff and --edit each need --continue or --resume, and do not go together")
	case r.yes && r.edit == 0:
		return cli.Usagef("--yes only goes with --edit; to approve calls, see --permission")
	case proc.Nesting() > maxNesting:
		return errors.New("agents' commands have started cinch within itself too often; do the work here")
	}
	h, err := load(&r.options)
	if err != nil {
		return err
	}
	turn := session.Turn{Task: event.Task{Prompt: text}, HandsOff: r.handoff != "", Label: strings.TrimPrefix(r.handoff, firstHandoff)}
	if turn.HandsOff {
		turn.Model = r.model.Name // which then beats the handoff's
	}
	if err = h.checkModel(); err == nil && strings.Join(args, " ") != "-" {
		turn.Input, err = pipedInput(ctx)
	}
	if err == nil && r.edit != 0 {
		turn.Replaces, err = h.confirmEdit(ctx, r.edit, r.yes)
	}
	if err == nil {
		h, err = h.inWorktree(ctx)
	}
	if err != nil {
		return err
	}
	return r.in(ctx, h, turn)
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
	slow := time.AfterFunc(2*time.Second, func() { cli.Notice("waiting for stdin to end; if nothing is to come, add </dev/null") })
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

func (r *run) in(ctx context.Context, h *host, turn session.Turn) error {
	// With --json the events are the output, so a run that cannot print them ends.
	running, abort := context.WithCancel(ctx)
	defer abort()
	var stop event.Stop
	var printErr error
	follow := func(events iter.Seq[event.Event]) {
		switch {
		case r.inBackground:
			reportStart(h.sessionID, events)
		case r.asJSON:
			printErr = progress.PrintEvents(os.Stdout, events)
			abort()
		default:
			progress.Print(os.Stderr, h.ws, events)
		}
	}
	err := h.withSession(running, session.Options{Attended: r.inBackground, BeginsOnce: true}, follow, func() error {
		if _, err := h.session.Publish(); err != nil {
			h.plainAgent().notify("attach, send and stop cannot reach this session: " + err.Error())
		}
		stopped, err := h.session.Begin(turn)
		if err == nil {
			stop = <-stopped
		}
		return err
	})
	if err = cmp.Or(err, printErr); err != nil {
		return err
	}
	if stop.Answer != "" && !r.asJSON && stop.Reason != event.Failed && stop.Reason != event.Interrupted {
		err = cli.Println(strings.TrimRight(stop.Answer, "\n"))
	}
	return cmp.Or(err, progress.Conclude(h.sessionID, h.ws, stop))
}
