package host

import (
	"slices"
	"strings"

	"cinch/host/prompt"
	"cinch/host/window"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

func (a agent) planPath() string { return history.PlanPath(a.sessionID) }

func (a agent) readPlan() string { return history.Plan(a.sessionID) }

// isPlan looks for a heading that says so, outside code blocks.
func isPlan(answer string) bool {
	for i, prose := range strings.Split(answer, "```") {
		for line := range strings.Lines(strings.ToLower(prose)) {
			if i%2 == 0 && line[0] == '#' && strings.HasPrefix(strings.TrimLeft(line, "#* "), "plan") {
				return true
			}
		}
	}
	return false
}

// keepPlan saves an answer as the plan, and returns its path if this turn has made one. A plan
// that has changed during the turn stays, as does one that the answer only talks about.
func (a agent) keepPlan(before, answer string) string {
	if a.readPlan() != before {
		return a.planPath()
	} else if strings.TrimSpace(answer) == "" || before != "" && !isPlan(answer) {
		return ""
	}
	var err error
	if before != "" { // the user may have edited it
		err = workspace.WritePrivate(strings.TrimSuffix(a.planPath(), ".md")+"-previous.md", []byte(before+"\n"))
	}
	if err == nil {
		err = workspace.WritePrivate(a.planPath(), []byte(strings.TrimSpace(answer)+"\n"))
	}
	if err != nil {
		a.notify("the plan could not be saved: " + err.Error())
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
