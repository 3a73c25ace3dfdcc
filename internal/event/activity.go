package event

import (
	"encoding/json"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// Activity says in one line what the call of a verdict event is about to do. It
// needs no knowledge of the tool: it shows the command, or the files written,
// or else the call's first text argument.
func (s *State) Activity(verdict Event, ws workspace.Workspace) string {
	var subjects []string
	for _, e := range verdict.Judged.Effects {
		if e.Kind == effect.Exec {
			subjects = []string{e.Script.Text}
			break
		} else if e.Kind == effect.Write {
			subjects = append(subjects, ws.Name(e.Path))
		}
	}
	if messages := s.Agents[verdict.Agent].Messages; len(subjects) == 0 {
		subjects = []string{ws.Name(subjectOf(messages, verdict.Judged.CallID))}
	}
	return strings.TrimSpace(verdict.Judged.Tool + " " + cli.OneLine(strings.Join(subjects, ", "), 100))
}

// subjectOf returns the id itself for an attachment, which no model asked for.
func subjectOf(messages []*Message, callID string) string {
	for _, message := range slices.Backward(messages) {
		if i := slices.IndexFunc(message.Calls, func(call Call) bool { return call.ID == callID }); i >= 0 {
			return firstText(message.Calls[i].Arguments)
		}
	}
	return callID
}

func firstText(object string) (text string) {
	decoder := json.NewDecoder(strings.NewReader(object))
	for _, err := decoder.Token(); err == nil && text == "" && decoder.More(); {
		var value any
		if _, err = decoder.Token(); err == nil && decoder.Decode(&value) == nil {
			text, _ = value.(string)
		}
	}
	return text
}
