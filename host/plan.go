package host

import (
	"slices"
	"strings"

	"cinch/host/prompt"
	"cinch/host/window"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

const maxPlanBytes = 1 << 20

// readPlan returns "" if the session has none.
func (a agent) readPlan() string {
	data, _ := workspace.ReadFile(a.planPath(), maxPlanBytes)
	encoding, _ := workspace.Sniff(data)
	return strings.TrimSpace(strings.ReplaceAll(string(encoding.Decode(data)), "\r\n", "\n"))
}

// keepPlan saves an answer as the plan, and returns its path. A plan that has changed during
// the turn stays, as does one that the answer only talks about, having no heading of its own.
func (a agent) keepPlan(before, answer string) string {
	now, hasHeading := a.readPlan(), strings.Contains("\n"+answer, "\n# ")
	if now == before && strings.TrimSpace(answer) != "" && (now == "" || hasHeading) {
		if err := workspace.WritePrivate(a.planPath(), []byte(strings.TrimSpace(answer)+"\n")); err != nil {
			a.notify("the plan could not be saved: " + err.Error())
			return ""
		}
	} else if now == "" {
		return ""
	}
	return a.planPath()
}

// plan shows the main agent its plan, unless some messages hold that very text.
func (c *conversation) plan(messages []*event.Message) string {
	if c.isChild() {
		return ""
	}
	plan := c.readPlan()
	if plan == "" {
		return ""
	}
	section := prompt.Render("plan", map[string]string{"path": c.planPath()}) + "\n" + window.Section("plan", window.Clip(plan, c.window.Room()/5))
	if slices.ContainsFunc(messages, func(m *event.Message) bool {
		return strings.TrimSpace(m.Text) == plan || strings.Contains(m.Context, strings.TrimSpace(section))
	}) {
		return ""
	}
	return section
}
