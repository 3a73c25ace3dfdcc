// Package mcpclient starts MCP servers, or connects to them, and uses their
// tools, resources and prompts. Tool lists are cached, so a server is reached
// only when it is used. Everything exported is safe for concurrent use.
package mcpclient

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

// How long a pool waits for tool lists, unless [Options.Wait] says otherwise.
const (
	PromptWait = 5 * time.Second  // with the cache, when a prompt may be waiting
	CheckWait  = 15 * time.Second // without it, when the servers are being checked
)

// Options configure a pool.
type Options struct {
	Workspace workspace.Workspace
	// UseCache lets a server stay unstarted until it is used, if its tools are known.
	UseCache bool
	// Wait is how long [Open] and [Pool.Reload] wait for a server's tools. A
	// server that takes longer is a problem until its tools join the others.
	Wait time.Duration
	// Notice, if set, is told what happens after [Open] that the user should know.
	Notice func(string)
	// Ask, if set, puts a question to the user outside any call. It may block until
	// its context ends, and may be called before [Open] returns.
	Ask func(context.Context, event.Question) event.Answer
	// Browse shows the user a sign-in page. The default opens their browser.
	Browse func(address string)
}

// A Pool is the configured servers.
type Pool struct {
	options Options
	// ctx lasts until Close.
	ctx    context.Context
	cancel context.CancelFunc
	// current is nil until Open has finished waiting.
	current atomic.Pointer[toolset]

	// reloading orders Reload and Close, and publishing guards changes of current.
	reloading, publishing sync.Mutex
	// asking is held for a question about an input, which servers may share.
	asking turnstile
}

// Open lists the servers' tools, from the cache or else by starting them. Its
// context limits only the wait: the servers last until [Pool.Close].
func Open(ctx context.Context, configs []config.Server, options Options) *Pool {
	p := newPool(ctx, options)
	p.Reload(ctx, configs)
	return p
}

func newPool(ctx context.Context, options Options) *Pool {
	if options.Wait == 0 {
		options.Wait = CheckWait
		if options.UseCache {
			options.Wait = PromptWait
		}
	}
	if options.Browse == nil {
		options.Browse = openBrowser
	}
	p := &Pool{options: options, asking: newTurnstile()}
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return p
}

// Reload replaces the configuration, and waits as [Open] does. A server that is
// reached as before keeps running; one that had failed gets a fresh start.
func (p *Pool) Reload(ctx context.Context, configs []config.Server) {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	var servers, added []*server
	dropped := slices.Clone(p.servers())
	for _, c := range configs {
		if i := slices.IndexFunc(dropped, func(s *server) bool { return s.canStayAs(c) }); i >= 0 {
			dropped[i].entry.Store(&c)
			servers, dropped = append(servers, dropped[i]), slices.Delete(dropped, i, i+1)
		} else {
			s := newServer(p, c)
			servers, added = append(servers, s), append(added, s)
		}
	}
	closeAll(dropped) // first, since a successor may need the same port or lock
	for _, s := range added {
		go s.discover()
	}
	ctx, cancel := context.WithTimeout(ctx, p.options.Wait)
	defer cancel()
	for _, s := range added {
		select {
		case <-s.settled:
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
	}
	p.publishing.Lock()
	defer p.publishing.Unlock()
	p.current.Store(newToolset(servers, p.current.Load()))
}

func (s *server) canStayAs(c config.Server) bool {
	old := s.config()
	if old.Name != c.Name || c.Err != nil || !reflect.DeepEqual(old.Launch, c.Launch) || !reflect.DeepEqual(old.Inputs, c.Inputs) {
		return false
	}
	state, _, _ := s.state()
	return state != Failed && state != NeedsUser
}

// republish takes in a change of a server's tools or state. It reports whether
// the server is one that the pool already shows.
func (p *Pool) republish(s *server) bool {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	if !s.isShown() {
		return false
	}
	p.current.Store(newToolset(p.servers(), p.current.Load()))
	return true
}

func (p *Pool) servers() []*server {
	if current := p.current.Load(); current != nil {
		return current.servers
	}
	return nil
}

func (p *Pool) server(name string) (*server, error) {
	for _, s := range p.servers() {
		if s.name == name {
			return s, nil
		}
	}
	return nil, fmt.Errorf("there is no server %q; 'cinch mcp list' shows the servers", name)
}

// HasServer reports whether a server of that name is configured.
func (p *Pool) HasServer(name string) bool {
	_, err := p.server(name)
	return err == nil
}

// Tools returns those that there are now. It is cheap, and returns the same slice,
// which the caller must not change, for as long as they stay the same.
func (p *Pool) Tools() []*Tool { return p.current.Load().tools }

// Tool returns the tool that the model knows by a name, or nil.
func (p *Pool) Tool(name string) *Tool { return p.current.Load().byName[name] }

// Problems says why servers or tools are missing now. The others still work.
func (p *Pool) Problems() []error { return p.current.Load().problems }

// Instructions returns those of the third-party servers, in the order of their tools.
func (p *Pool) Instructions() []Instruction { return p.current.Load().instructions }

func (p *Pool) notice(format string, args ...any) {
	if p.options.Notice != nil && p.ctx.Err() == nil {
		p.options.Notice(cli.Printable(fmt.Sprintf(format, args...)))
	}
}

// Close ends every server that was started.
func (p *Pool) Close() {
	p.cancel()
	p.reloading.Lock()
	defer p.reloading.Unlock()
	closeAll(p.servers())
}

func closeAll(servers []*server) {
	iter.Iterator[*server]{MaxGoroutines: len(servers)}.ForEach(servers, func(s **server) { (*s).close() })
}
