package event

// State is what a session's events add up to. Its zero value is ready to use.
type State struct {
	Agents map[string]*Agent
	// Open holds the approvals and questions that await an answer, by Seq.
	Open map[int]Event
	// Usage includes every child's.
	Usage Usage
}

// Agent is the state of one agent. Start and Messages are the model's context.
type Agent struct {
	Start    *Start
	Messages []*Message
	// Last is the Seq of its latest event.
	Last int
	// Calls counts its tool calls.
	Calls int
}

// Apply adds the next event.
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
		agent.Messages = append(agent.Messages, e.Message)
		agent.Calls += len(e.Message.Calls)
		s.Usage = s.Usage.Plus(e.Message.Usage)
	case TypeApproval, TypeQuestion:
		s.Open[e.Seq] = e
	case TypeAnswer:
		delete(s.Open, e.Answer.To)
	}
}
