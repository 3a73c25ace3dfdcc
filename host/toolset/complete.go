package toolset

import (
	"encoding/json"
	"errors"

	"cinch/internal/event"
)

func (s *Set) complete(arguments json.RawMessage) (*event.Message, error) {
	var args struct {
		Summary string
		Blocked bool
	}
	if json.Unmarshal(arguments, &args) != nil {
		return nil, errors.New("summary must be a string, and blocked true or false.")
	}
	if s.Completed = (&event.Stop{Reason: event.Done, Answer: args.Summary}); args.Blocked {
		s.Completed.Reason, s.Completed.Error = event.Blocked, "the agent is blocked"
	}
	return &event.Message{Text: "Noted, unless a call beside this one has failed."}, nil
}
