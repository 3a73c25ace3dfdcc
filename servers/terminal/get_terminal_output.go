package terminal

import (
	"context"
	"regexp"

	"cinch/internal/serverkit"
)

type outputArgs struct {
	ID      string `json:"id"`
	Timeout int    `json:"timeout,omitempty" doc:"Wait up to this many ms for its exit"`
	WaitFor string `json:"waitFor,omitempty" doc:"Regexp; stop waiting once new output matches"`
}

func (s *server) getTerminalOutput() serverkit.Tool {
	spec := serverkit.Spec{Name: "get_terminal_output", Title: "Get job output", Behaviour: serverkit.Behaviour{ReadOnly: true}}
	return serverkit.NewTool(spec, func(_ context.Context, call *serverkit.Call, args outputArgs) (serverkit.Plan, error) {
		j, err := s.sessions.For(call).job(args.ID)
		until := ending{timeout: milliseconds(args.Timeout, 0)}
		if args.WaitFor != "" {
			until = ending{timeout: milliseconds(args.Timeout, defaultTimeout), pattern: textOrRegexp(args.WaitFor)}
		}
		until.lingers = true
		return serverkit.Plan{Run: func(ctx context.Context) (serverkit.Step, error) {
			if j.wait(ctx, call, until); ctx.Err() != nil {
				return nil, ctx.Err() // the output stays for the next call
			}
			return j.report(), nil
		}}, err
	})
}

// textOrRegexp matches a prompt such as "(y/n)" or "[ok" also when it is not escaped.
func textOrRegexp(pattern string) *regexp.Regexp {
	if _, err := regexp.Compile(pattern); err == nil {
		if either, err := regexp.Compile(regexp.QuoteMeta(pattern) + "|(?m:" + pattern + ")"); err == nil {
			return either
		}
	}
	return regexp.MustCompile(regexp.QuoteMeta(pattern))
}
