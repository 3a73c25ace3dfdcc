package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"cinch/host/router"
	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
)

// The log wants each call followed by its result, and an agent's calls may overlap.
// So one that is overtaken gets this result, and is logged again when it ends.
const stillRunning = "[Still running. Its result comes later.]"

var errInterrupted = errors.New("Not run: the turn was interrupted.")

// A call is a tool call of the agent's. It enters the log when it asks, or else when it ends.
type call struct {
	report
	// id is the log's, as the agent's own need be neither unique nor fit for a provider.
	id         string
	firstTitle string
	streamed   strings.Builder
	wasLogged  bool
	allowed    []effect.Effect
	// refusal is the answer to judged, its latest action.
	refusal error
	judged  Action
	// asked is its subject at its latest request, and targets are the files that it would change, as they were then.
	asked   string
	targets versions
	// ends close its checkpoints.
	ends []func()
}

func newID() string { return "call_" + rand.Text()[:16] }

func newCall(r report) *call {
	c := &call{id: newID(), firstTitle: r.Title, targets: versions{}, report: report{ToolCallID: r.ToolCallID}}
	c.merge(r)
	return c
}

func (r *report) hasEnded() bool { return r.Status == "completed" || r.Status == "failed" }

// name is the agent's own for the tool, or else the best stand-in.
func (c *call) name() string {
	if c.Kind == "" || c.Kind == "other" {
		return event.ToolName(cmp.Or(c.Name, c.firstTitle, "tool"))
	}
	return event.ToolName(cmp.Or(c.Name, c.Kind))
}

// arguments start with what the call is about, as views show the first.
func (c *call) arguments() string {
	paths := c.paths()
	about := cmp.Or(c.command(), c.text("url", "pattern", "query"), strings.Join(paths[:min(1, len(paths))], ""), c.Title)
	return fmt.Sprintf(`{"about":%s,"input":%s}`, encode(about), encode(c.input()))
}

// track takes a report of a call. It returns nil for one that has ended before.
func (t *turn) track(r report) *call {
	at := slices.IndexFunc(t.running, func(c *call) bool { return c.ToolCallID == r.ToolCallID })
	if at < 0 && t.ended[r.ToolCallID] {
		return nil
	} else if at < 0 {
		at, t.running = len(t.running), append(t.running, newCall(r))
		t.Live(event.TypeProgress, r.Title)
	}
	c := t.running[at]
	if c.merge(r); c.streamed.Len() <= effect.MaxResultBytes {
		c.streamed.WriteString(r.Meta.Output.Data)
	}
	return c
}

func (c *call) had(e effect.Effect) bool {
	return slices.ContainsFunc(c.allowed, func(allowed effect.Effect) bool { return reflect.DeepEqual(allowed, e) })
}

// admit has an action judged, unless the call has been allowed the same before.
// An approval does not hold for a file that has changed while it was awaited.
func (t *turn) admit(ctx context.Context, c *call, a Action) error {
	if t.isCancelled || ctx.Err() != nil {
		c.refusal = errInterrupted
		return c.refusal
	}
	isNew := func(e effect.Effect) bool { return e.Kind == effect.Opaque || !c.had(e) }
	if c.wasLogged && c.refusal == nil && !slices.ContainsFunc(a.Effects, isNew) {
		return nil
	}
	if t.logCall(c); t.err != nil {
		return t.err
	}
	a.Call.ID = c.id
	c.judged = a
	isEdit := func(e effect.Effect) bool { return e.Kind == effect.Write && c.Kind != "execute" }
	for _, e := range a.Effects {
		if isEdit(e) {
			c.targets[e.Path] = t.versionNow(e.Path)
		}
	}
	end, err := t.Admit(ctx, a)
	for _, e := range a.Effects {
		if err == nil && isEdit(e) && c.targets.differs(e.Path, t.versionNow(e.Path)) {
			end()
			err = router.Refusal(fmt.Sprintf("Not run: %s: %v", t.Workspace.Name(e.Path), errStale))
		}
	}
	if c.refusal = err; err == nil {
		c.allowed, c.ends = append(c.allowed, a.Effects...), append(c.ends, end)
	}
	t.refusal = err
	return err
}

