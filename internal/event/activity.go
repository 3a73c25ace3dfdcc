package event

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// Activity says in one line what a call is about to do. It needs no knowledge of the
// tool: it shows the command, the files written or the URLs, or else the first text argument.
func (c Call) Activity(effects []effect.Effect, ws workspace.Workspace) string {
	var subjects []string
	for _, e := range effects {
		if e.Kind == effect.Exec {
			subjects = []string{e.Script.Text}
			break
		}
		if e.Kind == effect.Write && e.Reach == "" {
			subjects = append(subjects, ws.Name(e.Path))
		} else if e.Kind == effect.Network {
			subjects = append(subjects, cmp.Or(e.Label, e.URL))
		}
	}
	if len(subjects) == 0 {
		subjects = []string{ws.Name(firstText(c.Arguments))}
	}
	return strings.TrimSpace(c.Name + " " + cli.OneLine(strings.Join(subjects, ", "), 100))
}

// Activity is that of a verdict event's call. One that no model made, such as an attachment, shows its id.
func (s *State) Activity(verdict Event, ws workspace.Workspace) string {
	judged := verdict.Judged
	for _, message := range slices.Backward(s.Agents[verdict.Agent].Messages) {
		if i := slices.IndexFunc(message.Calls, func(call Call) bool { return call.ID == judged.CallID }); i >= 0 {
			return message.Calls[i].Activity(judged.Effects, ws)
		}
	}
	return judged.Tool + " " + cli.OneLine(judged.CallID, 100)
}

// firstText returns the first string among some arguments that is no key, at any depth.
func firstText(arguments string) string {
	decoder := json.NewDecoder(strings.NewReader(arguments))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		isKey := strings.HasPrefix(strings.TrimSpace(arguments[decoder.InputOffset():]), ":")
		if text, _ := token.(string); text != "" && !isKey {
			return text
		}
	}
	return ""
}
