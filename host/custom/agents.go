package custom

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/event"
)

// An Agent is a prompt with its tools and model.
type Agent struct {
	File
	Tools Tools `json:"-"`
	// Models are as the file spells them, the preferred first.
	Models []string `json:"models,omitempty"`
	Effort string   `json:"-"`
	// IsForUsers and IsForModels say who may choose it.
	IsForUsers  bool            `json:"userInvocable"`
	IsForModels bool            `json:"subagent"`
	Handoffs    []event.Handoff `json:"handoffs,omitempty"`
	// ReadOnly means that neither it nor its children can change the workspace.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Plans means that its answer is kept as the session's plan.
	Plans bool `json:"-"`
	// Hooks is the front matter's value as JSON, if it has one.
	Hooks []byte `json:"-"`

	// subagents names those that it may start, in which * stands for all that are for models.
	subagents []string
	// The lines on which it names other agents.
	subagentsLine, handoffsLine int
}

func parseAgent(d *document) *Agent {
	name := strings.ToLower(d.Name)
	a := &Agent{
		File:        d.File,
		Tools:       d.tools(),
		Models:      d.models(),
		Effort:      strings.ToLower(cmp.Or(d.text("reasoningeffort"), d.text("effort"))),
		IsForUsers:  d.flag("userinvocable", d.flag("userinvokable", true, true), true),
		IsForModels: !d.flag("disablemodelinvocation", !d.flag("infer", true, false), true),
		Handoffs:    d.handoffs(),
		ReadOnly:    d.flag("readonly", false, true),
		Plans:       d.flag("plans", name == "plan", false) && name != "ask" && name != "explore",
	}
	switch mode := d.text("permissionmode"); strings.ToLower(mode) {
	case "plan":
		a.ReadOnly = true
	case "", "default":
	default:
		d.report("permissionmode", "the permission mode %q is not honoured: the session's level applies", mode)
	}
	// People choose these three because they change nothing, whichever file defines them.
	if name == "plan" || name == "ask" || name == "explore" {
		if a.ReadOnly = true; !d.flag("readonly", true, true) {
			d.report("readonly", "an agent named %s is always read-only; give it another name", d.Name)
		}
	}
	a.subagents, a.subagentsLine, a.handoffsLine = a.Tools.subagents, cmp.Or(d.fields["agents"].line, d.fields["tools"].line), d.fields["handoffs"].line
	if d.has("agents") {
		var ok bool
		if a.subagents, ok = d.list("agents"); !ok {
			d.report("agents", "agents must be a list of names; this agent may start none")
		}
	} else if a.subagents == nil {
		a.subagents = []string{"*"}
	}
	if hooks := d.fields["hooks"].value; hooks != nil {
		if _, ok := hooks.(map[string]any); ok {
			a.Hooks, _ = json.Marshal(hooks) // a field holds only what JSON can
		} else {
			d.report("hooks", "hooks must map events to commands, in valid YAML; none of them runs")
		}
	}
	d.reportUnhonoured()
	return a
}

func (d *document) handoffs() (handoffs []event.Handoff) {
	value := d.fields["handoffs"].value
	entries, ok := value.([]any)
	if !ok && value != nil {
		entries = []any{value}
	}
	for i, entry := range entries {
		written, _ := entry.(map[string]any)
		texts := map[string]string{}
		for key, value := range written {
			text, _ := asText(value)
			texts[foldKey(key)] = strings.TrimSpace(text)
		}
		h := event.Handoff{Label: oneLine(texts["label"]), Agent: texts["agent"], Prompt: texts["prompt"], Model: texts["model"]}
		if h.Send, _ = asFlag(texts["send"]); h.Label == "" || h.Agent == "" {
			d.report("handoffs", "handoff %d needs a label and an agent, and is left out", i+1)
			continue
		}
		handoffs = append(handoffs, h)
	}
	return handoffs
}

// missingAgents reports the subagents and handoffs that lead nowhere.
func (l *Library) missingAgents() (problems []Problem) {
	for _, a := range l.Agents {
		check := func(name string, line int) {
			if name != "*" && l.Agent(name) == nil {
				problems = append(problems, Problem{Path: a.Path, Line: line, Text: fmt.Sprintf("there is no agent %q", name)})
			}
		}
		for _, name := range a.subagents {
			check(name, a.subagentsLine)
		}
		for _, handoff := range a.Handoffs {
			check(handoff.Agent, a.handoffsLine)
		}
	}
	return problems
}

// Agent finds one by its name or its file's, in any letter case. It returns nil if there is none.
func (l *Library) Agent(name string) *Agent {
	agent := named(l.Agents, oneLine(name))
	if agent == nil && strings.EqualFold(name, "edit") { // VS Code's former mode
		return l.Agent("Agent")
	}
	return agent
}

// Subagents returns those that an agent may start. One that it names need not be for models.
func (l *Library) Subagents(parent *Agent) []*Agent {
	names := []string{"*"}
	if parent != nil {
		names = parent.subagents
	}
	chosen := map[*Agent]bool{}
	for _, name := range names {
		chosen[l.Agent(name)] = true
	}
	takesAll := slices.Contains(names, "*")
	return slices.DeleteFunc(slices.Clone(l.Agents), func(a *Agent) bool { return !chosen[a] && (!takesAll || !a.IsForModels) })
}
