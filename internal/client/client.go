// Package client drives a session from outside: it starts a host, sends it
// commands and follows its events.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"os/exec"
	"strings"

	"cinch/internal/event"
	"cinch/internal/proc"
)

// A Session is the way into a running session. The token sets what it may do.
type Session struct{ Socket, Token string }

// Send has the session carry out a command, and ignores any events.
func (s Session) Send(ctx context.Context, command event.Command) error {
	for _, err := range s.Stream(ctx, command) {
		if err != nil {
			return err
		}
	}
	return nil
}

// Stream sends a command, and yields the events that follow until the session
// ends them. An error is the last thing yielded.
func (s Session) Stream(ctx context.Context, command event.Command) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		if err := s.stream(ctx, command, yield); err != nil {
			yield(event.Event{}, cmp.Or(ctx.Err(), err))
		}
	}
}

func (s Session) stream(ctx context.Context, command event.Command, yield func(event.Event, error) bool) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", s.Socket)
	if err != nil {
		return fmt.Errorf("cannot reach the session: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	command.Token = s.Token
	if err := json.NewEncoder(conn).Encode(command); err != nil {
		return err
	}
	decoder := json.NewDecoder(conn)
	var reply event.Reply
	if err := decoder.Decode(&reply); err != nil {
		return fmt.Errorf("the session did not reply: %w", err)
	}
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	for {
		var e event.Event
		if err := decoder.Decode(&e); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if !yield(e, nil) {
			return nil
		}
	}
}

// A Host is a `cinch serve` that this process has started.
type Host struct {
	Session
	stdin  io.Closer
	exited chan struct{}
}

// Start runs `cinch serve` with flags in dir. The host ends with this process.
func Start(ctx context.Context, dir string, flags ...string) (*Host, error) {
	binary, err := proc.Sibling("cinch")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, append([]string{"serve", "--until-stdin-closes"}, flags...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { stdin.Close() })()
	var endpoint event.Endpoint
	if err := json.NewDecoder(stdout).Decode(&endpoint); err != nil {
		stdin.Close()
		_ = cmd.Wait() // its own message says more than its status
		return nil, fmt.Errorf("cannot start a session: %s", strings.TrimSpace(strings.TrimPrefix(stderr.String(), "cinch: ")))
	}
	host := &Host{Session{endpoint.Socket, endpoint.Token}, stdin, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(host.exited)
	}()
	return host, nil
}

// Running reports whether the host is still there.
func (h *Host) Running() bool {
	select {
	case <-h.exited:
		return false
	default:
		return true
	}
}

// Close ends the session and waits for the host.
func (h *Host) Close() {
	h.stdin.Close()
	<-h.exited
}
