// Package custom reads what a team and a user have written for their agents:
// instructions, skills, prompt files and agents. Reading them runs nothing.
package custom

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	l.Agents = distinct(f, parseAll(f, append(f.find(agentFiles), builtIns(agentFiles)...), parseAgent))
	l.Skills = distinct(f, parseAll(f, f.find(skillFiles), parseSkill))
	l.Always = f.alwaysOn()
	for _, instruction := range distinct(f, parseAll(f, f.find(instructionFiles), parseInstruction)) {
		switch {
		case slices.ContainsFunc(l.Always, instruction.isSameAs):
		case instruction.isAlways:
			l.Always = append(l.Always, instruction.File)
		default:
			l.Conditional = append(l.Conditional, instruction)
		}
	}
	l.Problems = f.problems
	l.prompts = sync.OnceValues(l.loadPrompts)
	return l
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

// An item is an agent, a skill, a prompt or an instruction.
type item interface {
	comparable
	file() *File
}

// distinct gives each name to one item, and sorts them. An item gives way to
// one of an earlier scope, or to its own copy. Otherwise it gets another name.
func distinct[T item](f *finder, items []T) []T {
	slices.SortStableFunc(items, func(a, b T) int { return a.file().Scope.rank() - b.file().Scope.rank() })
	holders := make(map[string]*File, len(items))
	var kept, clashing []T
	for _, item := range items {
		file := item.file()
		switch holder := holders[strings.ToLower(file.Name)]; {
		case holder == nil:
			holders[strings.ToLower(file.Name)] = file
			kept = append(kept, item)
		case holder.Scope == file.Scope && !file.isCopyOf(*holder):
			clashing = append(clashing, item)
		}
	}
	numbers := map[string]int{}
	for _, item := range clashing {
		file := item.file()
		name := file.stem
		for holders[strings.ToLower(name)] != nil {
			numbers[file.stem]++
			name = fmt.Sprint(file.stem, "-", numbers[file.stem]+1)
		}
		holder := holders[strings.ToLower(file.Name)]
		f.problems = append(f.problems, Problem{Path: file.Path, Line: file.nameLine, Text: fmt.Sprintf("%s has the name %q too, so this one goes by %q", f.ws.Name(holder.Path), file.Name, name)})
		file.Name, holders[strings.ToLower(name)] = name, file
		kept = append(kept, item)
	}
	for name, file := range holders {
		file.sortKey = name
	}
	slices.SortFunc(kept, func(a, b T) int {
		return cmp.Or(a.file().Scope.rank()-b.file().Scope.rank(), cmp.Compare(a.file().sortKey, b.file().sortKey))
	})
	return kept
}

// named finds an item by its name, or else by its file's, in any letter case.
func named[T item](items []T, name string) (found T) {
	var none T
	for _, item := range items {
		if strings.EqualFold(item.file().Name, name) {
			return item
		}
		if found == none && strings.EqualFold(item.file().stem, name) {
			found = item
		}
	}
	return found
}