// permit never answers "always", so that the agent goes on asking.
func (t *turn) permit(ctx context.Context, request permissionRequest) object {
	request.ToolCall.Status = ""
	delete(t.ended, request.ToolCall.ToolCallID)
	c := t.track(request.ToolCall)
	t.awaitDetails(ctx, c)
	c.asked = c.subject()
	yes, canAllow := request.choose("allow_once")
	if !canAllow {
		c.refusal = router.Refusal("Not run: " + t.agent.name + " offered no way to allow it just once.")
		t.refusal = c.refusal
	} else if t.admit(ctx, c, t.demand(ctx, c, request.ToolCall)) == nil && ctx.Err() == nil {
		return yes
	}
	kind := "reject_once"
	if t.isCancelled || ctx.Err() != nil {
		kind = ""
	}
	no, _ := request.choose(kind)
	return no
}

// logCall makes a call the one whose result the log awaits.
func (t *turn) logCall(c *call) {
	if t.awaited == c {
		return
	}
	if t.settle(); c.wasLogged {
		c.id = newID()
	}
	reply := t.takeReply()
	reply.Calls = []event.Call{{ID: c.id, Name: c.name(), Arguments: c.arguments()}}
	t.record(reply)
	t.awaited, c.wasLogged = c, true
}

// settle gives the awaited call a result for the time being.
func (t *turn) settle() {
	if t.awaited != nil {
		t.logResult(&event.Message{Text: stillRunning})
	}
}

func (t *turn) logResult(result *event.Message) {
	result.Role, result.CallID, result.Name = event.Tool, t.awaited.id, t.awaited.name()
	t.awaited = nil
	t.record(result)
}

// finish logs a call's result. What it did without leave is shown to the policy after the fact.
func (t *turn) finish(ctx context.Context, c *call) {
	t.running = slices.DeleteFunc(t.running, func(other *call) bool { return other == c })
	t.ended[c.ToolCallID] = true
	for _, end := range slices.Backward(c.ends) {
		end()
	}
	effects := c.allowed
	t.logCall(c)
	result := &event.Message{Text: cmp.Or(c.streamed.String(), c.output(), "It "+c.Status+"."), Failed: c.Status != "completed"}
	if !c.hasEnded() || t.isCancelled && result.Failed { // some say of a call that was cut short that it never ran
		result.Text = event.InterruptedResult
	}
	_, isRefused := errors.AsType[router.Refusal](c.refusal)
	hasBegun := c.hasEnded() || c.Status == "in_progress"
	if c.refusal != nil {
		result.Text, result.Failed, result.Refused = c.refusal.Error(), true, isRefused
		hasBegun = isRefused && c.Status == "completed"
	} else if hasBegun && len(c.allowed) == 0 {
		t.refusal = nil
	}
	if hasBegun {
		if a := t.excess(context.WithoutCancel(ctx), c); len(a.Effects) > 0 {
			effects = slices.Concat(effects, a.Effects)
			// A command that fails has still run.
			if err := t.Witness(a, c.Status == "completed" || c.Kind == "execute"); err != nil {
				t.fail(err)
				result.Text, effects = "[The result is left out, as a rule denies the call.]", nil
			}
		}
	}
	var diff string
	for _, e := range effects {
		diff += e.Diff
	}
	if result.Text = effect.CapResult(t.agent.redact(result.Text)); diff != "" && !result.Failed {
		result.Meta = map[string]any{effect.DiffKey: window.Clip(t.agent.redact(diff), maxDiffBytes)}
	}
	t.logResult(result)
}

const maxDiffBytes, maxTodos = 256 << 10, 100

// logPlan logs the agent's plan as a call whose result holds the todo list.
func (t *turn) logPlan(u update) {
	var list strings.Builder
	for _, entry := range u.Entries[:min(len(u.Entries), maxTodos)] {
		mark := cmp.Or(map[string]string{"in_progress": ">", "completed": "x"}[entry.Status], " ")
		fmt.Fprintf(&list, "[%s] %s\n", mark, cli.OneLine(t.agent.redact(entry.Content), 300))
	}
	c := newCall(report{Name: "todo_list", Title: cli.Count(len(u.Entries), "item")})
	t.logCall(c)
	_ = t.Witness(Action{Call: event.Call{ID: c.id, Name: t.foreignName(c)}}, false)
	t.logResult(&event.Message{Text: cmp.Or(list.String(), "The list is empty."), Meta: map[string]any{effect.TodosKey: list.String()}})
}
