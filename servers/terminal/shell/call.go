package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/effect"
)

const (
	notKnown     = "is not known to be read-only"
	notResolved  = "has an argument that is only known when it runs"
	computedName = "has a name that is computed"
)

// An invocation is a simple command on its way through the analysis.
type invocation struct {
	w      *world
	text   string
	fields []field
	// wrapped means that another program starts it, so that it cannot change the shell.
	wrapped bool
	// mixed means that the program has read-only uses, whether or not this is one.
	mixed bool
	// reason, once set, says why it is not read-only.
	reason string
}

func (c *invocation) doubt(reason string) { c.reason = cmp.Or(c.reason, reason) }

func (a *analyzer) call(w *world, call *syntax.CallExpr) outcome {
	if len(call.Args) == 0 {
		for _, assign := range call.Assigns {
			a.checkAssignable(assign.Name.Value, a.text(assign))
			w = w.with(assign.Name.Value, a.assignedValue(w, assign))
		}
		return either(w)
	}
	for _, assign := range call.Assigns {
		if value := a.assignedValue(w, assign); assign.Name.Value != "IFS" || call.Args[0].Lit() != "read" {
			a.checkPrefix(assign.Name.Value, value)
		}
	}
	c := &invocation{w: w, text: a.text(&syntax.CallExpr{Args: call.Args}), fields: a.expandAll(w, call.Args)}
	if name := a.text(call.Args[0]); name != "[" && strings.ContainsAny(name, "$`*?[{") {
		c.doubt(computedName)
	}
	return a.invoke(c)
}

// invoke judges and records a command, and those that it starts.
func (a *analyzer) invoke(c *invocation) outcome {
	if a.depth++; a.depth > maxNesting || len(c.fields) > 0 && (!c.fields[0].known || strings.HasPrefix(c.fields[0].text, "-")) {
		a.depth--
		a.unknown(c.text, computedName)
		return either(c.w.unknowable())
	}
	defer func() { a.depth-- }()
	if len(c.fields) == 0 {
		return either(c.w)
	}
	words, complete := knownPrefix(c.fields)
	guarded := len(a.needGuard)
	out := a.judge(c, words[0])
	if c.reason != "" {
		a.needGuard = a.needGuard[:guarded]
	}
	index := len(a.Commands)
	a.record(effect.Command{Text: c.text, Words: words, Partial: !complete, Mixed: c.mixed, Reason: c.reason})
	if index == len(a.Commands) { // it was there already
		a.needGuard = slices.DeleteFunc(a.needGuard, func(i int) bool { return i == index })
	}
	return out
}

func (a *analyzer) judge(c *invocation, name string) outcome {
	if a.functions[name] {
		c.doubt("is a function")
		a.Stateful = true
		return either(c.w.unknowable())
	}
	if out, ok := a.builtin(c, name); ok {
		return out
	}
	p := programs()[path.Base(name)]
	if dir, _ := path.Split(name); p == nil || dir != "" && dir != "/bin/" && dir != "/usr/bin/" {
		c.doubt(notKnown)
	} else if !p.Builtin || c.wrapped || dir != "" {
		c.doubt(a.tampered(c.w, name, p))
	}
	if p == nil || !a.runProgram(c, p) {
		var args []string
		for _, f := range c.fields[1:] {
			if args = append(args, f.text); !f.known {
				a.presumeTail(c.w, f.source)
			}
		}
		a.presume(c.w, args)
	}
	return either(c.w)
}

// start walks a command that another one starts. If open, more arguments follow.
func (a *analyzer) start(outer *invocation, fields []field, open bool) {
	texts := make([]string, len(fields))
	for i, f := range fields {
		if texts[i] = f.text; !f.known {
			texts[i] = "..."
		}
	}
	if open {
		fields = append(slices.Clip(fields), field{})
	}
	a.invoke(&invocation{w: outer.w, text: cmp.Or(strings.Join(texts, " "), outer.text), fields: fields, wrapped: true})
}

// startScript walks shell code that a command is given as text.
func (a *analyzer) startScript(outer *invocation, fields []field, w *world) {
	if texts, complete := knownPrefix(fields); complete {
		a.script(strings.Join(texts, " "), w)
	} else {
		a.unknown(outer.text, "runs text that is only known when it runs")
	}
}
