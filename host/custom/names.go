package custom

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An item is an agent, a skill, a prompt or an instruction.
type item interface {
	comparable
	file() *File
}

// isReplacedBy holds for a file of a later scope than the one that has its name, and for a copy of that.
func isReplacedBy[T item](it, holder T) bool {
	return it.file().Scope != holder.file().Scope || it.file().isCopyOf(*holder.file())
}

// distinct gives each name to the first item that has it, and sorts the items.
// A later one either gives way, or gets another name, for which there is a problem.
func distinct[T item](items []T, givesWay func(it, holder T) bool) (kept []T, problems []Problem) {
	holders := make(map[string]T, len(items))
	hold := func(it T, name string) {
		it.file().Name, it.file().key = name, strings.ToLower(name)
		holders[it.file().key], kept = it, append(kept, it)
	}
	var clashing []T
	for _, it := range items {
		if holder, isTaken := holders[strings.ToLower(it.file().Name)]; !isTaken {
			hold(it, it.file().Name)
		} else if !givesWay(it, holder) {
			clashing = append(clashing, it)
		}
	}
	var none T
	numbers := map[string]int{}
	for _, it := range clashing {
		file := it.file()
		name := file.stem
		for holders[strings.ToLower(name)] != none {
			numbers[file.stem]++
			name = fmt.Sprint(file.stem, "-", numbers[file.stem]+1)
		}
		holder := holders[strings.ToLower(file.Name)].file()
		problems = append(problems, Problem{Path: file.Path, Line: file.nameLine, Text: fmt.Sprintf("%s has the name %q too, so this one goes by %q", holder.spell(holder.Path), file.Name, name)})
		hold(it, name)
	}
	slices.SortFunc(kept, func(a, b T) int {
		if a.file().Scope != b.file().Scope {
			return a.file().Scope.rank() - b.file().Scope.rank()
		}
		return cmp.Compare(a.file().key, b.file().key)
	})
	return kept, problems
}

// named finds an item by its name, or else by its file's, in any letter case.
func named[T item](items []T, name string) (found T) {
	var none T
	key := strings.ToLower(name)
	for _, it := range items {
		if it.file().key == key {
			return it
		}
		if found == none && strings.EqualFold(it.file().stem, name) {
			found = it
		}
	}
	return found
}
