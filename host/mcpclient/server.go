package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/proc"
	"cinch/internal/stdio"
)

const (
	startTimeout = 20 * time.Second
	// exitTime is how long a server gets after its input closes, and again after SIGTERM.
	exitTime = 2 * time.Second
	// olderRevision is tried first on other people's servers, since some never
	// answer the newest revision's opening probe.
	olderRevision = "2025-11-25"
)

// A server is one configured server, which may be running.
type server struct {
	config.Server
	workspace string
	binary    string
	fromCache bool
	// progress holds the listener of each running call, by its token.
	progress sync.Map

	mu      sync.Mutex
	process *process
}

type process struct {
	session *mcp.ClientSession
	cmd     *exec.Cmd
	stdin   *os.File
	stderr  tail
	exited  chan struct{}
}

func (s *server) findBinary() (string, error) {
	command := s.Command
	switch {
	case s.Bundled() && filepath.Base(command) == command:
		return proc.Sibling(command)
	case filepath.Base(command) != command && !filepath.IsAbs(command):
		command = filepath.Join(s.Dir, command)
	}
	path, err := exec.LookPath(command)
	if err != nil {
		return "", fmt.Errorf(`its program %q was not found or cannot be run; install it, or correct "command"`, s.Command)
	}
	return path, nil
}

// running returns the server's process, which it starts if there is none or if
// the last one has died.
func (s *server) running(ctx context.Context) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		select {
		case <-s.process.exited:
			s.process.stop()
		default:
			return s.process, nil
		}
	}
	var err error
	if s.Bundled() {
		s.process, err = s.start(ctx, "")
		return s.process, err
	}
	s.process, err = s.start(ctx, olderRevision)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		s.process, err = s.start(ctx, "")
	}
	if err == nil && s.fromCache {
		_, _ = s.relist(ctx, s.process.session) // corrects the cache for the next session
	}
	return s.process, err
}

func (s *server) start(ctx context.Context, revision string) (*process, error) {
	if s.Verify != nil {
		if err := s.Verify(); err != nil {
			return nil, err
		}
	}
	p := &process{cmd: exec.Command(s.binary, s.Args...), exited: make(chan struct{})}
	// The terminal needs the user's whole environment; a stranger gets what it declares.
	env := proc.BaseEnv()
	if s.Bundled() {
		env = proc.EnvWithoutKeys()
	}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = s.Dir, append(env, s.Env...), &p.stderr, 100*time.Millisecond
	proc.Detach(p.cmd)
	stdout, err := p.launch()
	if err != nil {
		return nil, fmt.Errorf("it cannot be started in %s: %w", s.Dir, err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	p.session, err = s.newClient().Connect(ctx, stdio.Transport{In: stdout, Out: p.stdin}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer within %v; is it an MCP server on stdio?", startTimeout)
	}
	if err != nil {
		err = p.explain(err)
		proc.KillGroup(p.cmd.Process.Pid)
		stdout.Close()
		p.stop()
		return nil, err
	}
	return p, nil
}

// launch uses pipes of its own, which stay readable after the process has exited.
func (p *process) launch() (stdout *os.File, err error) {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	defer childIn.Close()
	defer childOut.Close()
	p.stdin, p.cmd.Stdin, p.cmd.Stdout = stdin, childIn, childOut
	if err = errors.Join(inErr, outErr); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // explain reads the status
		proc.KillGroup(p.cmd.Process.Pid)
		close(p.exited)
	}()
	return stdout, nil
}

func (s *server) newClient() *mcp.Client {
	capabilities := &mcp.ClientCapabilities{RootsV2: &mcp.RootCapabilities{}}
	if s.Bundled() {
		capabilities = &mcp.ClientCapabilities{
			Extensions:  map[string]any{effect.Extension: map[string]any{}},
			Elicitation: &mcp.ElicitationCapabilities{},
		}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "cinch", Version: cinch.Version}, &mcp.ClientOptions{
		Capabilities:   capabilities,
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // the SDK's loop stops after nine questions
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			if token, ok := request.Params.ProgressToken.(string); ok {
				if listener, ok := s.progress.Load(token); ok {
					listener.(func(string))(request.Params.Message)
				}
			}
		},
	})
	client.AddRoots(s.root())
	return client
}

func (s *server) root() *mcp.Root {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.workspace), "/")}
	return &mcp.Root{URI: uri.String()}
}

// explain replaces a transport error by how the server died, if it did.
func (p *process) explain(err error) error {
	if _, answered := errors.AsType[*jsonrpc.Error](err); answered && !errors.Is(err, mcp.ErrConnectionClosed) {
		return err
	}
	select {
	case <-p.exited:
		return fmt.Errorf("it ended (%v)%s", p.cmd.ProcessState, p.stderr.remark())
	case <-time.After(200 * time.Millisecond):
		return err
	}
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.stop()
		s.process = nil
	}
}

func (p *process) stop() {
	p.stdin.Close()
	pid := p.cmd.Process.Pid
	terminate := time.AfterFunc(exitTime, func() { proc.TerminateGroup(pid) })
	kill := time.AfterFunc(2*exitTime, func() { proc.KillGroup(pid) })
	<-p.exited
	terminate.Stop()
	kill.Stop()
	if p.session != nil {
		_ = p.session.Close()
	}
}

// tail keeps the end of a server's stderr. It is read once the server has exited.
type tail struct{ data []byte }

func (t *tail) Write(data []byte) (int, error) {
	const keep = 600
	t.data = append(t.data, data...)
	t.data = t.data[max(0, len(t.data)-keep):]
	return len(data), nil
}

func (t *tail) remark() string {
	if text := cli.OneLine(string(t.data), len(t.data)); text != "" {
		return ", saying: " + text
	}
	return ""
}
