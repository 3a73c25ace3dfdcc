// Package session is the log's only writer. It runs agents' turns, holds their
// questions open until someone answers, and serves the session's socket.
package session

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/history"
)

// Options configure a session.
type Options struct {
	ID string
	// Resumes means that the session exists. If its Place is set, it moves there.
	Resumes bool
	event.Place
	// Secrets are kept out of the log.
	Secrets []string
	// Attended means that someone may answer approvals and questions.
	Attended bool
	// Run carries a turn out.
	Run func(context.Context, Turn) event.Stop
	// Reload reads the configuration again.
	Reload func(context.Context) error
	// BeginsOnce refuses further turns once the main agent has come to rest.
	BeginsOnce bool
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
	// closed ends once the log has.
	closed     context.Context
	markClosed context.CancelFunc
	turns      sync.WaitGroup
	socket     socket
	// release lets another process resume the session.
	release func()

	mu         sync.Mutex
	cancelTurn context.CancelFunc // nil while the main agent is idle
	hasBegun   bool
	// steering and queued wait for the main agent's next round, and for its stop.
	steering, queued []Turn
	children         int
	waiting          map[int]chan event.Answer
}

// New starts a session, or resumes one. It ends when ctx does.
func New(ctx context.Context, options Options) (*Session, error) {
	s := &Session{ID: options.ID, Path: history.Path(options.ID), options: options, waiting: map[int]chan event.Answer{}, release: func() {}}
	open := s.create
	if options.Resumes {
		open = s.resume
	}
	if err := open(); err != nil {
		s.release()
		return nil, err
	}
	s.lifetime, s.end = context.WithCancel(ctx)
	s.closed, s.markClosed = context.WithCancel(context.Background())
	return s, nil
}

// IsAttended reports whether someone may answer.
func (s *Session) IsAttended() bool { return s.options.Attended }

// Done is closed when the session has been told to end.
func (s *Session) Done() <-chan struct{} { return s.lifetime.Done() }

// Close stops every turn, calls last, which may still log, and lets followers catch up.
func (s *Session) Close(last func()) error {
	s.mu.Lock()
	s.end() // under the lock, so that no turn starts after it
	s.mu.Unlock()
	s.turns.Wait()
	last()
	s.Log.index(s.ID)
	s.release() // nothing more is written, and whoever sees the end can resume at once
	err := s.Log.close()
	s.markClosed()
	s.socket.close()
	return err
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
