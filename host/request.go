package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/sourcegraph/conc"

	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/prompt"
	"cinch/host/session"
	"cinch/host/window"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

func (c *conversation) recordRequest(ctx context.Context, turn session.Turn) error {
	hooked, err := c.announce(ctx, turn)
	if err != nil {
		return err
	}
	request, _, err := c.request(ctx, turn)
	if err != nil {
		return err
	}
	request.Context = hooked + request.Context
	if err := c.window.Admit(request); err != nil { // once in the log, it would block every later turn
		return fmt.Errorf("%w: %w", loop.ErrOutOfBudget, err)
	}
	return c.record(request)
}

// announce tells the hooks of a request, and returns what they add to it.
func (a agent) announce(ctx context.Context, turn session.Turn) (added string, err error) {
	if !a.hasStarted.Swap(true) {
		added = a.fire(ctx, hooks.Event{Kind: hooks.SessionStart, Cause: map[bool]string{true: "resume", false: "new"}[a.options.resumes()], Text: turn.Prompt}).Context
	}
	e := hooks.Event{Kind: hooks.UserPromptSubmit, Text: turn.Prompt}
	if a.isChild() {
		e.Kind = hooks.SubagentStart
	}
	outcome := a.fire(ctx, e)
	if outcome.Decision == policy.Deny {
		return "", fmt.Errorf("%w by a hook in %s: %s", loop.ErrBlocked, outcome.Source, cmp.Or(outcome.Reason, "it gave no reason"))
	}
	return added + outcome.Context, a.halted()
}

// takeSteering records what the user has said during the last round.
func (c *conversation) takeSteering(ctx context.Context) {
	if c.isChild() {
		return
	}
	for _, turn := range c.session.Steering() {
		if err := c.recordRequest(ctx, turn); err != nil {
			c.notify("your message was not sent: " + err.Error())
		}
	}
}

// surroundings are the workspace as it is now, and what the servers have to say on some occasions.
func (c *conversation) surroundings(ctx context.Context, occasions ...effect.Occasion) []prompt.Part {
	var news string
	var asking conc.WaitGroup
	asking.Go(func() { news = c.news(ctx, occasions...) })
	environment := window.Clip(prompt.Environment(ctx, c.ws, policy.NewGuard(c.ws, c.caller().Guarded)), c.window.Room()/8)
	asking.Wait()
	return []prompt.Part{{Name: "environment", Source: "this machine", Text: environment}, {Name: "status", Source: "the servers", Text: news}}
}

// request puts before a turn's words what surrounds the agent and what the user attaches.
// It also returns those as parts.
func (c *conversation) request(ctx context.Context, turn session.Turn) (request *event.Message, parts []prompt.Part, err error) {
	request = &event.Message{Role: event.User, Text: turn.Prompt}
	if history := c.history(); len(history.Messages) == 0 || history.Workspace != c.ws.Dir {
		parts = c.surroundings(ctx, effect.AtStart)
	} else {
		parts = []prompt.Part{{Name: "status", Source: "the servers", Text: c.news(ctx, effect.AtPrompt)}}
	}
	parts = append(parts, prompt.Part{Name: "plan", Source: c.planPath(), Text: c.plan(c.history().Messages)})
	if request.Context = prompt.Join(parts); c.isChild() { // its prompt is a model's words, and it can read for itself
		return request, parts, nil
	}
	if err := c.expandPromptFile(request); err != nil {
		return request, parts, err
	}
	attached, err := c.attachments(ctx, request, turn.Prompt, turn.Input)
	if err == nil {
		err = c.expandServerPrompt(ctx, request)
	}
	if len(attached) > 0 {
		request.Context = strings.TrimSpace(request.Context + "\n\n" + window.EndOfSurroundings + prompt.Join(attached))
	}
	return request, append(parts, attached...), err
}

// expandPromptFile leaves an unknown /name as it is, since a request may start with a path or a route.
func (c *conversation) expandPromptFile(request *event.Message) (err error) {
	if file, arguments := c.promptFile(request.Text); file != nil {
		request.Text, err = file.Expand(arguments)
	} else if word, _, _ := strings.Cut(request.Text, " "); strings.LastIndex(word, "/") == 0 && !strings.Contains(word, ".") {
		if _, statErr := os.Stat(word); statErr != nil {
			c.notify(word + " is no prompt file or skill, so it is sent as it is; see 'cinch prompts'")
		}
	}
	return err
}

// expandServerPrompt replaces /mcp.SERVER.PROMPT NAME=VALUE... with that server's prompt. Words
// that are no argument follow it.
func (c *conversation) expandServerPrompt(ctx context.Context, request *event.Message) error {
	rest, ok := strings.CutPrefix(request.Text, "/mcp.")
	if !ok || strings.TrimSpace(rest) == "" {
		return nil
	}
	words := regexp.MustCompile(`(?:"[^"]*"|\S)+`).FindAllString(rest, -1)
	server, name, _ := strings.Cut(words[0], ".")
	arguments, others := map[string]string{}, []string(nil)
	for _, word := range words[1:] {
		if key, value, isArgument := strings.Cut(word, "="); isArgument {
			arguments[key] = strings.Trim(value, `"`)
		} else {
			others = append(others, word)
		}
	}
	expanded, err := c.pool.Prompt(ctx, server, name, arguments)
	if err != nil {
		return fmt.Errorf("cannot use /mcp.%s: %w", words[0], err)
	}
	request.Text, request.Images = strings.TrimSpace(expanded.Text+"\n\n"+strings.Join(others, " ")), append(request.Images, expanded.Images...)
	return nil
}
