package mcpclient

import (
	"errors"

	"cinch/internal/config"
)

// State is how a server is doing.
type State string

// The states.
const (
	Idle      State = "idle" // its tools are known, and it starts when one is used
	Starting  State = "starting"
	Running   State = "running"
	NeedsUser State = "needs-login" // for a sign-in or an input
	Failed    State = "failed"
)

// A Status describes one server. Nothing in it is secret.
type Status struct {
	Name      string           `json:"name"`
	State     State            `json:"state"`
	Source    string           `json:"source"`
	Transport config.Transport `json:"transport,omitempty"`
	Target    string           `json:"target"`
	// Tools holds the server's own names of those that are offered.
	Tools []string `json:"tools"`
	Error string   `json:"error,omitempty"`
}

// Statuses describes each server as it is now.
func (p *Pool) Statuses() []Status {
	set, tools := p.current.Load(), map[*server][]string{}
	for _, tool := range set.tools {
		tools[tool.server] = append(tools[tool.server], tool.OwnName)
	}
	statuses := make([]Status, len(set.servers))
	for i, s := range set.servers {
		c := s.config()
		state, _, err := s.state()
		statuses[i] = Status{Name: s.name, State: state, Source: c.Source, Transport: c.Transport, Target: c.Target, Tools: append([]string{}, tools[s]...)}
		if err != nil {
			statuses[i].Error = err.Error()
		}
	}
	return statuses
}

var errAsking = errors.New("it is waiting for your answer")

// state also returns the tools, if they are known, and what is wrong, if anything.
func (s *server) state() (State, *listing, error) {
	s.mu.Lock()
	a, l, asks := s.attempt, s.listing, s.askers > 0
	s.mu.Unlock()
	switch {
	case asks:
		return NeedsUser, l, errAsking
	case a == nil && l != nil:
		return Idle, l, nil
	case a == nil || !a.isDone():
		return Starting, l, nil
	case errors.Is(a.err, errLogin):
		return NeedsUser, l, a.err
	case a.err != nil || !a.conn.works():
		return Failed, l, a.failure()
	}
	return Running, l, nil
}

// A setupError is a failure that only the user can cure, so that trying again is useless.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

func needsUser(err error) bool {
	_, ok := errors.AsType[setupError](err)
	return ok
}
