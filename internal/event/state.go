package event

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cinch/internal/effect"
	"cinch/internal/policy"
)

const maxTouched = 200

// State is what a session's events add up to. Its zero value is ready to use.
type State struct {
	Place
	Title  string
	Agents map[string]*Agent
	// Open holds the approvals and questions that await an answer, by Seq.
	Open map[int]Event
	// Accounts are in the order of their first use. Usage is their sum.
	Accounts []Account
	Usage    Usage
}

// An Account is what one agent has used of one model.
type Account struct {
	Agent, Model string
	Usage
}

// Agent is the state of one agent. Start and Messages are the model's context.
type Agent struct {
	Start    *Start
	Messages []*Message
	// Requests are all that the user has said, whether or not it is still among the messages.
	Requests []Request
	// Answered counts the first of those, after which the agent has ended a turn.
	Answered int
	// Todos is its latest todo list.
	Todos string
	// Last is the Seq of its latest event.
	Last int
	// Calls counts its tool calls.
	Calls int
	// Touched has the effects of its latest calls, and Acted is when it last spoke or got a result.
	Touched [][]effect.Effect
	Acted   time.Time
	// IsWorking holds from the first event of a turn to its Stop, which is then kept.
	IsWorking bool
	Stop      *Stop
	// Handoffs are those offered since the last request.
	Handoffs []Handoff
	// Workspace is where the session was at its last request.
	Workspace string
	// Rewinds counts how often the messages have been set back, or forward again.
	Rewinds int

	// rested is the agent before this turn, until the turn has its request.
	rested *Agent
	// undone is the agent before the latest rewind, until there is a new request.
	undone *Agent
}

// A Request is something that the user has said.
type Request struct {
	*Message
	Seq    int
	Chosen Choice
	before *Agent
}

// Apply adds the next event. It changes no slice that an [Agent] had before, so a
// copy of one stays good.
func (s *State) Apply(e Event) {
	if s.Agents == nil {
		s.Agents, s.Open = map[string]*Agent{}, map[int]Event{}
	}
	agent := s.Agents[e.Agent]
	if agent == nil {
		agent = &Agent{}
		s.Agents[e.Agent] = agent
	}
	agent.Last = max(agent.Last, e.Seq)
	if (e.Type == TypeStart || e.Type == TypeMessage) && !agent.IsWorking {
		agent.rested, agent.IsWorking = new(*agent), true
	}
	switch e.Type {
	case TypeSession, TypeMove:
		s.Place = e.Session.Place
	case TypeTitle:
		s.Title = e.Message.Text
		s.charge(e.Agent, e.Message)
	case TypeRewind:
		agent.rewind(e.Rewind.Request)
	case TypeStop:
		agent.stop(e.Stop)
	case TypeVerdict:
		if e.Judged.Decision != policy.Deny {
			agent.Touched = append(agent.Touched[max(0, len(agent.Touched)+1-maxTouched):], e.Judged.Effects)
		}
	case TypeStart:
		agent.Start = e.Start
	case TypeMessage:
		agent.add(e.Seq, e.Message, s.Workspace)
		agent.Acted = e.Time
		s.charge(e.Agent, e.Message)
	case TypeCompaction:
		agent.Messages = e.Compaction.Of(agent.Messages)
		s.charge(e.Agent, e.Compaction.Summary)
	case TypeApproval, TypeQuestion:
		s.Open[e.Seq] = e
	case TypeAnswer:
		delete(s.Open, e.Answer.To)
	}
}

// IsWorking reports whether any agent is in a turn.
func (s *State) IsWorking() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Agents)), func(a *Agent) bool { return a.IsWorking })
}

func (a *Agent) stop(stop *Stop) {
	if a.IsWorking, a.Stop, a.rested = false, stop, nil; stop.Handoffs != nil {
		a.Handoffs = stop.Handoffs
	}
	if stop.Reason == Done && len(a.Messages) > 0 && a.Messages[len(a.Messages)-1].Role == Tool { // a call has ended the turn
		a.Answered = len(a.Requests)
	}
}

// RequestNumber returns the Seq of the request that a user knows by its place, counting from 1.
func (a Agent) RequestNumber(number int) (seq int, err error) {
	if number < 1 || number > len(a.Requests) {
		return 0, fmt.Errorf("there is no request %d, as the session has %d; see 'cinch sessions show'", number, len(a.Requests))
	}
	return a.Requests[number-1].Seq, nil
}

// CanRewind reports whether a [Rewind] to a request would do anything.
func (a *Agent) CanRewind(request int) bool { return a.rewound(request) != nil }

func (a *Agent) rewound(request int) *Agent {
	if at := slices.IndexFunc(a.Requests, func(r Request) bool { return r.Seq == request }); at >= 0 {
		then := *a.Requests[at].before
		then.undone = new(*a)
		return &then
	} else if request != 0 {
		return nil
	}
	return a.undone
}

func (a *Agent) rewind(request int) {
	if then := a.rewound(request); then != nil {
		now := *a
		*a = *then
		a.Messages, a.Requests, a.Touched = slices.Clip(a.Messages), slices.Clip(a.Requests), slices.Clip(a.Touched)
		a.Start = cmp.Or(a.Start, now.Start) // which holds the choice of agent
		a.Last, a.Calls, a.IsWorking, a.Rewinds = now.Last, now.Calls, false, now.Rewinds+1
	}
}

func (a *Agent) add(seq int, m *Message, workspace string) {
	if m.Role == User && m.Text != "" {
		a.Requests = append(a.Requests, Request{m, seq, cmp.Or(a.Start, &Start{}).Chosen, cmp.Or(a.rested, new(*a))})
		a.rested, a.undone, a.Handoffs, a.Workspace = nil, nil, nil, workspace
	}
	a.Messages, a.Calls = append(a.Messages, m), a.Calls+len(m.Calls)
	if m.Role == Assistant && len(m.Calls) == 0 && !m.Cut {
		a.Answered = len(a.Requests)
	}
	if todos, ok := m.Meta[effect.TodosKey].(string); ok {
		a.Todos = todos
	}
}

func (s *State) charge(agent string, m *Message) {
	if m == nil || m.Usage == (Usage{}) {
		return
	}
	at := slices.IndexFunc(s.Accounts, func(a Account) bool { return a.Agent == agent && a.Model == m.Model })
	if at < 0 {
		at, s.Accounts = len(s.Accounts), append(s.Accounts, Account{Agent: agent, Model: m.Model})
	}
	s.Accounts[at].Usage, s.Usage = s.Accounts[at].Plus(m.Usage), s.Usage.Plus(m.Usage)
}

// Of returns what a compaction makes of some messages.
func (c *Compaction) Of(messages []*Message) []*Message {
	messages = slices.Clone(messages)
	for _, at := range c.Pruned {
		if at >= 0 && at < len(messages) {
			result := *messages[at]
			result.Text, result.Images, messages[at] = c.Stub, nil, &result
		}
	}
	if c.Summary != nil {
		return slices.Replace(messages, 0, min(max(0, c.Replaced), len(messages)), c.Summary)
	}
	return messages
}

// Unanswered returns the calls of the agent's last reply that have no result.
func (a *Agent) Unanswered() []Call {
	results := 0
	for _, m := range slices.Backward(a.Messages) {
		if m.Role != Tool {
			return m.Calls[min(results, len(m.Calls)):]
		}
		results++
	}
	return nil
}
