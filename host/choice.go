package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cinch/host/custom"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/policy"
)

const defaultAgent, ownHarness = "Agent", "cinch"

// choose prefers the turn's word. Flags and settings come next until the main agent has
// run in this process, and from then on what it last had.
func (h *host) choose(turn session.Turn) event.Choice {
	first, second := event.Choice{Agent: h.options.agent, Model: h.settings.Model.Name, Harness: h.options.harness}, event.Choice{}
	if h.session != nil {
		second = cmp.Or(h.session.Log.Agent(event.MainAgent).Start, &event.Start{}).Chosen
	}
	if h.hasRun.Load() {
		first, second = second, first
	}
	chosen := event.Choice{
		Agent: cmp.Or(turn.AgentName, first.Agent, second.Agent, defaultAgent), Model: cmp.Or(turn.Model, first.Model, second.Model),
		Harness: cmp.Or(first.Harness, second.Harness),
	}
	if chosen.Harness == ownHarness {
		chosen.Harness = ""
	}
	return chosen
}

// newMain makes the main agent for a turn. A prompt file has its way with the agent, the
// tools and the model, but does not lift read-only from the agent that the user chose.
func (h *host) newMain(turn session.Turn) (a agent, err error) {
	a = h.plainAgent()
	a.chosen = h.choose(turn)
	if a.role, err = a.findAgent(a.chosen.Agent); err != nil {
		return a, err
	}
	a.chosen.Agent, a.readOnly = a.role.Name, a.role.ReadOnly
	file, _ := a.promptFile(turn.Prompt)
	file = cmp.Or(file, &custom.Prompt{})
	if role := a.customs.Agent(file.Agent); role != nil && file.Agent != "" {
		if a.readOnly && !role.ReadOnly {
			a.tellOnce(fmt.Sprintf("/%s can change nothing while the agent is %s", file.Name, a.role.Name))
		}
		a.role, a.readOnly = role, a.readOnly || role.ReadOnly
	} else if file.Agent != "" {
		return a, fmt.Errorf("/%s is for the agent %q, and there is none of that name; see 'cinch agents'", file.Name, file.Agent)
	}
	if a.allowed, a.listedIn = a.role.Tools, a.role.File; file.Tools.IsSet() {
		a.allowed, a.listedIn = file.Tools, file.File
	}
	if a.modelName = turn.Model; a.modelName == "" {
		a.modelName = a.modelFor("/"+file.Name, file.Models, a.modelFor(a.role.Name, a.role.Models, a.chosen.Model))
	}
	return a, nil
}

// newChild inherits its parent's limits, but not its list of tools.
func (h *host) newChild(turn session.Turn) (a agent, err error) {
	parent, ok := h.working.Load(turn.Parent)
	if !ok { // a client delegates
		if parent, err = h.newMain(session.Turn{}); err != nil {
			return a, err
		}
	} else if limit := int(*h.settings.Limits.Subagents); int(h.delegated.Add(1)) > limit {
		return a, fmt.Errorf("this turn has started %s, which is the limit (limits.subagents); do the rest yourself", cli.Count(limit, "subagent"))
	}
	a = parent.(agent)
	if a.role, err = a.findSubagent(turn.AgentName); err != nil {
		return a, err
	}
	a.allowed, a.listedIn = a.role.Tools, a.role.File
	a.id, a.depth, a.readOnly = turn.Agent, a.depth+1, a.readOnly || a.role.ReadOnly || turn.ReadOnly
	denied, err := policy.ParseRules(policy.Deny, "the subagent server's --deny", turn.Deny)
	if a.denied = slices.Concat(a.denied, denied); err != nil {
		return a, err
	}
	narrowed := h.ws
	narrowed.Fence = a.fence
	if narrowed, err = narrowed.Narrow(turn.Fence); err != nil {
		return a, err
	}
	if a.fence = narrowed.Fence; turn.Model == "" {
		a.modelName = a.modelFor(a.role.Name, a.role.Models, a.modelName)
	} else if a.modelName, ok = a.models().Choose([]string{turn.Model}); !ok {
		m := a.models()
		return a, fmt.Errorf("the model %q is not configured; leave model out, or use %s", turn.Model, strings.Join(slices.Compact([]string{m.Main, m.Plan, m.Fast}), " or "))
	}
	return a, nil
}

func (a agent) findAgent(name string) (*custom.Agent, error) {
	if role := a.customs.Agent(name); role != nil {
		return role, nil
	}
	return nil, cli.Usagef("there is no agent %q; see 'cinch agents'", name)
}

// subagents are those that the agent may start.
func (a agent) subagents() []*custom.Agent {
	if a.depth >= int(*a.settings.Limits.SubagentDepth) {
		return nil
	}
	return a.customs.Subagents(a.role)
}

func (a agent) findSubagent(name string) (*custom.Agent, error) {
	available := a.subagents()
	if role := a.customs.Agent(cmp.Or(name, defaultAgent)); slices.Contains(available, role) {
		return role, nil
	} else if name == "" && len(available) == 1 {
		return available[0], nil
	}
	names := make([]string, len(available))
	for i, role := range available {
		names[i] = role.Name
	}
	return nil, fmt.Errorf("there is no agent %q to start; there are: %s", cmp.Or(name, defaultAgent), cli.OneLine(cmp.Or(strings.Join(names, ", "), "none"), 2000))
}

func (a agent) models() custom.Models {
	main, configured := a.chosen.Model, a.settings.Model
	models := custom.Models{Main: main, Fast: cmp.Or(configured.Fast, main), Plan: cmp.Or(configured.Plan, main)}
	models.Others = a.catalog.Others(main, models.Fast, models.Plan)
	return models
}

// modelFor returns the first model that there is of those which a file wants.
func (a agent) modelFor(file string, wanted []string, otherwise string) string {
	if len(wanted) == 0 || strings.EqualFold(wanted[0], "inherit") {
		return otherwise
	}
	name, ok := a.models().Choose(wanted)
	if !ok {
		a.tellOnce(fmt.Sprintf("%s wants the model %s, which is not configured; it runs on %s", file, strings.Join(wanted, " or "), otherwise))
		return otherwise
	}
	return name
}

// promptFile returns the one that a request starts with, if any, and the words after its name.
func (a agent) promptFile(text string) (file *custom.Prompt, arguments string) {
	text, ok := strings.CutPrefix(strings.TrimSpace(text), "/")
	if !ok {
		return nil, ""
	}
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	return a.customs.Prompt(text[:end]), strings.TrimSpace(text[end:])
}
