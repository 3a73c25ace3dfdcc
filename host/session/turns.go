package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/event"
)

// maxWaitingMessages is more than a person types while an agent works.
const maxWaitingMessages = 100

var (
	errEnded = errors.New("the session has ended")
	errBusy  = errors.New("the agent is still working; wait for its stop event, or cancel it")
	errEmpty = errors.New("the prompt is empty")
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
	// HandsOff marks a turn that takes the handoff with the Label, or else the first.
	HandsOff bool
	Label    string
	// Replaces is the Seq of a request that this one takes the place of.
	Replaces int
}

// Begin starts a turn of the main agent. The channel tells how it stopped, or how the
// last did of those that were queued behind it.
func (s *Session) Begin(turn Turn) (<-chan event.Stop, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.begin(turn)
}

func (s *Session) begin(turn Turn) (<-chan event.Stop, error) {
	switch {
	case strings.TrimSpace(turn.Prompt) == "" && !turn.Compacts && !turn.HandsOff:
		return nil, errEmpty
	case s.cancelTurn != nil:
		return nil, errBusy
	case s.lifetime.Err() != nil || s.hasBegun && s.options.BeginsOnce:
		return nil, errEnded
	}
	ctx, cancel := context.WithCancel(s.lifetime)
	s.cancelTurn, s.hasBegun = cancel, true
	stopped := make(chan event.Stop, 1)
	s.turns.Go(func() {
		defer cancel()
		var stop event.Stop
		for next := &turn; next != nil; {
			next.Agent = event.MainAgent
			stop, next = s.finish(s.options.Run(ctx, *next))
		}
		stopped <- stop
	})
	return stopped, nil
}

// finish logs the main agent's stop, and returns the turn that has waited for it. Whoever
// sees a stop with none behind it can prompt again at once.
func (s *Session) finish(stop event.Stop) (event.Stop, *Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := slices.Concat(s.steering, s.queued)
	s.steering, s.queued = nil, nil
	if stop.Reason != event.Done {
		for _, turn := range waiting {
			s.Log.Notice(event.MainAgent, "not sent, as the turn before it did not finish: "+turn.Prompt)
		}
	}
	if stop = s.logStop(event.MainAgent, stop); stop.Reason == event.Done && len(waiting) > 0 {
		s.queued = waiting[1:]
		return stop, &waiting[0]
	}
	s.cancelTurn = nil
	return stop, nil
}

// send starts a turn if the main agent is idle, and otherwise adds it to a list of those that wait.
func (s *Session) send(turn Turn, list *[]Turn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.begin(turn); !errors.Is(err, errBusy) {
		return err
	}
	if len(*list) >= maxWaitingMessages {
		return fmt.Errorf("%d messages are waiting already", maxWaitingMessages)
	}
	*list = append(*list, turn)
	s.Log.Notice(event.MainAgent, "waiting to be sent: "+turn.Prompt)
	return nil
}

// Steering hands over what the user has said since the main agent last asked.
func (s *Session) Steering() (turns []Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	turns, s.steering = s.steering, nil
	return turns
}

// Amend logs a title, or a rewind of the idle main agent.
func (s *Session) Amend(e event.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch main := s.Log.Agent(event.MainAgent); {
	case e.Type == event.TypeTitle && e.Message != nil:
		e = event.Event{Type: e.Type, Message: &event.Message{Role: event.User, Text: e.Message.Text}}
	case e.Type != event.TypeRewind || e.Rewind == nil:
		return errors.New("only a title or a rewind can be added")
	case s.cancelTurn != nil:
		return errBusy
	case !main.CanRewind(e.Rewind.Request):
		return errors.New("the conversation has no such point to go to")
	default:
		e = event.Event{Type: e.Type, Rewind: e.Rewind}
	}
	e.Agent = event.MainAgent
	_, err := s.Log.Append(e)
	return err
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
