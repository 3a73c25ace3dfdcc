package serverkit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

const (
	rootsTimeout = 3 * time.Second
	// settingsLife is how soon a changed settings file takes effect.
	settingsLife = time.Second
)

// A client is what a server remembers of one connection.
type client struct {
	mu sync.Mutex
	// workspace is nil until the client's roots are known.
	workspace *workspace.Workspace
	// latest is that of the last call, for what cannot ask for the roots itself.
	latest atomic.Pointer[workspace.Workspace]
	// approved holds the rules approved for the session, by workspace.
	approved map[string][]policy.Rule

	settings    config.Settings
	settingsFor string
	settingsAt  time.Time
}

func (s *service) client(session *mcp.ServerSession) *client {
	value, _ := s.clients.LoadOrStore(session, &client{approved: map[string][]policy.Rule{}})
	return value.(*client)
}

func (c *client) forgetRoots() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workspace = nil
}

func (s *service) newCall(ctx context.Context, tool string, x *exchange) (*Call, error) {
	request := x.request.Load()
	call := &Call{Flags: &s.flags, tool: tool, client: s.client(request.Session), exchange: x}
	capabilities := request.ClientCapabilities()
	if capabilities != nil {
		_, call.hosted = capabilities.Extensions[effect.Extension]
	}
	var caller effect.Caller
	if call.hosted {
		caller, _ = effect.FromMeta[effect.Caller](request.Params.Meta, effect.CallerKey)
	}
	var err error
	if call.Workspace, err = s.workspaceOf(ctx, call, caller, capabilities != nil && capabilities.RootsV2 != nil); err != nil {
		return nil, err
	}
	call.client.latest.Store(&call.Workspace)
	return call, s.applySettings(call, caller)
}

// applySettings completes a call whose workspace is known.
func (s *service) applySettings(call *Call, caller effect.Caller) error {
	settings, err := call.client.settingsIn(call.Workspace, call.hosted)
	if err != nil {
		return fmt.Errorf("cinch's settings are broken; tell the user: %w", err)
	}
	if call.policy, err = s.flags.Apply(settings.Policy); err != nil {
		return err
	}
	call.Session = caller.Session
	call.agent, call.guarded, call.Sandbox = caller.Agent, slices.Concat(caller.Guarded, call.policy.Guarded()), caller.Sandbox
	if call.Sandbox == nil && call.policy.Sandbox {
		call.Sandbox = &effect.Sandbox{Writable: settings.Writable}
	}
	return nil
}

// workspaceOf prefers the host's word, then --root, then the client's roots,
// then the current folder. --root is a fence in any case.
func (s *service) workspaceOf(ctx context.Context, call *Call, caller effect.Caller, hasRoots bool) (ws workspace.Workspace, err error) {
	switch {
	case len(caller.Roots) > 0:
		ws, err = workspace.New(caller.Roots...)
	case caller.Workspace != "":
		ws, err = workspace.At(caller.Workspace)
	case s.fixed.Dir != "":
		return s.fixed, nil
	default:
		return call.client.ownWorkspace(ctx, call.exchange, hasRoots)
	}
	if err != nil {
		return ws, err
	}
	ws.Fence, ws.Readable = caller.Fence, caller.Readable
	return ws.Narrow(s.fixed.Fence)
}

func (c *client) ownWorkspace(ctx context.Context, x *exchange, hasRoots bool) (workspace.Workspace, error) {
	c.mu.Lock()
	known := c.workspace
	c.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	var roots []string
	if hasRoots {
		roots = listRoots(ctx, x)
	}
	ws, err := workspace.At(".")
	if len(roots) > 0 {
		ws, err = workspace.New(roots...)
	}
	// The newest revision does not announce changed roots, so there each call asks.
	if err == nil && ctx.Err() == nil && x != nil && (!hasRoots || !x.returnsQuestions()) {
		c.mu.Lock()
		c.workspace = &ws
		c.mu.Unlock()
	}
	return ws, err
}

// listRoots returns those of the client's roots that are local folders.
func listRoots(ctx context.Context, x *exchange) (dirs []string) {
	if !x.returnsQuestions() { // a returned question must not go on without its retry
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, rootsTimeout)
		defer cancel()
	}
	listed, err := ask(ctx, x, &mcp.ListRootsParams{}, (*mcp.ServerSession).ListRoots)
	if err != nil {
		return nil
	}
	for _, root := range listed.Roots {
		if dir, err := workspace.FromURI(root.URI); err == nil && workspace.IsFolder(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// settingsIn returns the user's settings and approvals. A host has its own.
func (c *client) settingsIn(ws workspace.Workspace, hosted bool) (config.Settings, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key := fmt.Sprint(hosted, ws.Dir, strings.Join(ws.Roots, "\x00")); key != c.settingsFor || time.Since(c.settingsAt) > settingsLife {
		settings := config.Settings{Policy: policy.New(ws)}
		if !hosted {
			loader, err := config.NewLoader(ws, false)
			if err == nil {
				settings, err = loader.Settings(config.Model{})
			}
			if err != nil {
				return settings, err
			}
		}
		c.settings, c.settingsFor, c.settingsAt = settings, key, time.Now()
	}
	settings := c.settings
	settings.Policy = settings.Policy.With(c.approved[ws.Dir]...)
	return settings, nil
}

func (c *client) remember(dir string, rules []policy.Rule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.approved[dir] = append(c.approved[dir], rules...)
}
