package prompt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cinch/host/custom"
	"cinch/host/toolset"
	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

const (
	// maxRuleBytes is for the instruction files that come at one time, besides AGENTS.md and its like.
	maxRuleBytes = 24 << 10
	// maxListBytes is for the lists of agents, skills and further instructions together.
	maxListBytes = 12 << 10
	// maxNamedBytes is for the paths of the instructions that apply but do not fit.
	maxNamedBytes = 2 << 10
)

// Guidance is what a team and a user have written, as one agent gets it.
type Guidance struct {
	Workspace workspace.Workspace
	Library   *custom.Library
	// Room is how many bytes a request may have.
	Room   int
	Notice func(string)

	// Unlisted is what [Guidance.Lists] had no room for.
	Unlisted []toolset.Entry

	// deferred are meant for every request, but come with the first file for want of room.
	deferred []custom.File
	mu       sync.Mutex
	touched  []string
}

func (g *Guidance) name(f custom.File) string { return workspace.Spell(g.Workspace.Name(f.Path)) }

func (g *Guidance) body(f custom.File) string {
	body, err := f.Body()
	if err != nil {
		g.Notice(fmt.Sprintf("%s is left out: %v", g.name(f), err))
	}
	return strings.TrimSpace(body)
}

// size is that of the file, so that what has no room need not be read.
func size(f custom.File) int {
	info, err := os.Stat(f.Path)
	if err != nil {
		return 0
	}
	return int(info.Size())
}

// fit cuts a file's text to a limit, and tells both the model and the user.
func (g *Guidance) fit(f custom.File, text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	g.Notice(fmt.Sprintf("only the first %d bytes of %s fit in this context window; the model is told to read the rest", limit, g.name(f)))
	return fmt.Sprintf("%s\n[Cut here. Read the rest in %s.]", cli.Prefix(text, limit), g.name(f))
}

func (g *Guidance) section(f custom.File, text string) string {
	return window.Section(fmt.Sprintf("instructions file=%q", g.Workspace.Name(f.Path)), text)
}

// Role returns an agent's own prompt.
func (g *Guidance) Role(agent *custom.Agent) Part {
	part := Part{"agent " + agent.Name, BuiltIn, g.body(agent.File)}
	if agent.Path != "" {
		part.Source, part.Text = g.name(agent.File), g.fit(agent.File, part.Text, g.Room/4)
	}
	return part
}

// isGeneral tells AGENTS.md and its like from the files of rules that merely match every path.
func isGeneral(f custom.File) bool {
	return slices.Contains([]string{"agents.md", "claude.md", "claude.local.md", "copilot-instructions.md"}, strings.ToLower(filepath.Base(f.Path)))
}

// Instructions returns those of every request.
func (g *Guidance) Instructions() (parts []Part) {
	left, leftForRules := g.Room/4, maxRuleBytes
	for _, f := range g.Library.Always {
		if !isGeneral(f) {
			if size(f) > min(left, leftForRules) {
				g.deferred = append(g.deferred, f)
				continue
			}
			leftForRules -= size(f)
		}
		if text := g.fit(f, g.body(f), max(0, left)); text != "" {
			parts, left = append(parts, Part{"instructions", g.name(f), g.section(f, text)}), left-len(text)
		}
	}
	if parts == nil {
		return nil
	}
	return append([]Part{Own("instructions")}, parts...)
}

