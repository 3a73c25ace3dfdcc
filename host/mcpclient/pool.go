// Package mcpclient starts MCP servers and calls their tools. Tool lists are
// cached, so a server starts only when one of its tools is used.
package mcpclient

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

// A Tool is one tool of one server, under the name that the model knows.
type Tool struct {
	event.ToolSpec
	Server   string        `json:"server"`
	ReadOnly bool          `json:"readOnly"`
	Traits   effect.Traits `json:"-"`

	// OwnName is the server's name for it.
	OwnName string `json:"-"`

	server *server
	// plans means that its server states the effects of each call.
	plans bool
}

// A Pool is the configured servers.
type Pool struct {
	tools    []*Tool
	problems []error
	servers  []*server
}

// Options configure a pool.
type Options struct {
	Workspace workspace.Workspace
	// UseCache lets a server stay unstarted until it is used, if its tools are known.
	UseCache bool
	// Notice, if set, is told what happens after [Open] that the user should know.
	Notice func(string)
	// Ask, if set, puts a question to the user outside any call. It may block.
	Ask func(context.Context, event.Question) event.Answer
}

// Tools returns those that there are now. It is cheap, and returns the same slice,
// which the caller must not change, for as long as they stay the same.
func (p *Pool) Tools() []*Tool { return p.tools }

// Problems says why servers or tools are missing. The others still work.
func (p *Pool) Problems() []error { return p.problems }

// IsBundled reports whether the tool is one of cinch's own.
func (t *Tool) IsBundled() bool { return t.plans }

// Open lists the servers' tools, from the cache or else by starting them.
func Open(ctx context.Context, configs []config.Server, options Options) *Pool {
	p := &Pool{}
	for _, c := range configs {
		p.servers = append(p.servers, &server{Server: c, workspace: options.Workspace.Dir})
	}
	type listed struct {
		listing
		err error
	}
	all := iter.Mapper[*server, listed]{MaxGoroutines: len(p.servers)}.Map(p.servers, func(s **server) (l listed) {
		l.listing, l.err = (*s).list(ctx, options.UseCache)
		return l
	})
	for i, s := range p.servers {
		if err := all[i].err; err != nil {
			p.problems = append(p.problems, fmt.Errorf("the server %q, from %s, is left out: %w", s.Name, s.Source, err))
		} else {
			p.add(s, all[i].listing)
		}
	}
	return p
}

func (p *Pool) add(s *server, l listing) {
	for _, wanted := range s.Tools {
		hidden := slices.Contains(s.Args, "--read-only")
		if !hidden && !slices.ContainsFunc(l.Tools, func(t listedTool) bool { return t.Name == wanted }) {
			p.problems = append(p.problems, fmt.Errorf(`the server %q has no tool %q; correct its "tools" in %s`, s.Name, wanted, s.Source))
		}
	}
	for _, t := range l.Tools {
		if s.Tools != nil && !slices.Contains(s.Tools, t.Name) {
			continue
		}
		tool := &Tool{ToolSpec: t.ToolSpec, Server: s.Name, ReadOnly: t.ReadOnly, server: s, OwnName: t.Name, plans: l.Plans && s.Bundled()}
		if tool.plans {
			tool.Traits = t.Traits
		}
		if !tool.plans || p.Tool(t.Name) != nil {
			tool.Name = p.foreignName(s.Name, t.Name)
		}
		p.tools = append(p.tools, tool)
	}
}

// foreignName is the same in every session, and ends in a checksum where
// shortening or respelling could make two names one.
func (p *Pool) foreignName(server, tool string) string {
	full := "mcp_" + server + "_" + tool
	name := event.ToolName(full)
	if len(full) > event.MaxToolName || p.Tool(name) != nil {
		const checksumLength = 9
		name = fmt.Sprintf("%s_%08x", name[:min(len(name), event.MaxToolName-checksumLength)], crc32.ChecksumIEEE([]byte(server+"\x00"+tool)))
	}
	return name
}

// Tool returns the tool that the model knows by a name, or nil.
func (p *Pool) Tool(name string) *Tool {
	if i := slices.IndexFunc(p.tools, func(t *Tool) bool { return t.Name == name }); i >= 0 {
		return p.tools[i]
	}
	return nil
}

// Close ends every server that was started.
func (p *Pool) Close() {
	iter.Iterator[*server]{MaxGoroutines: len(p.servers)}.ForEach(p.servers, func(s **server) { (*s).close() })
}
