package terminal

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cinch/internal/effect"
	"cinch/internal/proc"
	"cinch/internal/serverkit"
)

const (
	// drainTime is how long output may still arrive after the shell has exited,
	// if something that it started holds the pipe open.
	drainTime = 50 * time.Millisecond
	// quietTime is the silence after which a job is taken to have said its piece.
	quietTime    = 150 * time.Millisecond
	progressTime = 2 * time.Second
)

// A job is one run of the shell, with all that it starts.
type job struct {
	id      string
	command *command
	tree    *proc.Tree
	output  *output
	// terminal is set for an interactive job.
	terminal *os.File

	// exited is closed when the shell has ended, and drained when nothing holds its output open.
	exited, drained chan struct{}
	state           *os.ProcessState
	over            atomic.Bool
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func startJob(id string, c *command, cmd *exec.Cmd, start func(*exec.Cmd) error) (j *job, err error) {
	j = &job{id: id, command: c, output: newOutput(), exited: make(chan struct{}), drained: make(chan struct{})}
	var outer, inner *os.File
	if c.interactive {
		outer, inner, err = attachTerminal(cmd)
		j.terminal = outer
	} else {
		outer, inner, err = os.Pipe()
	}
	if err != nil {
		return nil, err
	}
	defer inner.Close()
	cmd.Stdout, cmd.Stderr = inner, inner
	if j.tree, err = proc.StartTree(cmd, start); err != nil {
		outer.Close()
		return nil, err
	}
	go func() {
		buffer := copyBuffers.Get().(*[64 << 10]byte)
		defer copyBuffers.Put(buffer)
		_, _ = io.CopyBuffer(j.output, struct{ io.Reader }{outer}, buffer[:]) // a terminal ends with EIO
		j.output.close()
		close(j.drained)
		<-j.exited // closing a terminal would hang its program up
		outer.Close()
	}()
	go func() {
		_ = cmd.Wait() // the status is data, not an error
		j.tree.Waited()
		j.state = cmd.ProcessState
		close(j.exited)
	}()
	return j, nil
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// isOver also looks for processes that have stayed behind in silence.
func (j *job) isOver() bool {
	if !j.over.Load() && isClosed(j.exited) && isClosed(j.drained) && !j.tree.GroupLives() {
		j.over.Store(true)
	}
	return j.over.Load()
}

// An ending is what, besides its exit, ends the wait for a job.
type ending struct {
	timeout time.Duration
	pattern *regexp.Regexp
	// quiet ends it once the job has printed something and fallen silent.
	quiet bool
	// lingers goes on waiting for what a shell that has exited left running.
	lingers bool
}

// wait also ends when an interactive job wants input, or when ctx does.
func (j *job) wait(ctx context.Context, call *serverkit.Call, until ending) {
	deadline := time.NewTimer(until.timeout)
	defer deadline.Stop()
	tick := time.NewTicker(quietTime / 3)
	defer tick.Stop()
	started, reported := time.Now(), time.Now()
	matched, stopWatching := j.output.watch(until.pattern)
	defer stopWatching()
	ended := j.exited
	if isClosed(ended) && until.lingers && !j.isOver() {
		ended = nil // the ticks look for the end
	}
	for {
		select {
		case <-ended:
			j.drain()
			return
		case <-matched:
			return
		case <-deadline.C:
			return
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		last := j.output.lastWrite()
		isQuiet := time.Since(last) > quietTime && time.Since(started) > quietTime
		if ended == nil && j.isOver() || isQuiet && (until.quiet && last.After(started) || until.pattern == nil && j.wantsInput()) {
			return
		}
		if time.Since(reported) > progressTime {
			call.Progress(ctx, fmt.Sprintf("running for %v", time.Since(started).Round(time.Second)))
			reported = time.Now()
		}
	}
}

// drain gives what is ending along with the shell the time to do so.
func (j *job) drain() {
	deadline := time.After(drainTime)
	for next := j.drained; !j.isOver(); {
		select {
		case <-next:
			next = nil
		case <-time.After(5 * time.Millisecond):
		case <-deadline:
			return
		}
	}
}

// wantsInput is sure of a process that reads the terminal. One that polls, or of
// which nothing is known, must also have shown a prompt or set the terminal up.
func (j *job) wantsInput() bool {
	if j.terminal == nil || isClosed(j.exited) {
		return false
	}
	silent, raw := terminalMode(j.terminal)
	reads, mayPoll := j.tree.ReadsTerminal()
	return reads || mayPoll && (silent || raw || j.output.prompt() != "")
}

// wantsSecret reports whether the job reads a line that it does not show.
func (j *job) wantsSecret() bool {
	if j.terminal == nil || isClosed(j.exited) {
		return false
	}
	silent, raw := terminalMode(j.terminal)
	return silent && !raw && j.wantsInput()
}

func (j *job) send(line string) error {
	_ = j.terminal.SetWriteDeadline(time.Now().Add(5 * time.Second))
	if _, err := j.terminal.WriteString(strings.TrimSuffix(line, "\n") + "\r"); err != nil {
		return fmt.Errorf("Job %s does not take input: %w", j.id, err)
	}
	return nil
}

func (j *job) stop() {
	j.tree.Stop()
	select {
	case <-j.exited:
		j.drain()
	case <-time.After(time.Second): // it may belong to another user, as under sudo
	}
}

// report returns the output since the last report, and how the job stands.
func (j *job) report(remarks ...string) serverkit.Result {
	var result serverkit.Result
	status := fmt.Sprintf("Still running as job %s. Use get_terminal_output or kill_terminal with that id.", j.id)
	switch {
	case isClosed(j.exited):
		text, code := describeExit(j.state)
		result.Meta = map[string]any{effect.ExitKey: code}
		if status = "The command " + text + "."; !j.isOver() {
			status += fmt.Sprintf(" Something that it started still runs, as job %s.", j.id)
		}
		if code != 0 && j.command.confinement == jailed {
			status += " It ran in the sandbox, without network, secrets or outside writes; if that is the cause, set leaveSandbox."
		}
	case j.wantsSecret():
		status = fmt.Sprintf("Job %s is waiting for input that it hides. Call send_to_terminal with askUser, or kill_terminal.", j.id)
	case j.wantsInput():
		status = fmt.Sprintf("Job %s is waiting for input. Use send_to_terminal or kill_terminal with that id.", j.id)
	}
	if text := j.output.take(); text != "" {
		result.Text = strings.TrimSuffix(text, "\n") + "\n"
	}
	result.Text += "[" + strings.TrimSpace(status+" "+strings.Join(remarks, " ")) + "]"
	return result
}
