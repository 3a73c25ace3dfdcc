package shell

import (
	"slices"
	"strings"

	"cinch/internal/effect"
)

// unwrap judges a program that runs another, and then that other.
func (a *analyzer) unwrap(c *invocation, p *program) {
	words, complete := knownPrefix(c.fields[1:])
	args := p.parse(words, true)
	if !p.Transparent || p.Check == "assignments" && len(args.options) > 0 {
		c.doubt(notKnown)
	}
	if args.unknown != "" {
		c.doubt(notKnown)
		a.unknown(c.text, "has the option "+args.unknown+", so the command that it runs is unclear")
		return
	}
	inner := c.fields[1+len(words)-len(args.operands):]
	if len(args.operands) < len(p.Operands) && !complete {
		inner = []field{{}}
	} else {
		inner = inner[min(len(p.Operands), len(inner)):]
	}
	for _, o := range args.options {
		if o.name == "-I" { // xargs puts its input wherever this stands
			inner = slices.Clone(inner)
			for i, f := range inner {
				inner[i].known = f.known && !strings.Contains(f.text, o.value)
			}
		}
	}
	for p.Check == "assignments" && len(inner) > 0 && strings.Contains(inner[0].text, "=") {
		name, value, _ := strings.Cut(inner[0].text, "=")
		a.checkPrefix(name, &value)
		inner = inner[1:]
	}
	switch {
	case len(inner) == 0:
		c.doubt(notKnown) // env, for one, prints the environment
	case p.Check == "script":
		a.startScript(c, inner, c.w.forgetful())
	default:
		a.start(c, inner, p.Appends)
	}
}

// checkShell walks the code that a shell is given with -c. A script file is a
// program like any other; code on standard input could be anything.
func (a *analyzer) checkShell(c *invocation) {
	c.doubt("starts another shell")
	hasCode := false
	for i := 1; i < len(c.fields); i++ {
		word := c.fields[i].text
		isOption := strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+")
		isShort := isOption && !strings.HasPrefix(word, "--")
		switch {
		case !isOption && hasCode:
			a.startScript(c, c.fields[i:i+1], c.w.forgetful())
			return
		case !isOption && c.fields[i].known && slices.Contains([]string{"su", "runuser"}, c.fields[0].text): // a user's name
		case !isOption && c.fields[i].known && !isStream(word), word == "--version":
			return
		case !isOption, isShort && strings.Contains(word, "s"):
			i = len(c.fields)
		case isShort && strings.ContainsAny(word, "oO"), word == "--rcfile", word == "--init-file":
			i++
		}
		hasCode = hasCode || isShort && strings.Contains(word, "c")
	}
	a.unknown(c.text, "runs whatever its input says")
}

var findRunners = []string{"-exec", "-execdir", "-ok", "-okdir"}

// checkFind reads find's own syntax: folders first, and then an expression.
func (a *analyzer) checkFind(c *invocation, p *program) (understood bool) {
	words, complete := knownPrefix(c.fields[1:])
	if c.mixed = true; !complete {
		c.doubt(notResolved)
	}
	start := slices.IndexFunc(append(slices.Clip(words), "-"), func(word string) bool {
		return strings.HasPrefix(word, "-") || word == "!" || word == "("
	})
	if start == 0 {
		a.look(c.w, ".")
	}
	for _, name := range words[:start] {
		a.look(c.w, name)
	}
	for i := start; i < len(words); i++ {
		switch word := words[i]; {
		case p.Flags.has(word):
		case p.Values.has(word):
			if i++; i < len(words) && word == "-name" && slices.ContainsFunc(words, func(w string) bool { return slices.Contains(findRunners, w) }) {
				a.presume(c.w, words[i:i+1])
			}
		case word == "-delete":
			c.doubt("deletes what it finds")
			a.write(c.w, unknownName, effect.Delete)
		case p.Files.has(word) && i+1 < len(words):
			i++
			a.look(c.w, words[i])
		case slices.Contains(findRunners, word):
			c.doubt("runs a command on what it finds")
			inner := c.fields[i+2:]
			if end := slices.IndexFunc(inner, func(f field) bool { return strings.Contains(f.text, "{}") || f.text == ";" }); end >= 0 {
				inner = inner[:end]
			}
			a.start(c, inner, true)
		case strings.HasPrefix(word, "-") || c.reason == "":
			c.doubt("has " + word + ", which " + notKnown)
		}
	}
	return true
}
