package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strings"
	"sync"

	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/proc"
)

const (
	// detachedVariable tells the process that --background has started that it is the one to stay.
	detachedVariable = "CINCH_DETACHED"
	// startedMark stands before the session's id. No notice can hold it, as those are made printable.
	startedMark = "\x00"
)

var isDetached = sync.OnceValue(func() bool {
	defer os.Unsetenv(detachedVariable) //nolint:errcheck // the name is valid
	return os.Getenv(detachedVariable) != ""
})

// detach runs this very command line again, apart from the terminal. It passes on what that
// process says until its session is under way, so that a bad start fails here.
func detach(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, os.Args[1:]...)
	cmd.Stdin, cmd.Env = os.Stdin, append(os.Environ(), detachedVariable+"=1")
	proc.Detach(cmd)
	output, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	for reader := bufio.NewReader(output); ; {
		next, err := reader.ReadByte() // a question ends in no newline
		if err != nil {
			break
		} else if next != startedMark[0] {
			_, _ = os.Stderr.Write([]byte{next})
			continue
		}
		id, _ := reader.ReadString('\n')
		id = strings.TrimSpace(id)
		cli.Notice("working in the background; to watch and approve: cinch attach " + id)
		return cli.Println(id)
	}
	if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); ok {
		return cli.Exit{Status: max(cli.Failed, exit.ExitCode())}
	}
	return nil
}

// reportStart is the other end of [detach].
func reportStart(id string, events iter.Seq[event.Event]) {
	for e := range events {
		switch e.Type {
		case event.TypeNotice:
			cli.Notice(e.Text)
		case event.TypeMessage, event.TypeApproval, event.TypeQuestion:
			fmt.Fprintln(os.Stderr, startedMark+id)
			return
		}
	}
}
