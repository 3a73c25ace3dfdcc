package subagent

import (
	"context"
	"fmt"

	"cinch/internal/effect"
	"cinch/internal/serverkit"
)

type waitForSubagentArgs struct {
	ID   string `json:"id"`
	Stop bool   `json:"stop,omitempty" doc:"End it instead"`
}

func (s *server) waitForSubagent() serverkit.Tool {
	behaviour := serverkit.Behaviour{Destructive: true, OpenWorld: true, Traits: effect.Traits{Concurrent: true, Unhosted: true}}
	return serverkit.NewTool(serverkit.Spec{Name: "wait_for_subagent", Title: "Wait for subagent", Behaviour: behaviour},
		func(_ context.Context, call *serverkit.Call, args waitForSubagentArgs) (serverkit.Plan, error) {
			return serverkit.Plan{Run: func(ctx context.Context) (serverkit.Step, error) {
				found, ok := s.callers.For(call).unfollowed.LoadAndDelete(args.ID)
				if !ok {
					return nil, fmt.Errorf("No subagent %q is left to wait for: it has answered, or another call is waiting for it.", args.ID)
				}
				if args.Stop {
					found.(*child).cancel()
					return serverkit.Result{Text: "Stopped. What it has changed stays."}, nil
				}
				return s.await(ctx, call, args.ID, found.(*child))
			}}, nil
		})
}
