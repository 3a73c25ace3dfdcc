package host

import (
	"encoding/json"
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

// printEvents prints what the log's file holds.
func printEvents(out io.Writer, events iter.Seq[event.Event]) error {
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

// printProgress prints a line for each thing that an agent does.
func printProgress(out io.Writer, ws workspace.Workspace, events iter.Seq[event.Event]) {
	var state event.State
	for e := range events {
		state.Apply(e)
		line := progressLine(ws, e, &state)
		if start := state.Agents[e.Agent].Start; line != "" && e.Agent != event.MainAgent && start != nil {
			line = "  [" + start.Description + "] " + line
		}
		if line != "" {
			fmt.Fprintln(out, cli.Printable(line))
		}
	}
}

// printNotices prints only what the user should know.
func printNotices(events iter.Seq[event.Event]) {
	for e := range events {
		if e.Type == event.TypeNotice {
			printNotice(e.Text)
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
	case m == nil:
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
