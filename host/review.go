package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"cinch/host/hooks"
	"cinch/host/mcpclient"
	"cinch/host/prompt"
	"cinch/host/router"
	"cinch/host/window"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

const (
	// A check or a hook sends an agent back so often in a turn, and so often with nothing changed in between.
	maxObjections, maxIdleObjections = 25, 5
	verifyTimeout                    = time.Hour
)

// A review decides, through one turn, whether an agent that stops is done.
type review struct {
	*conversation
	hasCompleted bool
	// nudges are reset by a call, and idleObjections by a write.
	nudges, idleObjections streak
	objections             int
}

// A streak counts what happens while a measure of progress stands still.
type streak struct{ length, progress int }

func (s *streak) add(progress int) int {
	if progress != s.progress {
		*s = streak{progress: progress}
	}
	s.length++
	return s.length
}

func (r *review) ended() (stop *event.Stop) {
	stop, r.tools.Completed = r.tools.Completed, nil
	if r.hasCompleted = stop != nil; stop != nil && stop.Answer == "" {
		stop.Answer = r.lastWords()
	}
	return stop
}

func (r *review) lastWords() (text string) {
	for _, m := range r.history().Messages {
		if m.Role == event.Assistant {
			text = cmp.Or(m.Text, text)
		}
	}
	return text
}

// objection is what sends the agent back to work. If that has been of no use, the stop becomes blocked.
func (r *review) objection(ctx context.Context, stop *event.Stop) string {
	block := func(format string, args ...any) string {
		stop.Reason, stop.Error = event.Blocked, fmt.Sprintf(format, args...)
		return ""
	}
	hasCompleted, isLast := r.hasCompleted, !r.isChild() && r.automaticHandoff() == nil
	if r.hasCompleted = false; r.isOnAutopilot() && isLast && !hasCompleted {
		if limit := int(*r.settings.Limits.Nudges); r.nudges.add(r.history().Calls) > limit {
			return block("the agent stopped without calling task_complete, and %d reminders did not change that (limits.nudges)", limit)
		}
		return prompt.Render("unfinished", nil)
	}
	var who, text string
	if r.options.verify != "" && isLast && !r.readOnly {
		output, err := r.verify(ctx)
		if err != nil {
			return block("--verify could not run: %v", err)
		} else if output != "" {
			who, text = "--verify", prompt.Render("unverified", map[string]string{"command": r.options.verify, "output": output})
		}
	}
	if text == "" {
		who, text = "a hook", r.askStopHooks(ctx, stop.Answer)
	}
	if err := r.halted(); err != nil && text != "" {
		return block("%v", err)
	} else if text == "" {
		return ""
	}
	if r.objections++; r.objections > maxObjections || r.idleObjections.add(int(r.writes.Load())) > maxIdleObjections {
		return block("%s still objects after %d tries:\n%s", who, r.objections, window.Clip(text, 2000))
	}
	r.notify(who + " sends the agent back to work")
	return text
}

func (r *review) askStopHooks(ctx context.Context, answer string) string {
	e := hooks.Event{Kind: hooks.Stop, Text: answer, IsRepeated: r.objections > 0}
	if r.isChild() {
		e.Kind = hooks.SubagentStop
	}
	if outcome := r.fire(ctx, e); outcome.Decision == policy.Deny {
		return window.Spill("[You are not done, says a hook.]\n"+outcome.Reason, r.window.ResultBytes(1))
	}
	return ""
}

// verify returns the output of the user's check, if that fails. It has a terminal server of
// its own, which the agent's exports cannot reach. No rule applies to it, but the sandbox does.
func (r *review) verify(ctx context.Context) (output string, err error) {
	pool := mcpclient.Open(ctx, []config.Server{r.loader.BundledServer("terminal")}, mcpclient.Options{Workspace: r.ws, UseCache: true})
	defer pool.Close()
	confined := policy.New(r.ws)
	confined.Level, confined.Sandbox = policy.Bypass, r.currentPolicy().Sandbox
	confine := func(_ context.Context, plan *router.Plan) error {
		if verdict := confined.Judge(commandTool, plan.Effects); verdict.Decision != policy.Allow {
			return router.Refusal(verdict.Grounds())
		}
		return nil
	}
	routes := r.wholeRouter()
	routes.Tools, routes.Before, routes.Gates = pool.Tools(), nil, []router.Gate{confine, r.checkpoint}
	routes.Finish = func(context.Context, *router.Plan, *event.Message) {}
	arguments, _ := json.Marshal(map[string]any{"command": r.options.verify, "timeout": verifyTimeout.Milliseconds()})
	r.notify("verifying: " + r.options.verify)
	result := routes.Call(ctx, event.Call{Name: commandTool, Arguments: string(arguments)})
	switch status, hasEnded := effect.FromMeta[int](result.Meta, effect.ExitKey); {
	case result.Failed:
		return "", fmt.Errorf("%s", result.Text)
	case !hasEnded:
		return "", fmt.Errorf("it did not end by itself:\n%s", result.Text)
	case status != 0:
		return window.Spill(result.Text, r.window.ResultBytes(1)), nil
	}
	return "", nil
}
