package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/cli"
	"cinch/internal/client"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/serverkit"
)

type runSubagentArgs struct {
	Prompt      string `json:"prompt"`
	Description string `json:"description" doc:"3 to 5 words, for the user"`
	AgentName   string `json:"agentName,omitempty" doc:"Explore is read-only"`
	Model       string `json:"model,omitempty"`
}

func (s *server) runSubagent() serverkit.Tool {
	behaviour := serverkit.Behaviour{Destructive: true, OpenWorld: true, Traits: effect.Traits{Concurrent: true, Delegates: true}}
	return serverkit.NewTool(serverkit.Spec{Name: "run_subagent", Title: "Run subagent", Behaviour: behaviour},
		func(_ context.Context, call *serverkit.Call, args runSubagentArgs) (serverkit.Plan, error) {
			if strings.TrimSpace(args.Prompt) == "" {
				return serverkit.Plan{}, errors.New("prompt is empty. Describe the whole task.")
			}
			task := event.Task{
				Prompt: args.Prompt, Description: cli.OneLine(args.Description, 60), AgentName: args.AgentName, Model: args.Model,
				ReadOnly: call.Flags.ReadOnly, Deny: call.Flags.Deny, Fence: call.Workspace.Fence,
			}
			return serverkit.Plan{
				Effects: []effect.Effect{{Kind: effect.Delegate, Agent: cmp.Or(args.AgentName, "Agent")}},
				Run:     func(ctx context.Context) (serverkit.Step, error) { return s.run(ctx, call, task) },
			}, nil
		})
}

func (s *server) run(ctx context.Context, call *serverkit.Call, task event.Task) (serverkit.Step, error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	session, err := s.session(ctx, call)
	if err != nil {
		return nil, err
	}
	var state event.State
	var notices string
	for e, err := range session.Stream(ctx, event.Command{Action: event.Delegate, Task: &task}) {
		switch state.Apply(e); {
		case err != nil:
			return nil, err
		case e.Type == event.TypeStop:
			return result(*e.Stop, notices), nil
		case e.Type == event.TypeNotice && e.Agent == event.MainAgent:
			notices += "\n[cinch: " + e.Text + "]"
		case e.Type == event.TypeVerdict:
			call.Progress(ctx, state.Activity(e, call.Workspace))
		case call.Grant == nil && (e.Type == event.TypeApproval || e.Type == event.TypeQuestion):
			if err := relay(ctx, call, session, task, e); err != nil {
				return nil, err
			}
		}
	}
	return nil, errors.New("The subagent's session ended early. What it changed is unknown.")
}

// relay asks through the client. Under cinch's host there is no need: the
// child's questions are in the log that the user follows.
func relay(ctx context.Context, call *serverkit.Call, session client.Session, task event.Task, e event.Event) error {
	answer := event.Answer{To: e.Seq}
	var err error
	if e.Type == event.TypeApproval {
		who := fmt.Sprintf("%s, for the subagent %q", e.Judged.Tool, task.Description)
		answer.Scope, err = call.AskUser(ctx, who, e.Judged.Effects, e.Judged.Verdict)
		answer.Accepted = err == nil
	} else {
		var filled *mcp.ElicitResult
		if filled, err = call.Elicit(ctx, &mcp.ElicitParams{Message: e.Question.Message, RequestedSchema: e.Question.Schema}); err == nil {
			answer.Accepted, answer.Content = filled.Action == "accept", filled.Content
		}
	}
	if err != nil {
		answer.Reason = err.Error()
	}
	return session.Send(ctx, event.Command{Action: event.Respond, Answer: &answer})
}

func result(stop event.Stop, notices string) serverkit.Result {
	if stop.Reason == event.Done {
		return serverkit.Result{Text: cmp.Or(stop.Answer, "[The subagent finished without an answer.]") + notices}
	}
	text := fmt.Sprintf("[The subagent stopped before it was done: %s]", cmp.Or(stop.Error, string(stop.Reason)))
	if stop.Answer != "" {
		text += "\nThe last thing that it said:\n" + stop.Answer
	}
	return serverkit.Result{Text: text + notices, Failed: true}
}
