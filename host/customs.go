package host

import (
	"fmt"
	"slices"

	"cinch/host/custom"
	"cinch/host/hooks"
	"cinch/internal/config"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// customs are a team's and a user's own files, as they were read at one time.
type customs struct {
	*custom.Library
	hooks hooks.Set
	// agentHooks has all the hooks of each agent that adds some.
	agentHooks   map[*custom.Agent]hooks.Set
	hookProblems []error
}

func loadCustoms(ws workspace.Workspace, loader *config.Loader, p policy.Policy) *customs {
	c := &customs{Library: custom.Load(ws, policy.NewGuard(ws, p.Guarded())), agentHooks: map[*custom.Agent]hooks.Set{}}
	c.hooks, c.hookProblems = hooks.Load(ws, loader)
	for _, agent := range c.Agents {
		if agent.Hooks != nil {
			set, problems := c.hooks.With(loader, agent.Path, agent.Hooks, agent.Scope == custom.OfProject)
			c.agentHooks[agent], c.hookProblems = set, append(c.hookProblems, problems...)
		}
	}
	return c
}

func (c *customs) hooksOf(agent *custom.Agent) hooks.Set {
	if set, ok := c.agentHooks[agent]; ok {
		return set
	}
	return c.hooks
}

// problems tells of the files that are left out, and then of what is ignored in others.
func (c *customs) problems(ws workspace.Workspace, problems []custom.Problem) (grave, mild []string) {
	for _, problem := range problems {
		place := ws.Name(problem.Path)
		if problem.Line > 0 {
			place += fmt.Sprint(":", problem.Line)
		}
		if problem.IsFatal {
			grave = append(grave, place+" is left out: "+problem.Text)
		} else {
			mild = append(mild, place+": "+problem.Text)
		}
	}
	for _, problem := range c.hookProblems {
		if hooks.IsMild(problem) {
			mild = append(mild, problem.Error())
		} else {
			grave = append(grave, problem.Error())
		}
	}
	return grave, mild
}

// briefProblems are for every start.
func (c *customs) briefProblems(ws workspace.Workspace) []string {
	const most = 3
	grave, _ := c.problems(ws, c.Problems)
	if len(grave) > most+1 {
		return append(slices.Clip(grave[:most]), fmt.Sprintf("%d more files have faults; see 'cinch doctor'", len(grave)-most))
	}
	return grave
}
