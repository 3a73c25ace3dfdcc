// Package terminal is the MCP server that runs commands. It parses each one,
// states what it would do, and has the kernel hold it to that where it can.
package terminal

import (
	"context"
	"embed"
	"maps"
	"os"
	"strings"

	"github.com/sourcegraph/conc"

	"cinch/internal/effect"
	"cinch/internal/proc"
	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

var runs = serverkit.Behaviour{Destructive: true, OpenWorld: true}

// quietVariables keep programs from waiting for a pager, an editor or a password.
var quietVariables = map[string]string{
	"PAGER": "cat", "GIT_PAGER": "cat", "GH_PAGER": "cat", "MANPAGER": "cat", "SYSTEMD_PAGER": "cat", "AWS_PAGER": "",
	"EDITOR": "false", "VISUAL": "false", "GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true",
	"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS": "", "GCM_INTERACTIVE": "never",
	"TERM": "dumb", proc.AgentVariable: proc.AgentValue(),
}

type server struct {
	// launch is the environment that every agent's commands start from.
	launch   map[string]string
	sessions serverkit.State[session]
}

// Server returns the server.
func Server() serverkit.Server {
	s := &server{launch: map[string]string{}}
	for _, entry := range proc.EnvWithoutKeys() {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "OLDPWD" {
			s.launch[name] = value
		}
	}
	maps.Copy(s.launch, quietVariables)
	return serverkit.Server{
		Name:    "terminal",
		Summary: "Run commands, asking only about those that can do harm",
		Prompts: prompts,
		Tools:   []serverkit.Tool{s.runInTerminal(), s.getTerminalOutput(), s.sendToTerminal(), s.killTerminal()},
		Context: func(_ context.Context, call *serverkit.Call) string { return s.sessions.For(call).describeJobs() },
		Offer:   effect.Offer{Context: effect.AtPrompt},
		Stop:    s.stop,
	}
}

func (s *server) stop() {
	var all conc.WaitGroup
	var temps []string
	for session := range s.sessions.All() {
		for _, j := range session.jobs {
			if !j.isOver() {
				all.Go(j.tree.Stop)
			}
		}
		if session.temp != "" {
			temps = append(temps, session.temp)
		}
	}
	if len(temps) > 0 {
		all.Go(proc.StopStrays)
	}
	all.Wait()
	for _, temp := range temps {
		_ = os.RemoveAll(temp)
	}
}
