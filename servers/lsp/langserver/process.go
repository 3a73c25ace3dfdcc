package langserver

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"cinch/internal/cli"
	"cinch/internal/proc"
)

const (
	maxQueued      = 1 << 14
	maxStderrBytes = 4 << 10
)

// A process is a server's program, as a stream. Writes are queued, so that a
// server that has stopped reading holds up nobody.
type process struct {
	io.Reader
	tree   *proc.Tree
	queue  chan []byte
	stderr lastWords
	// ended is closed once it has been waited for, and status set.
	ended  chan struct{}
	status string
}

func startProcess(program string, args []string, dir string) (*process, error) {
	p := &process{queue: make(chan []byte, maxQueued), ended: make(chan struct{})}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &p.stderr, 100*time.Millisecond
	cmd.Env = append(proc.EnvWithoutKeys(), "PWD="+dir, "PATH="+strings.Join(searchPath(), string(os.PathListSeparator)))
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	proc.Detach(cmd)
	endWithParent(cmd)
	var err error
	if p.tree, err = proc.StartTree(cmd, (*exec.Cmd).Start); err != nil {
		return nil, err
	}
	p.Reader = stdout
	go p.feed(stdin)
	go func() {
		_ = cmd.Wait() // the state says more
		p.tree.Waited()
		p.status = cmd.ProcessState.String()
		close(p.ended)
	}()
	return p, nil
}

func (p *process) feed(stdin io.Writer) {
	for {
		select {
		case data := <-p.queue:
			_, _ = stdin.Write(data) // its end is noticed by the reader
		case <-p.ended:
			return
		}
	}
}

func (p *process) Write(data []byte) (int, error) {
	select {
	case p.queue <- bytes.Clone(data):
		return len(data), nil
	default:
		go p.tree.Stop()
		return 0, errors.New("it has stopped reading")
	}
}

// Close ends the program and all that it has started.
func (p *process) Close() error {
	p.tree.Stop()
	return nil
}

// epitaph says how the program ended.
func (p *process) epitaph() string {
	<-p.ended
	p.stderr.Lock()
	defer p.stderr.Unlock()
	if words := cli.OneLine(string(p.stderr.text), 300); words != "" {
		return p.status + ": " + words
	}
	return p.status
}

// lastWords keeps the last burst of output. The cause of a crash is at its start.
type lastWords struct {
	sync.Mutex
	text []byte
	at   time.Time
}

func (w *lastWords) Write(data []byte) (int, error) {
	w.Lock()
	defer w.Unlock()
	if time.Since(w.at) > time.Second {
		w.text = w.text[:0]
	}
	w.text, w.at = append(w.text, data[:min(len(data), maxStderrBytes-len(w.text))]...), time.Now()
	return len(data), nil
}
