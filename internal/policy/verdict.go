package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// Decision is what becomes of a call.
type Decision string

// The decisions, from the loosest to the strictest.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

func (d Decision) strictness() int { return slices.Index([]Decision{Allow, Ask, Deny}, d) }

// BuiltIn is the source of a verdict that no rule or setting gave.
const BuiltIn = "built-in"

// A Verdict is a decision and its grounds.
type Verdict struct {
	Decision Decision `json:"decision"`
	// Reason is a clause such as "`make` is not known to be read-only".
	Reason string `json:"reason"`
	Rule   string `json:"rule,omitempty"`
	// Source is the file or flag that decided, or [BuiltIn].
	Source string `json:"source"`
	// Allow lists the rules that together would allow a call that asks. It is
	// empty if no rule can.
	Allow []string `json:"allow,omitempty"`
	// Firm marks a question that bypass does not answer.
	Firm bool `json:"firm,omitempty"`
}

// strictest merges the verdicts on a call's parts.
func strictest(verdicts []Verdict) Verdict {
	merged := builtIn(Allow, "it has no effects")
	var rules []string
	seen := map[string]bool{}
	allowable, firm := true, false
	for i, v := range verdicts {
		explains := v.Decision == Allow && merged.Decision == Allow && merged.Source == BuiltIn && v.Source != BuiltIn
		if i == 0 || explains || v.Decision.strictness() > merged.Decision.strictness() || v.Firm && !firm && merged.Decision == Ask {
			merged = v
		}
		if v.Decision == Ask {
			allowable, firm = allowable && len(v.Allow) > 0, firm || v.Firm
			for _, rule := range v.Allow {
				if !seen[rule] {
					rules, seen[rule] = append(rules, rule), true
				}
			}
		}
	}
	merged.Allow = nil
	if merged.Decision == Ask && allowable {
		merged.Allow = rules
	}
	return merged
}

func builtIn(decision Decision, format string, args ...any) Verdict {
	return Verdict{Decision: decision, Reason: fmt.Sprintf(format, args...), Source: BuiltIn}
}

// Heeding returns the verdict once a hook has had its say. A hook may tighten any, and may
// answer a question that no rule asked and that bypass would answer too.
func (v Verdict) Heeding(hook Verdict) Verdict {
	switch {
	case hook.Decision.strictness() > v.Decision.strictness():
		hook.Firm = true
		return hook
	case hook.Decision == Ask && v.Decision == Ask:
		v.Firm, v.Allow = true, nil
	case hook.Decision == Allow && v.Decision == Ask && v.Source == BuiltIn && !v.Firm:
		return hook
	}
	return v
}

// Grounds is the reason, with the rule and where that came from.
func (v Verdict) Grounds() string {
	switch {
	case v.Rule != "":
		return fmt.Sprintf("%s (%s, from %s)", v.Reason, v.Rule, v.Source)
	case v.Source != BuiltIn:
		return fmt.Sprintf("%s (%s)", v.Reason, v.Source)
	}
	return v.Reason
}

// Remedy tells the user how a call that asks could run unasked.
func (v Verdict) Remedy() string {
	const maxRuleBytes = 300
	flags := make([]string, len(v.Allow))
	for i, rule := range v.Allow {
		flags[i] = "--allow '" + strings.ReplaceAll(rule, "'", `'\''`) + "'"
	}
	switch joined := strings.Join(flags, " "); {
	case joined != "" && len(joined) <= maxRuleBytes:
		return "To allow it, pass " + joined + `, or add that to "permissions.allow" in cinch's settings.json.`
	case v.Rule != "":
		return "To allow it, change that rule."
	case v.Firm:
		return "No rule or permission level allows it unasked."
	}
	return "No narrow rule allows it; a tool:NAME rule, or the host's --permission bypass, does."
}

// Refusal is what a model is told of a call that did not run. For one that
// asked, outcome says what came of that, such as "nobody is there to ask".
func (v Verdict) Refusal(outcome string) string {
	if v.Decision == Deny {
		return "Denied: " + v.Grounds() + ". Do not try to get around this."
	}
	return "Not run: it needs approval because " + v.Grounds() + ", and " + outcome + ". " + v.Remedy()
}

// Describe shows a person what effects would do: the command, the diff or the path.
func Describe(effects []effect.Effect) string {
	var lines []string
	var commandDir workspace.Workspace
	for _, e := range effects {
		switch e.Kind {
		case effect.Exec:
			commandDir.Dir = e.Script.Dir
			lines = append(lines, "Run in "+e.Script.Dir+":\n"+e.Script.Text)
		case effect.Write:
			lines = append(lines, strings.TrimRight("Write "+commandDir.Name(e.Path)+"\n"+excerpt(e.Diff), "\n"))
		case effect.Read:
			if effects[0].Kind != effect.Exec { // a command names its own files
				lines = append(lines, "Read "+e.Path)
			}
		case effect.Network:
			lines = append(lines, cmp.Or(e.Label, "Fetch "+e.URL))
		case effect.Delegate:
			lines = append(lines, "Start the agent "+e.Agent)
		case effect.Opaque:
			lines = append(lines, e.Reason)
		}
	}
	return cli.Printable(strings.Join(lines, "\n"))
}

func excerpt(diff string) string {
	const maxDiffBytes = 8000
	if shown := cli.Prefix(diff, maxDiffBytes); len(shown) < len(diff) {
		return fmt.Sprintf("%s\n[%d more bytes of changes are not shown]", shown, len(diff)-len(shown))
	}
	return diff
}
