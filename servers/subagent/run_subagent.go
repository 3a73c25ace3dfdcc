package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/serverkit"
)

type runSubagentArgs struct {
	Prompt      string `json:"prompt"`
	Description string `json:"description" doc:"3 to 5 words, for the user"`
	AgentName   string `json:"agentName,omitempty" doc:"Explore only reads"`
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
	caller := s.callers.For(call)
	session, err := caller.session(ctx, call)
	if err != nil {
		return nil, err
	}
	return s.await(ctx, call, fmt.Sprint(caller.started.Add(1)), startChild(session, task, caller.slots()))
}

// await follows a child to its end under cinch's host, and for a while under other clients.
func (s *server) await(ctx context.Context, call *serverkit.Call, id string, c *child) (serverkit.Step, error) {
	var patience <-chan time.Time
	if call.Grant == nil {
		patience = time.After(s.patience)
	}
	if step, err := c.follow(ctx, call, patience); step != nil || err != nil {
		c.cancel()
		return step, err
	}
	s.callers.For(call).unfollowed.Store(id, c)
	return serverkit.Result{Text: fmt.Sprintf("[The subagent is still working. Call wait_for_subagent with the id %q.]", id)}, nil
}
