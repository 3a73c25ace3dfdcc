package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"cinch/host/model"
	"cinch/host/progress"
	"cinch/host/prompt"
	"cinch/host/session"
	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/event"
)

// assumedWindow is for showing a prompt when no model can be opened.
const assumedWindow = 128_000

func contextCommand() *cobra.Command {
	var o options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "context [PROMPT]",
		Short: "Show what the model would be sent, with the size and source of each part",
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := load(&o)
			if err != nil {
				return err
			}
			turn := session.Turn{Agent: event.MainAgent, Task: event.Task{Prompt: strings.Join(args, " ")}}
			return h.withSession(cmd.Context(), session.Options{Unstored: true}, progress.PrintNotices, func() error {
				parts, tokens, err := h.assemble(cmd.Context(), turn)
				if err != nil {
					return err
				}
				return printParts(parts, tokens, asJSON)
			})
		},
	}
	o.registerWithModel(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array of the parts")
	return cmd
}

// A sizedPart has the bytes of its text, and an estimate of its tokens.
type sizedPart struct {
	prompt.Part
	Bytes  int `json:"bytes"`
	Tokens int `json:"tokens"`
	// isProse is false for what is listed but not printed.
	isProse bool
}

func (h *host) assemble(ctx context.Context, turn session.Turn) (all []sizedPart, windowTokens int, err error) {
	a, err := h.newMain(turn)
	if err != nil {
		return nil, 0, err
	}
	c, err := a.openConversation(ctx, event.Start{})
	if err != nil {
		cli.Notice(fmt.Sprintf("%v. This is for a model without a profile.", err))
		c = a.converse(new(model.Model), cmp.Or(h.settings.Model.ContextWindow, assumedWindow), 0)
	}
	add := func(isProse bool, parts ...prompt.Part) {
		for _, part := range parts {
			if part.Text = strings.TrimSpace(part.Text); part.Text != "" {
				all = append(all, sizedPart{part, len(part.Text), window.Tokens(len(part.Text)), isProse})
			}
		}
	}
	c.tools.Update(c.usable(), c.model.Without, c.window.Room())
	add(true, c.system()...)
	for _, tool := range c.tools.Offered {
		spec, _ := json.Marshal(tool.ToolSpec) // it came from JSON
		add(false, prompt.Part{Name: "tool " + tool.Name, Source: tool.Server, Text: string(spec)})
	}
	for _, m := range c.history().Messages {
		text := m.Context + m.Text
		for _, call := range m.Calls {
			text += "\n" + call.Name + " " + call.Arguments
		}
		add(false, prompt.Part{Name: strings.TrimSpace(string(m.Role) + " " + m.Name), Source: "the session " + h.session.ID, Text: text})
	}
	request, parts, err := c.request(ctx, turn)
	add(true, append(parts, prompt.Part{Name: "request", Source: "you", Text: request.Text})...)
	return all, c.window.Window, err
}

func printParts(parts []sizedPart, windowTokens int, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(parts)
	}
	var total sizedPart
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "part\tsource\tbytes\ttokens, about")
	for _, part := range parts {
		if total.Bytes, total.Tokens = total.Bytes+part.Bytes, total.Tokens+part.Tokens; part.isProse {
			fmt.Print(cli.Printable(fmt.Sprintf("── %s (%s) ──\n%s\n\n", part.Name, part.Source, part.Text)))
		}
		fmt.Fprint(table, cli.Printable(fmt.Sprintf("%s\t%s\t%d\t%d\n", part.Name, cli.OneLine(part.Source, 60), part.Bytes, part.Tokens)))
	}
	fmt.Fprintf(table, "total\t\t%d\t%d of %d\n", total.Bytes, total.Tokens, windowTokens)
	return table.Flush()
}
