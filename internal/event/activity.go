package event

import (
	"cmp"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// Activity says in one line what a call is about to do. It goes by the effects,
// so it needs no knowledge of the tool.
func (j Judged) Activity(ws workspace.Workspace) string {
	var subjects []string
	for _, e := range j.Effects {
		if e.Kind == effect.Exec {
			subjects = []string{e.Script.Text}
			break
		}
		if subject := cmp.Or(ws.Name(e.Path), e.URL, e.Agent); subject != "" && subject != "." {
			subjects = append(subjects, subject)
		}
	}
	return strings.TrimSpace(j.Tool + " " + cli.OneLine(strings.Join(slices.Compact(subjects), ", "), 100))
}
