package terminal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/servers/terminal/shell"
)

const (
	replyTimeout = 10 * time.Second
	// maxLineBytes is where a terminal in line mode would cut input without a word.
	maxLineBytes = 4095
	// maxSecretTries lets a user mistype a password, and no program ask for ever.
	maxSecretTries = 3
)

type sendArgs struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	AskUser bool   `json:"askUser,omitempty" doc:"The user types the line instead, unseen by you"`
}

func (s *server) sendToTerminal() serverkit.Tool {
	return serverkit.NewTool(serverkit.Spec{Name: "send_to_terminal", Title: "Send input", Behaviour: runs},
		func(ctx context.Context, call *serverkit.Call, args sendArgs) (serverkit.Plan, error) {
			j, err := s.sessions.For(call).job(args.ID)
			switch {
			case err != nil:
				return serverkit.Plan{}, err
			case j.terminal == nil:
				return serverkit.Plan{}, fmt.Errorf("Job %s takes no input. Run the command again with interactive.", j.id)
			case isClosed(j.exited):
				return serverkit.Plan{}, fmt.Errorf("Job %s has ended. get_terminal_output has its last output.", j.id)
			case len(args.Command) > maxLineBytes:
				return serverkit.Plan{}, fmt.Errorf("A terminal takes at most %d bytes at a time. Put it in a file.", maxLineBytes)
			}
			plan := serverkit.Plan{Run: func(ctx context.Context) (serverkit.Step, error) {
				send := func() error { return j.send(args.Command) }
				if args.AskUser {
					send = func() error { return j.sendFromUser(ctx, call) }
				}
				if err := send(); err != nil {
					return nil, err
				}
				j.attend(ctx, call, ending{timeout: replyTimeout})
				return j.report(), nil
			}}
			if !args.AskUser {
				plan.Effects = j.inputEffects(ctx, args.Command)
			}
			return plan, nil
		})
}

// inputEffects never calls input read-only, since only the program knows what
// it means. It is also analysed as a command, so that deny rules hold.
func (j *job) inputEffects(ctx context.Context, input string) []effect.Effect {
	c := *j.command
	c.text, c.Analysis = input, shell.Analyze(ctx, input, c.Setting)
	// A job that runs commands of unknown text is a shell. To any other, odd syntax is its own language.
	isUnknown := func(command effect.Command) bool { return command.Partial && len(command.Words) == 0 }
	if !slices.ContainsFunc(j.command.Commands, isUnknown) {
		c.Commands = slices.DeleteFunc(c.Commands, isUnknown)
		for i := range c.Commands {
			c.Commands[i].Presumed = true
		}
		c.Effects = slices.DeleteFunc(c.Effects, func(e effect.Effect) bool { return e.Path == "" })
		for i, e := range c.Effects {
			c.Effects[i] = effect.Effect{Kind: effect.Read, Path: e.Path, Link: e.Link, Presumed: true}
		}
	}
	// These words let a rule allow all input to one program: exec:send_to_terminal python3.
	typed := effect.Command{Text: input, Mixed: true, Reason: "is input to the running `" + cli.OneLine(j.command.text, 40) + "`"}
	acting := slices.DeleteFunc(slices.Clone(j.command.Commands), func(c effect.Command) bool { return c.ReadOnly || len(c.Words) == 0 })
	if len(acting) == 1 {
		typed.Words = []string{"send_to_terminal", acting[0].Words[0]}
	}
	c.Commands = slices.Insert(c.Commands, 0, typed)
	return c.effects()
}

// attend waits for a job, and has the user answer its prompts for a password.
func (j *job) attend(ctx context.Context, call *serverkit.Call, until ending) {
	j.wait(ctx, call, until)
	for range maxSecretTries {
		if !j.wantsSecret() || ctx.Err() != nil || j.sendFromUser(ctx, call) != nil {
			return
		}
		j.wait(ctx, call, until)
	}
}

// sendFromUser takes a line from the user to the job, past the model.
func (j *job) sendFromUser(ctx context.Context, call *serverkit.Call) error {
	message := fmt.Sprintf("The command `%s` is waiting for input:\n\n%s\n\nWhat you type goes only to that command, and is not shown to the model.",
		cli.OneLine(j.command.text, 200), cli.OneLine(j.output.prompt(), 200))
	answer, err := call.Elicit(ctx, &mcp.ElicitParams{
		Message: cli.Printable(message),
		RequestedSchema: map[string]any{
			"type": "object", "required": []string{"input"},
			"properties": map[string]any{"input": map[string]any{"type": "string", "title": "Input"}},
		},
	})
	if err != nil {
		return fmt.Errorf("The user could not be asked: %w.", err)
	}
	line, _ := answer.Content["input"].(string)
	if answer.Action != "accept" || line == "" {
		return errors.New("The user gave no input, or nobody is there to ask.")
	}
	silent, _ := terminalMode(j.terminal)
	j.output.conceal(line, !silent)
	return j.send(line)
}
