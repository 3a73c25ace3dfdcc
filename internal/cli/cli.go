// Package cli gives every binary the same command-line manners: help, version,
// signals, error messages and exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"cinch"
	"cinch/internal/proc"
)

// Exit statuses other than success.
const (
	Failed      = 1
	Usage       = 2
	Blocked     = 3
	Interrupted = 130
)

// Exit is an error that chooses the exit status. With no Err, whatever had to
// be said has been printed already.
type Exit struct {
	Status int
	Err    error
}

func (e Exit) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

// Usagef reports a wrong command line.
func Usagef(format string, args ...any) error {
	return Exit{Usage, fmt.Errorf(format, args...)}
}

// cleanUpTime is longer than stopping the most stubborn server takes.
const cleanUpTime = 6 * time.Second

// Main runs a command and exits. A signal to stop cancels the command's context.
func Main(root *cobra.Command) {
	proc.HideKeys()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() {
		stop() // a second signal ends the process at once
		time.Sleep(cleanUpTime)
		os.Exit(Interrupted)
	})
	// A closed stdout must be an error to handle, so that children are still cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(execute(ctx, root))
}

// Interruptible runs something that may block for ever, such as a read of stdin,
// and gives up on it when ctx ends.
func Interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

func execute(ctx context.Context, root *cobra.Command) int {
	root.Version = cinch.Version
	root.SilenceErrors, root.SilenceUsage = true, true
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }

	cmd, err := root.ExecuteContextC(ctx)
	exit := Exit{Failed, err}
	switch {
	case ctx.Err() != nil:
		return Interrupted
	case err == nil:
		return 0
	case !parsed:
		exit.Status = Usage
	default:
		errors.As(err, &exit)
	}
	if exit.Err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), Printable(exit.Err.Error()))
	}
	if exit.Status == Usage {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	return exit.Status
}
