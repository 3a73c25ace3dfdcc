package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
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
	// exitTime is how long an agent gets to save its session once its input has closed.
	exitTime = 2 * time.Second
	// drainTime is how long its output is read after it has exited.
	drainTime = 500 * time.Millisecond
)

// A process is a program that speaks JSON-RPC on stdio. Only one goroutine may use it.
type process struct {
	cmd     *exec.Cmd
	tree    *proc.Tree
	stdin   *os.File
	conn    mcp.Connection
	stderr  proc.Tail
	secrets []string
	// life ends once it has exited, and all that it started has been stopped.
	life context.Context
	// messages is closed when its output ends.
	messages chan jsonrpc.Message
	// ending says why, from then on.
	ending string
	lastID float64
}

func startProcess(launch config.Launch) (*process, error) {
	binary, err := launch.Find()
	if err != nil {
		return nil, err
	}
	// The pipes are our own, so that they stay readable after the process has exited.
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	defer childIn.Close()
	defer childOut.Close()
	p := &process{cmd: exec.Command(binary, launch.Args...), stdin: stdin, secrets: launch.Secrets, messages: make(chan jsonrpc.Message)}
	p.cmd.Dir, p.cmd.Env = launch.Dir, slices.Concat(proc.EnvWithoutKeys(), []string{"PWD=" + launch.Dir, proc.AgentVariable + "=" + proc.AgentValue()}, launch.Env)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = childIn, childOut, &p.stderr, 100*time.Millisecond
	if err = errors.Join(inErr, outErr); err == nil {
		p.tree, err = proc.StartTree(p.cmd, (*exec.Cmd).Start)
	}
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, fmt.Errorf("%s cannot be started: %w", binary, workspace.Cause(err))
	}
	dismiss := proc.Guard(p.cmd.Process.Pid)
	life, end := context.WithCancel(context.Background())
	p.life = life
	p.conn, _ = stdio.Transport{In: stdout, Out: stdin}.Connect(life) // it cannot fail
	go p.receive()
	go func() {
		_ = p.cmd.Wait() // ended reads the status
		p.tree.Waited()
		p.tree.Stop()
		dismiss()
		end()
		time.AfterFunc(drainTime, func() { stdout.Close() })
	}()
	return p, nil
}

func (p *process) receive() {
	defer close(p.messages)
	for {
		message, err := p.conn.Read(context.Background())
		if err != nil {
			if p.ending = "it ended"; !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrClosed) {
				p.ending = "it was stopped, as " + err.Error()
			}
			return
		}
		p.messages <- message
	}
}

// send leaves a failure to the reader: a process that cannot be written to is ended.
func (p *process) send(ctx context.Context, message jsonrpc.Message) {
	if err := p.conn.Write(ctx, message); err != nil && ctx.Err() == nil {
		p.stdin.Close()
	}
}

// call sends a request, beside the caller, who must go on reading.
func (p *process) call(method string, params object) (id jsonrpc.ID, sent <-chan struct{}) {
	p.lastID++
	id, _ = jsonrpc.MakeID(p.lastID)
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.send(p.life, &jsonrpc.Request{ID: id, Method: method, Params: []byte(encode(params))})
	}()
	return id, done
}

func (p *process) reply(request *jsonrpc.Request, result object, err error) {
	response := &jsonrpc.Response{ID: request.ID, Result: []byte(encode(result))}
	if err != nil {
		wire, ok := errors.AsType[*jsonrpc.Error](err)
		if !ok {
			wire = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		response.Result, response.Error = nil, wire
	}
	if request.IsCall() {
		go p.send(p.life, response)
	}
}

func (p *process) close() {
	p.stdin.Close()
	go func() {
		for range p.messages { // so that it is never held up by a full pipe
			continue
		}
	}()
	defer time.AfterFunc(exitTime, p.tree.Stop).Stop()
	<-p.life.Done()
}

// ended closes the process, and explains why with its status and the last that it said.
func (p *process) ended(what string) error {
	p.close()
	return fmt.Errorf("%s (%v)%s", what, p.cmd.ProcessState, p.stderr.LastWords(p.redact))
}

// redact is for text that is about to be cut, after which the log would not know a secret.
func (p *process) redact(text string) string {
	for _, secret := range p.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}
