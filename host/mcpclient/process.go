package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/config"
	"cinch/internal/proc"
	"cinch/internal/stdio"
	"cinch/internal/workspace"
)

const (
	// exitTime is how long a server gets after its input closes, and again after SIGTERM.
	exitTime = 2 * time.Second
	// drainTime is how long a server's output is read after it has exited.
	drainTime = 500 * time.Millisecond
	// olderRevision is tried first on other people's programs, since some never
	// answer the newest revision's opening probe.
	olderRevision = "2025-11-25"
)

// A process is a server on stdio.
type process struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        proc.Tail
	secrets       *redactor
	mend          func([]byte) []byte
	exited        chan struct{}
}

func (s *server) startProcess(ctx context.Context, launch config.Launch, client *mcp.Client) (*mcp.ClientSession, link, error) {
	binary, err := s.findBinary(launch)
	if err != nil {
		return nil, nil, setupError{err}
	}
	start := func(revision string) (*mcp.ClientSession, link, error) {
		p := &process{cmd: exec.Command(binary, launch.Args...), secrets: &s.secrets, exited: make(chan struct{})}
		if !s.bundled {
			p.mend = mend
		}
		p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = launch.Dir, s.environment(launch), &p.stderr, 100*time.Millisecond
		if err := p.start(!s.bundled); err != nil {
			return nil, nil, setupError{fmt.Errorf(`it cannot be started in %s: %w; check its "command" and "cwd"`, launch.Dir, workspace.Cause(err))}
		}
		session, err := p.greet(ctx, client, revision)
		return session, p, err
	}
	if !s.bundled {
		if session, p, err := start(olderRevision); !isAnswer(err) {
			return session, p, err
		}
	}
	return start("")
}

// isAnswer reports whether an error is one that the server sent.
func isAnswer(err error) bool {
	_, answered := errors.AsType[*jsonrpc.Error](err)
	return answered && !errors.Is(err, mcp.ErrConnectionClosed)
}

func (s *server) findBinary(launch config.Launch) (string, error) {
	if s.bundled && filepath.Base(launch.Command) == launch.Command {
		return proc.Sibling(launch.Command)
	}
	return launch.Find()
}

// environment gives the terminal nearly all of the user's, and a stranger what it declares.
func (s *server) environment(launch config.Launch) []string {
	inherited := proc.BaseEnv()
	if s.bundled {
		inherited = proc.EnvWithoutKeys()
	}
	return append(slices.DeleteFunc(inherited, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(launch.Unset, name)
	}), launch.Env...)
}

// start uses pipes of its own, which stay readable after the process has exited.
func (p *process) start(guarded bool) error {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	defer childIn.Close()
	defer childOut.Close()
	p.stdin, p.stdout, p.cmd.Stdin, p.cmd.Stdout = stdin, stdout, childIn, childOut
	proc.Detach(p.cmd)
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		return err
	}
	dismiss := func() {}
	if guarded {
		dismiss = proc.Guard(p.cmd.Process.Pid)
	}
	go func() {
		_ = p.cmd.Wait() // explain reads the status
		proc.KillGroup(p.cmd.Process.Pid)
		dismiss()
		close(p.exited)
		time.AfterFunc(drainTime, func() { stdout.Close() }) // a child that has left the group may hold it open
	}()
	return nil
}

// greet ends the process if the handshake fails.
func (p *process) greet(ctx context.Context, client *mcp.Client, revision string) (*mcp.ClientSession, error) {
	session, err := client.Connect(ctx, stdio.Transport{In: p.stdout, Out: p.stdin, Mend: p.mend}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err == nil {
		return session, nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("%w%s", context.Cause(ctx), p.lastWords())
	} else {
		err = p.explain(err)
	}
	proc.KillGroup(p.cmd.Process.Pid)
	p.close(nil)
	return nil, err
}

func (p *process) isBroken() bool { return isClosed(p.exited) }

func (p *process) explain(err error) error {
	if isAnswer(err) {
		return err
	}
	select {
	case <-p.exited:
		return fmt.Errorf("it ended (%v)%s", p.cmd.ProcessState, p.lastWords())
	case <-time.After(300 * time.Millisecond):
		return err
	}
}

func (p *process) lastWords() string { return p.stderr.LastWords(p.secrets.redact) }

func (p *process) close(session *mcp.ClientSession) {
	p.stdin.Close()
	pid := p.cmd.Process.Pid
	terminate := time.AfterFunc(exitTime, func() { proc.TerminateGroup(pid) })
	kill := time.AfterFunc(2*exitTime, func() { proc.KillGroup(pid) })
	<-p.exited
	terminate.Stop()
	kill.Stop()
	p.stdout.Close()
	if session != nil {
		go session.Close() // it waits for any question that the user has yet to answer
	}
}
