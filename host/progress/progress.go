// Package progress tells a terminal, line by line, what a session does.
package progress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// PrintEvents prints what the log's file holds.
func PrintEvents(out io.Writer, events iter.Seq[event.Event]) error {
	encoder := json.NewEncoder(out)
	for e := range events {
		if e.Seq == 0 {
			continue
		}
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	return nil
}

// Print prints a line for each thing that an agent does.
func Print(out io.Writer, ws workspace.Workspace, events iter.Seq[event.Event]) {
	var state event.State
	for e := range events {
		state.Apply(e)
		PrintLine(out, ws, e, &state)
	}
}

// PrintLine is for one event, which the state has had.
func PrintLine(out io.Writer, ws workspace.Workspace, e event.Event, state *event.State) {
	line := progressLine(ws, e, state)
	if start := state.Agents[e.Agent].Start; line != "" && e.Agent != event.MainAgent && start != nil {
		line = "  [" + cmp.Or(start.Description, start.Name) + "] " + line
	}
	if line != "" {
		fmt.Fprintln(out, cli.Printable(line))
	}
}

// Conclude says what the user can do next, and returns the error that the last stop amounts to.
func Conclude(id string, ws workspace.Workspace, stop event.Stop) error {
	if stop.Plan != "" {
		cli.Notice("the plan is in " + stop.Plan + ", where you can edit it")
	}
	for i, handoff := range stop.Handoffs {
		flag := "--handoff"
		if i > 0 {
			flag += "='" + strings.ReplaceAll(handoff.Label, "'", `'\''`) + "'"
		}
		cli.Notice(fmt.Sprintf("%s (%s): cinch run --resume %s %s", handoff.Label, handoff.Agent, id, flag))
	}
	if ws.Origin != "" && workspace.IsFolder(ws.Dir) {
		cli.Notice(fmt.Sprintf("the work is in %s; see it with 'cinch diff %s', and take it with 'cinch apply %[2]s'", ws.Dir, id))
	}
	switch stop.Reason {
	case event.Done:
		return nil
	case event.Interrupted:
		return cli.Exit{Status: cli.Interrupted, Err: errors.New("the session was stopped")}
	case event.Failed:
		return errors.New(stop.Error)
	}
	return cli.Exit{Status: cli.Blocked, Err: fmt.Errorf("%s\nTo go on: cinch run --resume %s PROMPT", stop.Error, id)}
}

// PrintNotices prints only what the user should know.
func PrintNotices(events iter.Seq[event.Event]) {
	for e := range events {
		if e.Type == event.TypeNotice {
			cli.Notice(e.Text)
		}
	}
}

// bill has a line for each agent and model if there are several, and then their sum.
func bill(state *event.State) string {
	line := func(who string, u event.Usage) string {
		cost := ""
		if u.Dollars > 0 {
			cost = fmt.Sprintf("; $%.4f", u.Dollars)
		}
		return fmt.Sprintf("(%s%d tokens in, %d of them cached; %d out%s)", who, u.Input, u.Cached, u.Output, cost)
	}
	var lines []string
	for _, account := range state.Accounts {
		lines = append(lines, line(account.Agent+" on "+account.Model+": ", account.Usage))
	}
	if len(lines) == 0 {
		return ""
	}
	if len(lines) == 1 {
		lines = nil
	}
	return strings.Join(append(lines, line("", state.Usage)), "\n")
}

func progressLine(ws workspace.Workspace, e event.Event, state *event.State) string {
	switch m := e.Message; {
	case e.Type == event.TypeNotice:
		return "cinch: " + e.Text
	case e.Type == event.TypeVerdict && e.Judged.Decision == policy.Allow:
		return "• " + state.Activity(e, ws)
	case e.Type == event.TypeStop && e.Agent == event.MainAgent:
		return bill(state)
	case e.Type == event.TypeCompaction && e.Compaction.Summary != nil:
		return "cinch: summarised " + cli.Count(e.Compaction.Replaced, "message") + ", to make room"
	case e.Type == event.TypeCompaction:
		return "cinch: dropped " + cli.Count(len(e.Compaction.Pruned), "old result") + ", to make room"
	case e.Type == event.TypeStart && e.Agent != event.MainAgent && len(state.Agents[e.Agent].Messages) == 0:
		return e.Start.Name + " on " + e.Start.Model
	case e.Type != event.TypeMessage:
	case m.Role == event.Assistant && len(m.Calls) > 0:
		return strings.TrimSpace(m.Text)
	case m.Role == event.Assistant && strings.TrimSpace(m.Text) == "":
		return "cinch: the model ended its turn without an answer"
	case m.Refused:
		return "✗ " + m.Name + ": " + m.Text
	case m.Failed:
		return "✗ " + m.Name + ": " + cli.OneLine(m.Text, 200)
	default:
		if status, _ := effect.FromMeta[int](m.Meta, effect.ExitKey); status != 0 {
			return fmt.Sprintf("  exit status %d", status)
		}
	}
	return ""
}