// Lists tells of the agents that can be started and, if files can be read, of the skills and
// the instructions that no path brings in. The shortest list is served first, and leaves
// what it does not need to the others.
func (g *Guidance) Lists(agents []*custom.Agent, canRead bool) (parts []Part) {
	type list struct {
		prompt string
		files  []custom.File
	}
	lists := []list{{prompt: "agents"}, {prompt: "skills"}, {prompt: "on-demand"}}
	for _, agent := range agents {
		lists[0].files = append(lists[0].files, custom.File{Name: agent.Name, Description: agent.Description, Scope: agent.Scope})
	}
	slices.SortStableFunc(lists[0].files, func(a, b custom.File) int { return strings.Compare(string(a.Scope), string(b.Scope)) }) // ours first
	for _, skill := range g.Library.Skills {
		if canRead && skill.IsForModels {
			lists[1].files = append(lists[1].files, skill.File)
		}
	}
	for _, instruction := range g.Library.Conditional {
		if canRead && len(instruction.ApplyTo) == 0 {
			lists[2].files = append(lists[2].files, instruction.File)
		}
	}
	slices.SortStableFunc(lists, func(a, b list) int { return len(a.files) - len(b.files) })
	left := min(maxListBytes, g.Room/10)
	for i, l := range lists {
		if len(l.files) > 0 {
			lines := g.list(l.files, left/(len(lists)-i))
			parts, left = append(parts, Part{l.prompt, cli.Count(len(l.files), "file"), Render(l.prompt, nil) + lines}), left-len(lines)
		}
	}
	return parts
}

// list shortens the descriptions before it leaves anything out.
func (g *Guidance) list(files []custom.File, limit int) string {
	const longest, shortest = 1024, 128
	for describe := longest; ; describe /= 2 {
		var lines strings.Builder
		listed := slices.IndexFunc(files, func(f custom.File) bool {
			line := "\n" + g.line(f, describe)
			if lines.Len()+len(line) > limit {
				return true
			}
			lines.WriteString(line)
			return false
		})
		if listed < 0 {
			return lines.String()
		} else if describe > shortest {
			continue
		}
		for _, f := range files[listed:] {
			g.Unlisted = append(g.Unlisted, toolset.Entry{Name: f.Name, Description: f.Description, Line: func() string {
				if f.Path == "" {
					return g.line(f, longest/2) + " [an agent for run_subagent]"
				}
				return g.line(f, longest/2)
			}})
		}
		return fmt.Sprintf("%s\n[%d more: tool_search finds them by subject.]", &lines, len(files)-listed)
	}
}

func (g *Guidance) line(f custom.File, describe int) string {
	line := "- " + cli.OneLine(f.Name, 100)
	if f.Path != "" {
		line += " (" + g.name(f) + ")"
	}
	return strings.TrimSuffix(line+": "+cli.OneLine(f.Description, describe), ": ")
}

// Saw takes the effects of a call that has ended. It is safe for concurrent use.
func (g *Guidance) Saw(effects []effect.Effect) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range effects {
		if e.Path != "" && !e.Presumed && g.Workspace.Contains(e.Path) {
			g.touched = append(g.touched, e.Path)
		}
	}
}

// Matching returns the instructions for the files touched since it was last asked, less those
// that are among the messages already. So a summary that drops one lets it come again.
func (g *Guidance) Matching(messages []*event.Message) (text string, paths []string) {
	var files []custom.File
	for _, path := range g.touched {
		if found := slices.Concat(g.Library.For(path), g.deferred); len(found) > 0 && !workspace.IsFolder(path) {
			files = append(files, slices.DeleteFunc(found, func(f custom.File) bool { return f.Path == path })...) // which has just been read
		}
	}
	if g.touched = nil; files == nil {
		return "", nil
	}
	given := map[string]bool{}
	for _, m := range messages {
		for _, path := range m.Instructions {
			given[path] = true
		}
	}
	var named []string
	left := min(2*maxRuleBytes, g.Room/5)
	for _, f := range files {
		if given[f.Path] {
			continue
		}
		paths, given[f.Path] = append(paths, f.Path), true
		if size(f) <= left {
			text, left = text+g.section(f, g.body(f)), left-size(f)
		} else {
			named = append(named, g.name(f))
		}
	}
	if named != nil {
		text += "[These apply too, but did not fit. Read those that bear on your task: " + cli.OneLine(strings.Join(named, ", "), maxNamedBytes) + "]"
	}
	if text != "" {
		text = Render("matching", nil) + "\n" + text
	}
	return text, paths
}
