package mcpclient

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"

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

// IsBundled reports whether the tool is one of cinch's own.
func (t *Tool) IsBundled() bool { return t.plans }

func (t *Tool) equal(other *Tool) bool {
	return t.server == other.server && t.Name == other.Name && t.OwnName == other.OwnName && t.ReadOnly == other.ReadOnly &&
		t.Traits == other.Traits && t.Description == other.Description && bytes.Equal(t.Parameters, other.Parameters)
}

// An Instruction is what a third-party server says about using its tools.
type Instruction struct{ Server, Text string }

// A toolset is what a pool offers at one moment. It is replaced, never changed.
type toolset struct {
	servers      []*server
	tools        []*Tool
	byName       map[string]*Tool
	instructions []Instruction
	problems     []error
}

// newToolset shares the tools of the previous set, if they are the same.
func newToolset(servers []*server, previous *toolset) *toolset {
	set := &toolset{servers: servers, byName: map[string]*Tool{}}
	for _, s := range servers {
		switch state, l, err := s.state(); {
		case l != nil:
			set.add(s, l)
		case state == Starting:
			const late = "the server %q is late: it gave no tools within %v, and they join the others when it does; 'cinch mcp list' waits longer, and caches them"
			set.problems = append(set.problems, fmt.Errorf(late, s.name, s.pool.options.Wait))
		default:
			set.problems = append(set.problems, s.leftOut(err))
		}
	}
	if previous != nil && slices.EqualFunc(set.tools, previous.tools, (*Tool).equal) {
		set.tools, set.byName = previous.tools, previous.byName
	}
	return set
}

func (set *toolset) add(s *server, l *listing) {
	c := s.config()
	found := make(map[string]bool, len(c.Tools))
	for _, name := range c.Tools {
		found[name] = false
	}
	for _, t := range l.Tools {
		if _, wanted := found[t.Name]; wanted {
			found[t.Name] = true
		} else if c.Tools != nil {
			continue
		}
		tool := &Tool{ToolSpec: t.ToolSpec, Server: s.name, ReadOnly: t.ReadOnly, server: s, OwnName: t.Name, plans: l.Plans && s.bundled}
		if tool.plans {
			tool.Traits = t.Traits
		}
		if !tool.plans || set.byName[t.Name] != nil {
			tool.Name = set.foreignName(s.name, t.Name)
		}
		set.tools, set.byName[tool.Name] = append(set.tools, tool), tool
	}
	hidesTools := slices.Contains(c.Args, "--read-only")
	for _, name := range c.Tools {
		if !found[name] && !hidesTools {
			set.problems = append(set.problems, fmt.Errorf(`the server %q has no tool %q; correct its "tools" in %s`, s.name, name, c.Source))
		}
	}
	if l.Instructions != "" {
		set.instructions = append(set.instructions, Instruction{s.name, l.Instructions})
	}
}

// foreignName is the same in every session, and ends in a checksum where
// shortening or respelling could make two names one.
func (set *toolset) foreignName(server, tool string) string {
	full := "mcp_" + server + "_" + tool
	name := event.ToolName(full)
	if len(full) > event.MaxToolName || set.byName[name] != nil {
		const checksumLength = 9
		name = fmt.Sprintf("%s_%08x", name[:min(len(name), event.MaxToolName-checksumLength)], crc32.ChecksumIEEE([]byte(server+"\x00"+tool)))
	}
	return name
}
