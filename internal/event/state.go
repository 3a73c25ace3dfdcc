package event

import (
	"slices"

	"cinch/internal/effect"
)

// State is what a session's events add up to. Its zero value is ready to use.
type State struct {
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
	Requests []*Message
	// Answered counts the first of those, after which the agent has ended a turn.
	Answered int
	// Todos is its latest todo list.
	Todos string
	// Last is the Seq of its latest event.
	Last int
	// Calls counts its tool calls.
	Calls int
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
	switch e.Type {
	case TypeStart:
		agent.Start = e.Start
	case TypeMessage:
		agent.add(e.Message)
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

func (a *Agent) add(m *Message) {
	a.Messages, a.Calls = append(a.Messages, m), a.Calls+len(m.Calls)
	if m.Role == User && m.Text != "" {
		a.Requests = append(a.Requests, m)
	}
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
