package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"cinch/internal/config"
	"cinch/internal/policy"
)

// Fire runs the hooks of an event one after another, each with the arguments
// that the last has left. With none it costs nothing. If the context ends
// before all hooks have seen a call, the call is denied. So SessionEnd needs a
// context that outlasts an interruption.
func (s Set) Fire(ctx context.Context, e Event) (o Outcome) {
	for _, h := range s.hooks {
		if !h.isFor(e.Kind) || o.Halt != "" {
			continue
		}
		a := s.consult(ctx, h, e)
		if ctx.Err() != nil {
			if e.Kind.decides() {
				return Outcome{Decision: policy.Deny, Reason: "the call was cancelled", Source: s.ws.Name(h.File)}
			}
			return Outcome{}
		}
		if o.add(h, e.Kind, a); o.Arguments != nil {
			e.Arguments = o.Arguments
		}
	}
	return o
}

func (o *Outcome) add(h *hook, kind Kind, a answer) {
	source := h.ws.Name(h.File)
	if a.halt != "" {
		if o.Halt = bounded(a.halt); kind.decides() || kind == UserPromptSubmit {
			a.decision, a.reason = policy.Deny, cmp.Or(a.reason, a.halt)
		}
	}
	switch {
	case isStricter(a.decision, o.Decision):
		o.Decision, o.Source, o.Reason = a.decision, source, bounded(cmp.Or(a.reason, "it gave no reason"))
	case a.decision == policy.Deny:
		o.Reason = joinTexts(o.Reason, bounded(a.reason))
	}
	if a.arguments != nil {
		o.Arguments = json.RawMessage(encode(a.arguments))
	}
	o.Context = joinTexts(o.Context, bounded(a.context))
	for _, notice := range slices.Compact(a.notices) {
		o.Notices = append(o.Notices, fmt.Sprintf("the %s hook at %s:%d %s", h.Event, source, h.Line, bounded(notice)))
	}
}

// consult runs a hook for each part of an event that it is for. It has allowed
// a call only if it has allowed every part.
func (s Set) consult(ctx context.Context, h *hook, e Event) (all answer) {
	c := split(s.ws, e, h.dialect.Splits)
	allowed, isChanged := 0, false
	for i, p := range c.parts {
		if all.halt != "" || all.decision == policy.Deny && e.Kind.decides() {
			break
		}
		if !h.applies(e, p) {
			continue
		}
		a := s.ask(ctx, h, e, p)
		if a.decision == policy.Allow {
			allowed++
		}
		if a.arguments != nil {
			c.parts[i].arguments = h.dialect.Tools[p.tool].inward(a.arguments, p.arguments)
			isChanged = isChanged || encode(c.parts[i].arguments) != encode(p.arguments)
		}
		if isStricter(a.decision, all.decision) {
			all.decision, all.reason = a.decision, a.reason
		} else if a.decision == policy.Deny {
			all.reason = joinTexts(all.reason, bounded(a.reason))
		}
		all.context, all.halt, all.notices = joinTexts(all.context, bounded(a.context)), a.halt, append(all.notices, a.notices...)
	}
	if all.decision == policy.Allow && allowed < len(c.parts) {
		all.decision = ""
	}
	if isChanged && all.decision != policy.Deny {
		var err error
		if all.arguments, err = c.join(c.parts); err != nil {
			all.decision, all.reason = policy.Deny, err.Error()
		}
	}
	return all
}

// ask runs a hook once, if it is still as it was trusted.
func (s Set) ask(ctx context.Context, h *hook, e Event, p part) answer {
	if err := h.verify(); err != nil {
		a := answer{notices: []string{"did not run: " + err.Error()}}
		if e.Kind == PreToolUse || h.blocksOnFailure(e.Kind) {
			a.decision, a.reason = policy.Deny, "it guards this and cannot run, which only the user can mend: "+err.Error()
		}
		return a
	}
	if ctx.Err() != nil || h.Once && h.hasRun.Swap(true) {
		return answer{}
	}
	dir := config.HookDir(h.ws, h.Cwd)
	input := h.dialect.input(e, p, dir)
	if h.Async || h.AsyncRewake {
		b := s.background
		b.work.Go(func() { h.run(b.ctx, b, dir, input) })
		return answer{}
	}
	return h.interpret(e.Kind, h.run(ctx, s.background, dir, input))
}
