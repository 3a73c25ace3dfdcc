// Package policy decides about effects: allow, ask or deny. It is the only
// package that does, under the host and under any other client alike.
package policy

import (
	"cmp"
	"slices"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// Level is how much runs unasked when no rule speaks.
type Level string

// The levels.
const (
	Default Level = "default"
	// Client leaves commands and URLs to a client that prompts by itself.
	Client Level = "client"
	// Bypass answers every question with yes, but for the firm ones.
	Bypass Level = "bypass"
	// Autopilot is a name that a host takes for Bypass, and acts on by itself.
	Autopilot Level = "autopilot"
)

// A Policy is everything that bears on a decision. Make one with [New].
type Policy struct {
	Level    Level
	ReadOnly bool
	// Sandbox requires that commands be confined.
	Sandbox bool
	Rules   []Rule
	VSCode  []AutoApprove
	// NamedByConfig reports whether agent config would run the file at a path.
	NamedByConfig func(path string) bool
	// Readable lists real paths outside the workspace that are there for the agent to read.
	Readable []string
	// Spared is a folder that nothing may change: the checkout that a worktree stands in for.
	Spared string

	ws      workspace.Workspace
	folders func() ownFolders
	strict  bool
}

// New returns the default policy for a workspace.
func New(ws workspace.Workspace) Policy {
	return Policy{Level: Default, ws: ws, folders: findOwnFolders(ws)}
}

// With returns the policy with more rules.
func (p Policy) With(rules ...Rule) Policy {
	p.Rules = slices.Concat(p.Rules, rules)
	return p
}

// WithoutAllowances returns the read-only policy that no rule opens for anything
// but reading.
func (p Policy) WithoutAllowances() Policy {
	p.ReadOnly, p.strict = true, true
	return p
}

// Guarded returns the globs of the rules that restrict reading.
func (p Policy) Guarded() []string {
	var globs []string
	for _, rule := range p.Rules {
		if rule.kind == string(effect.Read) && rule.tightens() {
			globs = append(globs, rule.pattern)
		}
	}
	return globs
}

// Judge decides about one call of a tool. The strictest verdict on any of its
// effects wins.
func (p Policy) Judge(tool string, effects []effect.Effect) Verdict {
	var script *effect.Script
	for _, e := range effects {
		script = cmp.Or(script, e.Script)
	}
	var acts []act
	for _, e := range effects {
		switch e.Kind {
		case effect.Read, effect.Write:
			acts = append(acts, p.access(e, script))
		case effect.Exec:
			for _, command := range e.Script.Commands {
				acts = append(acts, p.command(e.Script, command))
			}
		case effect.Network:
			acts = append(acts, p.request(e.URL))
		case effect.Delegate:
			acts = append(acts, act{name: tool, usual: builtIn(Allow, "the subagent's own calls are judged one by one")})
		default:
			usual := builtIn(Ask, "cinch cannot know what %s does", tool)
			acts = append(acts, act{name: tool, usual: usual, rule: toolKind + ":" + tool, alters: true})
		}
	}
	if len(acts) == 0 {
		acts = []act{{name: tool, usual: strictest(nil)}}
	}
	verdicts := make([]Verdict, len(acts))
	for i, a := range acts {
		verdicts[i] = p.decide(tool, a)
	}
	return strictest(verdicts)
}

// An act is the unit of judging: one access, command or request.
type act struct {
	name string
	// matches and mightMatch test rules of the act's own kind; either may be nil.
	matches, mightMatch func(Rule) bool
	// vscode is what VS Code's settings say, if anything.
	vscode Verdict
	// usual is the verdict if no rule speaks, and rule the one that would allow it.
	usual Verdict
	rule  string
	// floor is a verdict that no rule loosens.
	floor Verdict
	// alters marks what read-only mode refuses.
	alters bool
}

func (p Policy) decide(tool string, a act) Verdict {
	v := p.byRules(tool, a)
	if v.Decision == "" {
		if v = a.usual; v.Decision == Ask && a.rule != "" {
			v.Allow = []string{a.rule}
		}
	}
	if p.ReadOnly && a.alters && v.Decision != Deny && (v.Decision != Allow || v.Source == BuiltIn || p.strict) {
		v = Verdict{Decision: Deny, Reason: a.name + " is not known to be read-only", Source: "read-only mode"}
		if a.rule != "" && !p.strict {
			v.Reason += ", and no rule such as '" + cli.OneLine(a.rule, 120) + "' allows it"
		}
	}
	if p.Level == Bypass && v.Decision == Ask {
		v = Verdict{Decision: Allow, Reason: "approvals are bypassed", Source: "--permission"}
	}
	for _, floor := range []Verdict{p.byPossibleRules(a), a.floor} {
		if floor.Decision != "" && floor.Decision.strictness() >= v.Decision.strictness() && v.Decision != Deny {
			v = floor
		}
	}
	return v
}

// byRules returns the strictest explicit rule's verdict, or none.
func (p Policy) byRules(tool string, a act) Verdict {
	v := a.vscode
	for _, rule := range p.Rules {
		if rule.Decision.strictness() > v.Decision.strictness() && (rule.matchesTool(tool) || a.matches != nil && a.matches(rule)) {
			v = Verdict{Decision: rule.Decision, Rule: rule.String(), Source: rule.Source}
			v.Reason = a.name + " matches " + article(rule.Decision) + " rule"
		}
	}
	return v
}

// byPossibleRules keeps a deny rule from being evaded by words that are only
// known at run time: a person must look, and under bypass nobody does.
func (p Policy) byPossibleRules(a act) Verdict {
	for _, rule := range p.Rules {
		if rule.Decision == Deny && a.mightMatch != nil && a.mightMatch(rule) {
			v := Verdict{Decision: p.withoutApproval(), Rule: rule.String(), Source: rule.Source, Firm: true}
			v.Reason = a.name + " is only known when it runs, and could match a deny rule; spell it out"
			return v
		}
	}
	return Verdict{}
}

// withoutApproval is the decision on what must never run on a blanket yes.
func (p Policy) withoutApproval() Decision {
	if p.Level == Bypass {
		return Deny
	}
	return Ask
}

func article(d Decision) string {
	if d == Deny {
		return "a deny"
	}
	return "an " + string(d)
}

func (p Policy) command(script *effect.Script, command effect.Command) act {
	a := act{
		name:       "`" + cli.OneLine(command.Text, 80) + "`",
		matches:    func(r Rule) bool { matches, _ := r.matchesCommand(command); return matches },
		mightMatch: func(r Rule) bool { _, might := r.matchesCommand(command); return might },
		alters:     !command.ReadOnly,
	}
	if command.Presumed {
		a.usual, a.alters = builtIn(Allow, "the input itself is what is judged"), false
		return a
	}
	a.vscode = commandByVSCode(p.VSCode, a.name, script.Text, command)
	if !command.ReadOnly {
		a.rule = commandRule(command)
	}
	switch {
	case command.ReadOnly:
		a.usual = builtIn(Allow, "every part of the command only reads")
	case script.Sandboxed:
		a.usual = builtIn(Allow, "the command runs in the sandbox")
	case p.Level == Client:
		a.usual = builtIn(Allow, "the client approves commands by itself")
	default:
		a.usual = builtIn(Ask, "%s %s", a.name, command.Reason)
	}
	if p.Sandbox && !script.Sandboxed && !command.ReadOnly {
		a.floor = leavesSandbox(a.name)
	}
	if !command.ReadOnly && p.spares(script.Dir) {
		a.floor = p.spared()
	}
	return a
}

func (p Policy) spares(path string) bool {
	return workspace.Within(p.Spared, path) && !p.ws.Contains(path)
}

func (p Policy) spared() Verdict {
	return Verdict{Decision: Deny, Reason: "that could change the main checkout; work in " + p.ws.Dir, Source: "--worktree"}
}

func leavesSandbox(subject string) Verdict {
	return Verdict{Decision: Ask, Reason: subject + " would run outside the sandbox", Source: "--sandbox", Firm: true}
}
