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

func progressLine(ws workspace.Workspace, e event.Event, state *event.State) string {
	switch m := e.Message; {
	case e.Type == event.TypeNotice:
		return "cinch: " + e.Text
	case e.Type == event.TypeVerdict && e.Judged.Decision == policy.Allow:
		return "• " + state.Activity(e, ws)
	case e.Type == event.TypeStop && e.Agent == event.MainAgent && state.Usage.Input > 0:
		return fmt.Sprintf("(%d tokens in, %d of them cached; %d out)", state.Usage.Input, state.Usage.Cached, state.Usage.Output)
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
