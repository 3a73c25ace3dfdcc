package shell

import (
	"slices"
	"strings"

	"cinch/internal/effect"
	"cinch/internal/xdg"
)

// unknownName stands in a list of words for one that is only known at run time.
const unknownName = "\x00"

// stateWrites states the files that a program is known to change, so that rules
// on paths apply to them. None of this bears on whether it is read-only.
func (a *analyzer) stateWrites(c *invocation, p *program) {
	if p.Writes == "" && p.Outputs == nil && p.Check != "sed" {
		return
	}
	words := make([]string, len(c.fields)-1)
	for i, f := range c.fields[1:] {
		if words[i] = f.text; !f.known {
			words[i] = unknownName
		}
	}
	lenient := program{Flags: p.Flags, Values: slices.Concat(p.Values, p.Outputs)}
	if p.Check == "sed" {
		lenient.Flags, lenient.Attached = append(slices.Clip(p.Flags), "--in-place"), nameSet{"-i"}
	}
	args := lenient.parse(words, false)
	for _, o := range args.options {
		if p.Outputs.has(o.name) {
			a.write(c.w, o.value, effect.Create)
		}
	}
	targets, change := args.operands, p.Writes
	switch {
	case args.has("-i", "--in-place") && p.Check == "sed":
		if change = effect.Edit; !args.has(p.Patterns...) {
			targets = targets[min(1, len(targets)):]
		}
	case change == "", p.Targets == "last" && args.has(p.Outputs...):
		return
	case p.Targets == "last":
		targets = targets[max(0, len(targets)-1):]
	case p.Targets == "rest":
		targets = targets[min(1, len(targets)):]
	}
	for i, name := range targets {
		if change == effect.Move && i == len(targets)-1 && !args.has(p.Outputs...) { // the destination
			change = effect.Create
		}
		a.write(c.w, name, change)
	}
}

// presumeTail takes the literal end of a word that is otherwise unknown, as in
// "$ROOT/.env", for a path below the current folder or the user's config.
func (a *analyzer) presumeTail(w *world, word string) {
	_, tail, ok := strings.Cut(word[strings.LastIndexAny(word, "$)}`")+1:], "/")
	if tail = strings.Trim(tail, `"'`); !ok || tail == "" {
		return
	}
	if a.presume(w, []string{tail}); strings.HasPrefix(tail, "cinch/") {
		a.presume(w, []string{xdg.ConfigHome() + "/" + tail})
	}
}
