package terminal

import (
	"context"

	"cinch/internal/serverkit"
)

type killArgs struct {
	ID string `json:"id"`
}

// killTerminal has no effect to judge: it ends only what its caller started.
func (s *server) killTerminal() serverkit.Tool {
	spec := serverkit.Spec{Name: "kill_terminal", Title: "Stop job", Behaviour: serverkit.Behaviour{Destructive: true}}
	return serverkit.NewTool(spec, func(_ context.Context, call *serverkit.Call, args killArgs) (serverkit.Plan, error) {
		j, err := s.sessions.For(call).job(args.ID)
		return serverkit.Plan{Run: func(context.Context) (serverkit.Step, error) {
			j.stop()
			return j.report(), nil
		}}, err
	})
}
