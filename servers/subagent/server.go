// Package subagent is the MCP server that delegates a task to a child agent.
// The child runs in a cinch host: the caller's own, or else one started here.
package subagent

import (
	"context"
	"embed"
	"sync"

	"cinch/internal/client"
	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

// maxParallel is how many children run at once; more wait their turn.
const maxParallel = 8

type server struct {
	slots chan struct{}
	hosts serverkit.State[ownHost]
}

// ownHost is the session that serves a client which is not cinch's host.
type ownHost struct {
	mu   sync.Mutex
	host *client.Host
}

// Server returns the server.
func Server() serverkit.Server {
	s := &server{slots: make(chan struct{}, maxParallel)}
	return serverkit.Server{
		Name:    "subagent",
		Summary: "Delegate a task to a child agent",
		Prompts: prompts,
		Tools:   []serverkit.Tool{s.runSubagent()},
		Stop: func() {
			for own := range s.hosts.All() {
				if own.host != nil {
					own.host.Close()
				}
			}
		},
	}
}

func (s *server) session(ctx context.Context, call *serverkit.Call) (_ client.Session, err error) {
	if call.Grant != nil {
		return client.Session{Socket: call.Grant.Socket, Token: call.Grant.Token}, nil
	}
	own := s.hosts.For(call)
	own.mu.Lock()
	defer own.mu.Unlock()
	if own.host == nil || !own.host.Running() {
		if own.host, err = client.Start(ctx, call.Workspace.Dir, call.Flags.Args(call.Workspace)...); err != nil {
			return client.Session{}, err
		}
	}
	return own.host.Session, nil
}
