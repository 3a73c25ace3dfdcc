// Package custom reads what a team and a user have written for their agents:
// instructions, skills, prompt files and agents. Reading them runs nothing.
package custom

import (
	"cmp"
	"slices"
	"sync"

	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// Scope is where a file comes from. On a clash of names the earlier scope wins.
type Scope string

// The scopes.
const (
	OfProject Scope = "project"
	OfUser    Scope = "user"
	BuiltIn   Scope = "built in"
)

func (s Scope) rank() int { return slices.Index([]Scope{OfProject, OfUser, BuiltIn}, s) }

// A Problem is something in one file that is not in effect.
type Problem struct {
	Path string
	// Line is 0 if it is the whole file's.
	Line int
	Text string
	// IsFatal means that the file is left out.
	IsFatal bool
}

// A Library is all the files that bear on one workspace. It is safe for concurrent use.
type Library struct {
	// Each list is in order of scope and then name, and has each name once.
	Agents []*Agent
	Skills []*Skill
	// Always are the instructions of every request, the most important first.
	Always []File
	// Conditional are the instruction files that apply to some paths, or on demand.
	Conditional []*Instruction
	// Problems are those that Load met. See also [Library.AllProblems].
	Problems []Problem

	*sources
	prompts func() ([]*Prompt, []Problem)
	// nested maps a folder to its own always-on files, once it has been looked at.
	nested sync.Map
}

// Load finds the files, and reads no more of them than their front matter.
// Only the always-on ones are read whole, to tell copies apart.
func Load(ws workspace.Workspace, guard policy.Guard) *Library {
	f := newFinder(newSources(ws, guard))
	f.readSettings()
	l := &Library{sources: f.sources}
	l.Agents = load(f, agentFiles, parseAgent)
	l.Skills = load(f, skillFiles, parseSkill)
	l.Always = f.alwaysOn()
	// Instructions add up, and nobody calls one by name, so a clash is no problem.
	instructions, _ := distinct(parseAll(f, f.find(instructionFiles), parseInstruction), (*Instruction).repeats)
	for _, instruction := range instructions {
		switch {
		case slices.ContainsFunc(l.Always, instruction.isSameAs):
		case instruction.isAlways:
			l.Always = append(l.Always, instruction.File)
		default:
			l.Conditional = append(l.Conditional, instruction)
		}
	}
	l.Problems = append(f.problems, l.missingAgents()...)
	l.prompts = sync.OnceValues(l.loadPrompts)
	return l
}

// load returns the files of a kind that are in effect.
func load[T item](f *finder, k *kind, parse func(*document) T) []T {
	items, problems := distinct(parseAll(f, append(f.find(k), builtIns(k)...), parse), isReplacedBy)
	f.problems = append(f.problems, problems...)
	return items
}

// AllProblems returns Problems and those of the prompt files, which it reads.
func (l *Library) AllProblems() []Problem {
	_, more := l.prompts()
	all := slices.Concat(l.Problems, more)
	slices.SortStableFunc(all, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Path, b.Path), a.Line-b.Line) })
	return slices.Compact(all)
}

// Readable lists the real paths outside the workspace that skills and
// instructions have: the user's own, and those higher up in the repository.
func (l *Library) Readable() []string {
	var paths []string
	for _, skill := range l.Skills {
		if l.isNarrow(skill.Folder) {
			paths = append(paths, skill.Folder)
		}
		if !l.isNarrow(skill.Folder) || !workspace.Within(skill.Folder, skill.Path) {
			paths = append(paths, skill.Path)
		}
	}
	for _, file := range l.Always {
		paths = append(paths, file.Path)
	}
	for _, instruction := range l.Conditional {
		paths = append(paths, instruction.Path)
	}
	return slices.DeleteFunc(paths, l.ws.Contains)
}
