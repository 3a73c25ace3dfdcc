package session

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/history"
)

const (
	maxCommandBytes = 16 << 20
	commandTimeout  = 10 * time.Second
	// farewellTime is how long a slow follower gets to catch up at the end.
	farewellTime = time.Second
	// maxSocketPath is the shortest limit among the platforms.
	maxSocketPath = 100
)

// socket is the session's private Unix socket, which is opened on first need.
type socket struct {
	mu          sync.Mutex
	listener    net.Listener
	tokens      map[string]access
	connections sync.WaitGroup
}

// access is what a token allows: everything, or else starting one child.
type access struct {
	full   bool
	parent string
	// call is the delegating call, with which its child ends.
	call context.Context
}

// Publish returns the way into the session, with every right, and stores it for the user's other programs.
func (s *Session) Publish() (event.Endpoint, error) {
	path, token, err := s.admit(access{full: true, call: s.lifetime})
	endpoint := event.Endpoint{ID: s.ID, Socket: path, Token: token, Log: s.Path}
	if data, _ := json.Marshal(endpoint); err == nil {
		err = os.WriteFile(history.EndpointPath(s.ID), data, 0o600)
	}
	return endpoint, err
}

// Grant lets its holder start and follow one child of parent, while call lasts.
func (s *Session) Grant(call context.Context, parent string) (*effect.Grant, error) {
	path, token, err := s.admit(access{parent: parent, call: call})
	return &effect.Grant{Socket: path, Token: token}, err
}

func (s *Session) admit(rights access) (path, token string, err error) {
	s.socket.mu.Lock()
	defer s.socket.mu.Unlock()
	if s.socket.listener == nil {
		listener, err := listen()
		if err != nil {
			return "", "", fmt.Errorf("cannot open the session's socket: %w", err)
		}
		s.socket.listener, s.socket.tokens = listener, map[string]access{}
		s.socket.connections.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				s.socket.connections.Go(func() { s.serve(conn) })
			}
		})
	}
	token = rand.Text()
	s.socket.tokens[token] = rights
	context.AfterFunc(rights.call, func() {
		s.socket.mu.Lock()
		defer s.socket.mu.Unlock()
		delete(s.socket.tokens, token)
	})
	return s.socket.listener.Addr().String(), token, nil
}

// listen puts the socket in a new folder that only the user can enter.
func listen() (listener net.Listener, err error) {
	const pattern, name = "cinch-session-*", "socket"
	for _, parent := range []string{os.Getenv("XDG_RUNTIME_DIR"), os.TempDir(), "/tmp"} {
		if !filepath.IsAbs(parent) || len(filepath.Join(parent, pattern, "0123456789", name)) > maxSocketPath {
			continue
		}
		var dir string
		if dir, err = os.MkdirTemp(parent, pattern); err == nil {
			return net.Listen("unix", filepath.Join(dir, name))
		}
	}
	return nil, err
}

func (k *socket) close() {
	k.mu.Lock()
	listener := k.listener
	k.mu.Unlock()
	if listener != nil {
		listener.Close()
		_ = os.Remove(filepath.Dir(listener.Addr().String()))
		k.connections.Wait()
	}
}

// redeem looks a token up, and uses up one that is good only once.
func (k *socket) redeem(command event.Command) (access, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	rights, ok := k.tokens[command.Token]
	switch {
	case rights.full:
	case !ok || rights.call.Err() != nil:
		return rights, errors.New("the token is unknown, used or expired")
	case command.Action != event.Delegate:
		return rights, errors.New("this token is only good for starting one child")
	default:
		delete(k.tokens, command.Token)
	}
	return rights, nil
}

// serve takes one command, and streams what it asks for.
func (s *Session) serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.closed, func() { _ = conn.SetDeadline(time.Now().Add(farewellTime)) })()
	slow := time.AfterFunc(commandTimeout, func() { conn.Close() })
	var command event.Command
	err := json.NewDecoder(io.LimitReader(conn, maxCommandBytes)).Decode(&command)
	slow.Stop()

	connected, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		hangUp()
	}()
	var events iter.Seq[event.Event]
	if err != nil {
		err = fmt.Errorf("not a command: %w", err)
	} else {
		events, err = s.obey(connected, command)
	}
	encoder := json.NewEncoder(conn)
	var reply event.Reply
	if err != nil {
		reply.Error = err.Error()
	}
	if encoder.Encode(reply) != nil || events == nil {
		return
	}
	for e := range events {
		if encoder.Encode(e) != nil {
			return
		}
	}
}

func (s *Session) obey(connected context.Context, command event.Command) (iter.Seq[event.Event], error) {
	rights, err := s.socket.redeem(command)
	turn := Turn{
		Task:     event.Task{Prompt: command.Text, AgentName: command.Agent, Model: command.Model},
		Compacts: command.Action == event.Compact, HandsOff: command.Action == event.HandOff, Label: command.Label, Replaces: command.Replaces,
	}
	switch {
	case err != nil:
	case command.Action == event.Follow:
		return s.Log.Follow(connected, command.After), nil
	case command.Action == event.Delegate && command.Task != nil && strings.TrimSpace(command.Task.Prompt) != "":
		return s.runChild(connected, rights, *command.Task)
	case command.Action == event.Prompt || turn.Compacts || turn.HandsOff:
		_, err = s.Begin(turn)
	case command.Action == event.Steer:
		err = s.send(turn, &s.steering)
	case command.Action == event.Queue:
		err = s.send(turn, &s.queued)
	case command.Action == event.Amend && command.Event != nil:
		err = s.Amend(*command.Event)
	case command.Action == event.Reload:
		err = s.options.Reload(s.lifetime)
	case command.Action == event.Respond && command.Answer != nil:
		err = s.respond(*command.Answer)
	case command.Action == event.Cancel:
		s.cancel()
	case command.Action == event.Shutdown:
		s.end()
		return s.Log.Follow(connected, math.MaxInt32), nil // which ends with the session
	default:
		err = fmt.Errorf("the action %q is unknown, or lacks its answer, event or task", command.Action)
	}
	return nil, err
}

// runChild starts a child, and returns its events up to its stop.
func (s *Session) runChild(connected context.Context, rights access, task event.Task) (iter.Seq[event.Event], error) {
	ctx, cancel := context.WithCancel(rights.call)
	context.AfterFunc(connected, cancel)
	after := s.Log.length()
	if rights.full {
		after = 0
	}
	events := s.Log.Follow(connected, after)
	child, err := s.delegate(ctx, rights.parent, task)
	if err != nil {
		return nil, err
	}
	return func(yield func(event.Event) bool) {
		for e := range events {
			// A client with no parent agent hears of skipped config in no other way.
			relevant := e.Agent == child || rights.full && e.Agent == event.MainAgent && e.Type == event.TypeNotice
			if relevant && (!yield(e) || e.Type == event.TypeStop) {
				return
			}
		}
	}, nil
}
