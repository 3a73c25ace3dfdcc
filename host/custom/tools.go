package custom

import (
	"cmp"
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"
)

//go:embed tools.txt
var toolTable string

// ourTools maps a name that files use, in lower case, to the tools of ours that it stands for.
var ourTools = sync.OnceValue(func() map[string][]string {
	table := map[string][]string{}
	for line := range strings.Lines(strings.ToLower(toolTable)) {
		names, tools, _ := strings.Cut(line, "=")
		ours := strings.Fields(tools)
		if len(ours) == 0 {
			continue
		}
		for name := range strings.FieldsSeq(names) {
			table[name], table[path.Base(name)] = ours, ours
		}
		for i, tool := range ours {
			table[tool] = ours[i : i+1]
		}
	}
	return table
})

// A Tool is what a list of tools is matched against.
type Tool struct {
	// Name is the model's name for it, and OwnName its server's.
	Name, OwnName, Server string
	// IsOurs is set for the bundled servers' tools and the host's own.
	IsOurs bool
}

// Tools is a file's choice of tools. The zero value allows all.
type Tools struct {
	// allowed counts only if hasList. Both lists are as written.
	allowed, denied []string
	hasList         bool
	// subagents are the names in an entry such as Task(a, b).
	subagents []string
}

// tools reads a file's choice. What cannot be honoured exactly gives fewer tools, never more.
func (d *document) tools() Tools {
	if d.looseTools > 0 {
		d.problems = append(d.problems, Problem{Path: d.Path, Line: d.looseTools, Text: "the front matter must open the file with a line of ---; no tool is allowed"})
		return Tools{hasList: true}
	}
	t := Tools{hasList: d.has("tools")}
	names, ok := d.list("tools")
	if t.hasList && !ok {
		d.report("tools", "tools must be a list of names; no tool is allowed")
	}
	for _, name := range splitSpaced(names) {
		base, limit, isNarrowed := strings.Cut(name, "(")
		switch limit = strings.TrimSuffix(limit, ")"); {
		case !isNarrowed || limit == "*":
			t.allowed = append(t.allowed, base)
		case len(splitList(limit)) > 0 && slices.Equal(ourTools()[strings.ToLower(base)], []string{"run_subagent"}):
			t.allowed, t.subagents = append(t.allowed, base), append(t.subagents, splitList(limit)...)
		default:
			d.report("tools", "%q allows nothing, since a part of a tool cannot be chosen; list %q, and limit it by rules in the settings", name, base)
		}
	}
	names, ok = d.list("disallowedtools")
	if !ok && d.fields["disallowedtools"].value != nil {
		d.report("disallowedtools", "disallowedTools must be a list of names; no tool is allowed")
		return Tools{hasList: true}
	}
	for _, name := range splitSpaced(names) {
		base, _, isNarrowed := strings.Cut(name, "(")
		if t.denied = append(t.denied, base); isNarrowed {
			d.report("disallowedtools", "%q takes away all of %q, since a part of a tool cannot be chosen; use a deny rule in the settings instead", name, base)
		}
	}
	return t
}

// splitSpaced splits names that only spaces part, as in "Read Grep". A server's
// name may hold a space too, so the first word must be a tool's.
func splitSpaced(names []string) (split []string) {
	for _, name := range names {
		if !strings.Contains(name, " ") {
			split = append(split, name)
			continue
		}
		words := splitOutside(name, " ")
		first, _, _ := strings.Cut(strings.ToLower(words[0]), "(")
		if ourTools()[first] == nil && !strings.HasPrefix(first, "mcp__") {
			words = []string{name}
		}
		split = append(split, words...)
	}
	return split
}

// IsSet reports whether the file has made a choice.
func (t Tools) IsSet() bool { return t.hasList || len(t.denied) > 0 }

// Allows reports whether a tool is among those chosen.
func (t Tools) Allows(tool Tool) bool {
	return (!t.hasList || slices.ContainsFunc(t.allowed, tool.isChosenBy)) &&
		!slices.ContainsFunc(t.denied, func(name string) bool { return tool.isChosenBy(name) || tool.isCalled(name) })
}

// Lacking returns the names in the list, as written, that stand for none of the tools that there are.
func (t Tools) Lacking(tools []Tool) (lacking []string) {
	for _, name := range t.allowed {
		if name != "*" && !slices.Contains(lacking, name) && !slices.ContainsFunc(tools, func(tool Tool) bool { return tool.isChosenBy(name) }) {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

// isChosenBy reports whether an entry stands for the tool. A bare name of ours
// never stands for a third party's server or tool that happens to share it.
func (t Tool) isChosenBy(entry string) bool {
	entry = strings.ToLower(entry)
	if rest, ok := strings.CutPrefix(entry, "mcp__"); ok {
		server, tool, _ := strings.Cut(rest, "__")
		return server == "*" && !t.IsOurs || t.isOf(server, cmp.Or(tool, "*"))
	}
	ours := ourTools()[strings.TrimSuffix(entry, "/*")]
	if entry == "*" || t.IsOurs && slices.Contains(ours, t.Name) {
		return true
	}
	if slash := strings.LastIndexByte(entry, '/'); slash >= 0 {
		return t.isOf(entry[:slash], entry[slash+1:]) || ours == nil && sameName(entry, t.Server)
	}
	return ours == nil && t.isCalled(entry)
}

func (t Tool) isCalled(name string) bool {
	return sameName(name, t.Name) || sameName(name, t.OwnName) || sameName(name, t.Server)
}

// isOf takes a server's name with or without its publisher, and a tool's that may end in *.
func (t Tool) isOf(server, tool string) bool {
	own := t.OwnName
	if prefix, ok := strings.CutSuffix(tool, "*"); ok {
		tool, own = prefix, own[:min(len(own), len(prefix))]
	}
	return (sameName(server, t.Server) || !t.IsOurs && sameName(path.Base(server), t.Server)) && strings.EqualFold(tool, own)
}

// sameName ignores letter case, and the punctuation that clients replace in a name.
func sameName(a, b string) bool {
	return a != "" && len(a) == len(b) && strings.EqualFold(plainName(a), plainName(b))
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == ' ' || r == '/' {
			return '_'
		}
		return r
	}, name)
}

// spellTool returns what a model knows a #tool: reference by.
func spellTool(name string) string {
	if ours := ourTools()[strings.ToLower(name)]; ours != nil {
		return strings.Join(ours, " or ")
	}
	if slash := strings.LastIndexByte(name, '/'); slash > 0 && ourTools()[strings.ToLower(name[:slash])] == nil {
		return "mcp_" + plainName(name)
	}
	return name
}
