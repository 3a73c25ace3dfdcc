package manage

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

func exportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export [ID]", Short: "Print a session as Markdown", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			id, err := pick(args, "session", isConversation)
			if err != nil {
				return err
			}
			var body strings.Builder
			calls := map[string]event.Call{}
			state, _, err := history.Replay(id, func(e event.Event, state *event.State) {
				if text := markdown(e, state, calls); text != "" {
					body.WriteString("\n" + text + "\n")
				}
			})
			if err != nil {
				return err
			}
			out := bufio.NewWriter(os.Stdout)
			fmt.Fprint(out, cli.Printable(fmt.Sprintf("# %s\n\nSession %s, %s.\n%s", html.EscapeString(cmp.Or(state.Title, "A cinch session")), id, cost(state.Usage), &body)))
			return out.Flush()
		},
	}
}

// markdown tells one event of the main agent. A subagent shows as its call and its answer.
func markdown(e event.Event, state *event.State, calls map[string]event.Call) string {
	switch m := e.Message; {
	case e.Agent != event.MainAgent:
	case e.Type == event.TypeRewind && e.Rewind.Request == 0:
		return "*What had been taken back counts again.*"
	case e.Type == event.TypeRewind:
		return fmt.Sprintf("*Request %d and all after it were taken back.*", len(state.Agents[e.Agent].Requests)+1)
	case e.Type == event.TypeStop && e.Stop.Reason != event.Done:
		return "*Stopped: " + string(e.Stop.Reason) + ".*\n\n" + fenced(e.Stop.Error)
	case e.Type != event.TypeMessage:
	case m.Role == event.User && m.Text != "":
		return fmt.Sprintf("## Request %d\n\n> %s", len(state.Agents[e.Agent].Requests), strings.ReplaceAll(html.EscapeString(m.Text), "\n", "\n> "))
	case m.Role == event.Assistant:
		for _, call := range m.Calls {
			calls[call.ID] = call
		}
		return strings.TrimSpace(m.Text)
	case m.Role == event.Tool:
		call := calls[m.CallID]
		delete(calls, m.CallID)
		summary := html.EscapeString(call.Activity(nil, workspace.Workspace{Dir: state.Workspace}))
		return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n%s\n</details>", summary, fenced(call.Arguments), fenced(m.Text))
	}
	return ""
}

// fenced makes a code block that the text cannot close.
func fenced(text string) string {
	if text == "" {
		return ""
	}
	longest, run := 2, 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}
