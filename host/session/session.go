// Package session is the log's only writer. It runs agents' turns, holds their
// questions open until someone answers, and serves the session's socket.
package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cinch/internal/config"
	"cinch/internal/event"
)

// A Turn is one task for one agent.
type Turn struct {
	// Agent is the agent's id, and Parent that of the agent that delegated.
	Agent, Parent string
	event.Task
	// Input was piped in beside the prompt.
	Input string
	// Compacts marks a turn that only summarises the context.
	Compacts bool
}

// Options configure a session.
type Options struct {
	Workspace string
	// Secrets are kept out of the log.
	Secrets []string
	// Attended means that someone may answer approvals and questions.
	Attended bool
	// Run carries a turn out.
	Run func(context.Context, Turn) event.Stop
	// Reload reads the configuration again.
	Reload func(context.Context) error
	// Resume is the id of a session to go on with, or [Latest].
	Resume string
	// Unstored keeps the log in memory.
	Unstored bool
}

// A Session is one conversation, with all its agents.
type Session struct {
	Log  *Log
	ID   string
	Path string
	// Inherited is how many events earlier processes had logged.
	Inherited int

	options Options
	// lifetime ends with the session, and every turn with it.
	lifetime context.Context
	end      context.CancelFunc
	turns    sync.WaitGroup
	socket   socket
	// release lets another process resume the session.
	release func()

	mu         sync.Mutex
	cancelTurn context.CancelFunc // nil while the main agent is idle
	children   int
	waiting    map[int]chan event.Answer
}

// New starts a session, or resumes one. It ends when ctx does.
func New(ctx context.Context, options Options) (*Session, error) {
	s := &Session{options: options, waiting: map[int]chan event.Answer{}, release: func() {}}
	open := s.create
	if options.Resume != "" {
		open = s.resume
	}
	if err := open(); err != nil {
		s.release()
		return nil, err
	}
	s.lifetime, s.end = context.WithCancel(ctx)
	return s, nil
}

// Done is closed when the session has been told to end.
func (s *Session) Done() <-chan struct{} { return s.lifetime.Done() }

// Close stops every turn, lets followers catch up, and closes the log.
func (s *Session) Close() error {
	s.mu.Lock()
	s.end() // under the lock, so that no turn starts after it
	s.mu.Unlock()
	s.turns.Wait()
	err := s.Log.close()
	s.socket.close()
	s.release()
	return err
}

var errEnded = errors.New("the session has ended")

// Begin starts a turn of the main agent. The channel tells how it stopped.
func (s *Session) Begin(turn Turn) (<-chan event.Stop, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case strings.TrimSpace(turn.Prompt) == "" && !turn.Compacts:
		return nil, errors.New("the prompt is empty")
	case s.cancelTurn != nil:
		return nil, errors.New("the agent is still working; wait for its stop event, or cancel it")
	case s.lifetime.Err() != nil:
		return nil, errEnded
	}
	ctx, cancel := context.WithCancel(s.lifetime)
	s.cancelTurn = cancel
	stopped := make(chan event.Stop, 1)
	s.turns.Go(func() {
		defer cancel()
		turn.Agent = event.MainAgent
		stop := s.options.Run(ctx, turn)
		s.mu.Lock() // whoever sees the stop can prompt again at once
		defer s.mu.Unlock()
		s.cancelTurn = nil
		stopped <- s.logStop(event.MainAgent, stop)
	})
	return stopped, nil
}

func (s *Session) cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelTurn != nil {
		s.cancelTurn()
	}
}

// delegate starts a child, which runs until ctx or the session ends.
func (s *Session) delegate(ctx context.Context, parent string, task event.Task) (child string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		return "", errEnded
	}
	s.children++
	child = fmt.Sprintf("agent-%d", s.children)
	ctx, cancel := context.WithCancel(ctx)
	s.turns.Go(func() {
		defer cancel()
		defer context.AfterFunc(s.lifetime, cancel)()
		s.logStop(child, s.options.Run(ctx, Turn{Agent: child, Parent: parent, Task: task}))
	})
	return child, nil
}

func (s *Session) logStop(agent string, stop event.Stop) event.Stop {
	if _, err := s.Log.Append(event.Event{Agent: agent, Type: event.TypeStop, Stop: &stop}); err != nil && stop.Reason == event.Done {
		stop.Reason, stop.Error = event.Failed, err.Error()
	}
	return stop
}

// Ask logs an approval or a question, and waits for its answer. With nobody
// attending, or once ctx ends, the answer is no.
func (s *Session) Ask(ctx context.Context, e event.Event) event.Answer {
	if !s.options.Attended {
		return event.Answer{Reason: "nobody is there to ask"}
	}
	answered := make(chan event.Answer, 1)
	s.mu.Lock()
	seq, _ := s.Log.Append(e)
	s.waiting[seq] = answered
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { _ = s.respond(event.Answer{To: seq, Reason: "the turn was interrupted"}) })()
	return <-answered
}

func (s *Session) respond(answer event.Answer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer.Scope != "" && !slices.Contains(config.Scopes, answer.Scope) {
		return fmt.Errorf("the scope must be one of %v", config.Scopes)
	}
	answered, ok := s.waiting[answer.To]
	if !ok {
		return fmt.Errorf("event %d awaits no answer", answer.To)
	}
	delete(s.waiting, answer.To)
	logged := answer
	logged.Content = nil
	_, err := s.Log.Append(event.Event{Agent: s.Log.asker(answer.To), Type: event.TypeAnswer, Answer: &logged})
	answered <- answer
	return err
}
