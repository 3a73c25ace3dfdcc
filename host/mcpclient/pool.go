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
	Tools []*Tool
	// Problems says why servers or tools are missing. The others still work.
	Problems []error

	servers []*server
}

// Open lists the servers' tools, from the cache or else by starting them.
func Open(ctx context.Context, configs []config.Server, workspaceDir string, useCache bool) *Pool {
	p := &Pool{}
	for _, c := range configs {
		p.servers = append(p.servers, &server{Server: c, workspace: workspaceDir})
	}
	type listed struct {
		listing
		err error
	}
	all := iter.Mapper[*server, listed]{MaxGoroutines: len(p.servers)}.Map(p.servers, func(s **server) (l listed) {
		l.listing, l.err = (*s).list(ctx, useCache)
		return l
	})
	for i, s := range p.servers {
		if err := all[i].err; err != nil {
			p.Problems = append(p.Problems, fmt.Errorf("the server %q, from %s, is left out: %w", s.Name, s.Source, err))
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
			p.Problems = append(p.Problems, fmt.Errorf(`the server %q has no tool %q; correct its "tools" in %s`, s.Name, wanted, s.Source))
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
		p.Tools = append(p.Tools, tool)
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
	if i := slices.IndexFunc(p.Tools, func(t *Tool) bool { return t.Name == name }); i >= 0 {
		return p.Tools[i]
	}
	return nil
}

// Close ends every server that was started.
func (p *Pool) Close() {
	iter.Iterator[*server]{MaxGoroutines: len(p.servers)}.ForEach(p.servers, func(s **server) { (*s).close() })
}
