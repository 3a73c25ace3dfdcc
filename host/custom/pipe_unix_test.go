//go:build unix

package custom

import (
	"syscall"
	"testing"
)

func TestPipesAreNotOpened(t *testing.T) {
	w := newWorld(t, "ws/.github/agents/good.md", described, "ws/.github/skills/s/notes.md", "", "ws/.vscode/.keep", "")
	for _, path := range []string{"AGENTS.md", ".claude", ".github/agents/a.md", ".github/skills/s/SKILL.md", ".vscode/settings.json"} {
		w.must(syscall.Mkfifo(w.path("ws/"+path), 0o600))
	}
	l := w.load()
	equal(t, "agents", names(l.Agents), "good")
	equal(t, "problems", w.problems(l), "ws/.github/agents/a.md:0! ws/.github/skills/s:0! ws/.vscode/settings.json:0! ws/AGENTS.md:0!")
}
