package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/policy"
)

func (a *attachment) answer(ctx context.Context, e event.Event) (event.Answer, error) {
	who := "The agent"
	if start := a.state.Agents[e.Agent].Start; e.Agent != event.MainAgent && start != nil {
		who = fmt.Sprintf("The subagent %q", cmp.Or(start.Description, start.Name))
	}
	if e.Question != nil {
		return fillIn(ctx, e.Question)
	}
	judged := e.Judged
	text := fmt.Sprintf("\n%s wants to use %s:\n%s\nIt asks because %s.\n", who, judged.Tool, policy.Describe(judged.Effects), judged.Grounds())
	if judged.Warning != "" {
		text += judged.Warning + "\n"
	}
	choices := map[string]config.Scope{"y": config.Once, "yes": config.Once, "n": "", "no": ""}
	question := "Allow it? [y]es, [n]o: "
	if len(judged.Allow) > 0 {
		maps.Copy(choices, map[string]config.Scope{"s": config.ForSession, "w": config.ForWorkspace, "a": config.Always})
		question = fmt.Sprintf("Allow it? [y]es, [n]o, or allow %s for this [s]ession, this [w]orkspace or [a]lways: ", strings.Join(judged.Allow, ", "))
	}
	for ; ; text = "" {
		line, err := cli.Ask(ctx, text+question)
		if scope, ok := choices[strings.ToLower(line)]; ok || err != nil {
			return event.Answer{Accepted: scope != "", Scope: scope}, err
		}
	}
}

// A field is one of a form, as far as a line of text can fill it.
type field struct {
	Type, Title, Description, Format string
	Enum                             []string
	AnyOf, OneOf                     []choice
	Items                            *field
}

type choice struct{ Const, Title string }

func (f field) choices() []choice {
	if f.Items != nil {
		return f.Items.choices()
	}
	choices := slices.Concat(f.AnyOf, f.OneOf)
	for _, value := range f.Enum {
		choices = append(choices, choice{Const: value})
	}
	return slices.DeleteFunc(choices, func(c choice) bool { return c.Const == "" })
}

// fillIn asks for each field. An empty line skips one, and a form with nothing filled in is declined.
func fillIn(ctx context.Context, question *event.Question) (event.Answer, error) {
	var form struct{ Properties map[string]field }
	schema, _ := json.Marshal(question.Schema)
	_ = json.Unmarshal(schema, &form) // a field of another shape is asked for as text
	fmt.Fprintln(os.Stderr, cli.Printable("\n"+question.Message))
	if len(form.Properties) == 0 {
		line, err := cli.Ask(ctx, "Go on? [y/N] ")
		return event.Answer{Accepted: strings.HasPrefix(strings.ToLower(line), "y")}, err
	}
	content := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(form.Properties)) {
		f := form.Properties[name]
		line, err := f.ask(ctx, name)
		if err != nil {
			return event.Answer{}, err
		} else if line != "" {
			content[name] = f.value(line)
		}
	}
	return event.Answer{Accepted: len(content) > 0, Content: content}, nil
}

func (f field) ask(ctx context.Context, name string) (string, error) {
	text := strings.TrimSpace(cmp.Or(f.Title, name) + "\n" + f.Description)
	for i, c := range f.choices() {
		text += fmt.Sprintf("\n  %d. %s", i+1, cmp.Or(c.Title, c.Const))
	}
	if f.Items != nil {
		text += "\n(any number of them, with commas)"
	}
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if f.Format != "password" || err != nil {
		return cli.Ask(ctx, text+"\n> ")
	}
	fmt.Fprint(os.Stderr, cli.Printable(text+"\n(not shown) > "))
	defer term.Restore(terminal, state) //nolint:errcheck // for Ctrl-C, when nothing more can be done
	secret, err := cli.Interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
	fmt.Fprintln(os.Stderr)
	return string(secret), err
}

func (f field) value(line string) any {
	number, err := strconv.ParseFloat(line, 64)
	switch choices := f.choices(); {
	case f.Items != nil:
		var values []any
		for item := range strings.SplitSeq(line, ",") {
			values = append(values, f.Items.value(strings.TrimSpace(item)))
		}
		return values
	case f.Type == "boolean":
		return strings.ContainsAny(line[:1], "yYtT1")
	case err == nil && (f.Type == "number" || f.Type == "integer"):
		return number
	case number >= 1 && number <= float64(len(choices)):
		return choices[int(number)-1].Const
	}
	return line
}
