package hooks

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"cinch/internal/proc"
	"cinch/internal/workspace"
)

const (
	// maxOutputBytes has room for new arguments that hold a whole file.
	maxOutputBytes = 4 << 20
	// lingerTime is how long a hook's background child can hold up its output.
	lingerTime = 250 * time.Millisecond
	// partingTime is how long hooks in the background get when the session ends.
	partingTime = 2 * time.Second
)

// background is the work that outlasts Fire: asynchronous hooks, and the ending of cancelled ones.
type background struct {
	work sync.WaitGroup
	ctx  context.Context
	stop context.CancelFunc
}

func newBackground() *background {
	b := &background{}
	b.ctx, b.stop = context.WithCancel(context.Background())
	return b
}

// Close lets hooks in the background finish for a moment, and ends the rest.
// Call it once nothing fires any more, on any set that is made from the same Load.
func (s Set) Close() {
	if s.background != nil {
		defer time.AfterFunc(partingTime, s.background.stop).Stop()
		s.background.work.Wait()
	}
}

// A result is how one run of a hook ended.
type result struct {
	status         int
	stdout, stderr string
	// err is set if the hook gave no answer: it did not start, end in time, or keep to the bound.
	err error
}

type boundedBuffer struct {
	text   strings.Builder
	isFull bool
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	room := maxOutputBytes - b.text.Len()
	b.isFull = b.isFull || len(data) > room
	b.text.Write(data[:min(room, len(data))])
	return len(data), nil
}

// run leaves alone what a hook has started, if it ends by itself.
func (h *hook) run(ctx context.Context, b *background, dir, input string) result {
	if !workspace.IsFolder(dir) {
		return result{err: fmt.Errorf("could not start: there is no folder %s", dir)}
	}
	var stdout, stderr boundedBuffer
	cmd := exec.Command(h.argv[0], h.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, h.environment(dir), lingerTime
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	tree, err := proc.StartTree(cmd, (*exec.Cmd).Start)
	if err != nil {
		return result{err: fmt.Errorf("could not start: %w", err)}
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status is data, and unread input is no fault
		tree.Waited()
		close(ended)
	}()
	timer := time.NewTimer(h.timeout)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		b.work.Go(tree.Stop)
		return result{err: ctx.Err()}
	case <-timer.C:
		tree.Stop()
		return result{err: fmt.Errorf("did not end within %v", h.timeout)}
	case <-ended:
	}
	r := result{status: cmd.ProcessState.ExitCode(), stdout: stdout.text.String(), stderr: stderr.text.String()}
	switch {
	case r.status < 0:
		r.err = fmt.Errorf("was ended (%v)", cmd.ProcessState)
	case stdout.isFull && r.status == 0:
		r.err = fmt.Errorf("printed more than %d MiB", maxOutputBytes>>20)
	}
	return r
}
