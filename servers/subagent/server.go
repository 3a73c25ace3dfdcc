// Package subagent is the MCP server that delegates a task to a child agent.
// The child runs in a cinch host: the caller's own, or else one started here.
package subagent

import (
	"cmp"
	"context"
	"embed"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"cinch/internal/cli"
	"cinch/internal/client"
	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

const (
	// maxParallel is how many children of one agent run at once; more wait their turn.
	maxParallel = 8
	// defaultPatience is under the 60 s after which many clients give a call up.
	defaultPatience  = 45 * time.Second
	patienceVariable = "CINCH_SUBAGENT_WAIT"
)

type server struct {
	patience time.Duration
	callers  serverkit.State[caller]
}

// A caller is one agent of one client.
type caller struct {
	started atomic.Int64
	// unfollowed holds, by id, each child whose call has returned without its answer.
	unfollowed sync.Map

	mu      sync.Mutex
	running chan struct{}
	// host is the session that serves a client which is not cinch's host.
	host *client.Host
}

// Server returns the server.
func Server() serverkit.Server {
	s := &server{}
	return serverkit.Server{
		Name:    "subagent",
		Summary: "Delegate a task to a child agent",
		Prompts: prompts,
		Tools:   []serverkit.Tool{s.runSubagent(), s.waitForSubagent()},
		Start: func() (err error) {
			if s.patience, err = time.ParseDuration(cmp.Or(os.Getenv(patienceVariable), defaultPatience.String())); err != nil || s.patience <= 0 {
				return cli.Usagef("%s must be a time such as 30s or 10m", patienceVariable)
			}
			return nil
		},
		Stop: func() {
			for c := range s.callers.All() {
				if c.host != nil {
					c.host.Close()
				}
			}
		},
	}
}

func (c *caller) slots() chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		c.running = make(chan struct{}, maxParallel)
	}
	return c.running
}

func (c *caller) session(ctx context.Context, call *serverkit.Call) (_ client.Session, err error) {
	if call.Grant != nil {
		return client.Session{Socket: call.Grant.Socket, Token: call.Grant.Token}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.host == nil || !c.host.Running() {
		if c.host, err = client.Start(ctx, call.Workspace.Dir, call.Flags.Args(call.Workspace)...); err != nil {
			return client.Session{}, err
		}
	}
	return c.host.Session, nil
}
