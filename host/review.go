package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/prompt"
	"cinch/host/router"
	"cinch/host/window"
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
	// isFirst and isLast place the main agent among those to which autopilot hands off.
	isFirst, isLast bool
	hasCompleted    bool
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

// ended does not let a model claim to be done in the very round in which a call fails.
func (r *review) ended() (stop *event.Stop) {
	if stop, r.tools.Completed = r.tools.Completed, nil; stop == nil {
		return nil
	}
	var words string // an answer may have come with the call, or just before the reminder to make it
	replies := 0
	for _, m := range slices.Backward(r.history().Messages) {
		if m.Failed && replies == 0 && stop.Reason == event.Done {
			return nil
		}
		if m.Role == event.User && m.Text != "" || replies > 0 && m.Role == event.Tool {
			break
		}
		if m.Role == event.Assistant {
			if replies++; len(m.Text) > len(words) {
				words = m.Text
			}
		}
	}
	if r.hasCompleted = true; !strings.Contains(stop.Answer, strings.TrimSpace(words)) {
		stop.Answer = strings.TrimSpace(words + "\n\n" + stop.Answer)
	}
	return stop
}

// objection is what sends the agent back to work. If that is of no use, the stop becomes blocked.
func (r *review) objection(ctx context.Context, stop *event.Stop) string {
	text, err := r.object(ctx, stop.Answer)
	if err = cmp.Or(r.halted(), err); err != nil {
		*stop = loop.Stopped(ctx, stop.Answer, err)
		return ""
	}
	return text
}

func (r *review) object(ctx context.Context, answer string) (text string, err error) {
	hasCompleted := r.hasCompleted
	if r.hasCompleted = false; r.isOnAutopilot() && r.isLast && !hasCompleted {
		if limit := int(*r.settings.Limits.Nudges); r.nudges.add(r.history().Calls) > limit {
			return "", fmt.Errorf("%w: the agent stopped without calling task_complete, and %d reminders did not change that (limits.nudges)", loop.ErrBlocked, limit)
		}
		return prompt.Render("unfinished", nil), nil
	}
	who := "--verify"
	if text, err = r.check(ctx); err != nil {
		return "", fmt.Errorf("%w: --verify %w", loop.ErrBlocked, err)
	} else if text == "" {
		who, text = "a hook", r.askStopHooks(ctx, answer)
	}
	if text == "" {
		return "", nil
	}
	if r.objections++; r.objections > maxObjections || r.idleObjections.add(int(r.writes.Load())) > maxIdleObjections {
		return "", fmt.Errorf("%w: %s still objects after %d tries:\n%s", loop.ErrBlocked, who, r.objections, window.Clip(text, 2000))
	}
	r.notify(who + " sends the agent back to work")
	return text, nil
}

// check returns what the model is told if the user's check fails.
func (r *review) check(ctx context.Context) (string, error) {
	switch {
	case r.options.verify == "" || !r.isLast:
		return "", nil
	case r.role.Plans && r.isFirst && !r.isOnAutopilot():
		r.notify("--verify is not run, as there is only a plan so far")
		return "", nil
	}
	switch output, err := r.verify(ctx); {
	case err != nil:
		return "", fmt.Errorf("could not run: %w", err)
	case output == "":
		return "", nil
	case r.readOnly:
		return "", fmt.Errorf("has failed, and %s cannot change anything:\n%s", r.role.Name, output)
	default:
		return prompt.Render("unverified", map[string]string{"command": r.options.verify, "output": output}), nil
	}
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
	pool := r.openTerminal(ctx)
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
	routes.Tools, routes.Before, routes.Gates, routes.Finish = pool.Tools(), nil, []router.Gate{confine, r.checkpoint}, nil
	arguments, _ := json.Marshal(map[string]any{"command": r.options.verify, "timeout": verifyTimeout.Milliseconds()})
	r.notify("verifying: " + r.options.verify)
	result := routes.Call(ctx, event.Call{Name: commandTool, Arguments: string(arguments)})
	switch status, hasEnded := effect.FromMeta[int](result.Meta, effect.ExitKey); {
	case result.Failed:
		return "", errors.New(result.Text)
	case !hasEnded:
		return "", fmt.Errorf("it did not end by itself:\n%s", result.Text)
	case status != 0:
		return window.Spill(result.Text, r.window.ResultBytes(1)), nil
	}
	return "", nil
}
