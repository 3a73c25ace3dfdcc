package custom

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"cinch/internal/workspace"
)

// maxFolders bounds the search of one place, which a setting may point at a whole tree.
const maxFolders = 1000

// A finder looks for files on behalf of one goroutine.
type finder struct {
	*sources
	listings map[string][]fs.DirEntry
	refused  map[string]bool
	problems []Problem
}

func newFinder(s *sources) *finder {
	return &finder{sources: s, listings: map[string][]fs.DirEntry{}, refused: map[string]bool{}}
}

// entryNamed prefers the entry that is spelt exactly so to one in other letter case.
func entryNamed(entries []fs.DirEntry, name string) (found fs.DirEntry) {
	for _, entry := range entries {
		if entry.Name() == name {
			return entry
		}
		if found == nil && strings.EqualFold(entry.Name(), name) {
			found = entry
		}
	}
	return found
}

// list resolves a folder, and returns what it holds.
func (f *finder) list(c candidate) (candidate, []fs.DirEntry) {
	c, err := f.resolve(c)
	if err != nil {
		f.refuse(c.named, err)
		return c, nil
	}
	entries, isListed := f.listings[c.path]
	if !isListed {
		entries, err = os.ReadDir(c.path)
		f.listings[c.path] = entries
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		f.refuse(c.named, err)
	}
	return c, entries
}

// refuse reports a path that is left out, once however many kinds are looked for in it.
func (f *finder) refuse(path string, err error) {
	if !f.refused[path] {
		f.refused[path], f.problems = true, append(f.problems, leftOut(path, err))
	}
}

func (f *finder) top(p *project) candidate { return candidate{named: p.dir, path: p.dir, project: p} }

// descend follows a relative path, in any letter case.
func (f *finder) descend(c candidate, rel string) (candidate, bool) {
	for name := range strings.SplitSeq(rel, "/") {
		switch name {
		case "", ".":
		case "..":
			c.named, c.path = filepath.Dir(c.named), filepath.Dir(c.path)
		default:
			dir, entries := f.list(c)
			entry := entryNamed(entries, name)
			if entry == nil {
				return c, false
			}
			c = dir.child(entry)
		}
	}
	return c, true
}

// at returns what there is at a place's path, for a project or else for the user.
func (f *finder) at(p *project, path string) (found []candidate) {
	if isUsers(path) != (p == nil) {
		return nil
	}
	var starts []candidate
	if p != nil {
		starts = append(starts, f.top(p))
	} else {
		var dirs []string
		dirs, path = userStarts(path)
		for _, dir := range dirs {
			if workspace.IsFolder(dir) {
				starts = append(starts, candidate{named: dir, path: dir, isLink: true})
			}
		}
	}
	for _, start := range starts {
		if c, ok := f.descend(start, path); ok {
			found = append(found, c)
		}
	}
	return found
}

// owners yields each project with its settings, and last nil with the user's.
func (s *sources) owners(yield func(*project, settings) bool) {
	for i := range s.projects {
		if !yield(&s.projects[i], s.projects[i].settings) {
			return
		}
	}
	yield(nil, s.user)
}

// find returns the files of a kind, the project's first.
func (f *finder) find(k *kind) (found []candidate) {
	for p, settings := range f.owners {
		for _, place := range settings.placesOf(k) {
			dir, glob := place.path, ""
			if strings.ContainsAny(dir, "*{") && isTame(dir) {
				dir, glob = doublestar.SplitPattern(dir)
			}
			for _, start := range f.at(p, dir) {
				start.isRules = place.isRules
				s := search{finder: f, kind: k, place: place, start: start.named, glob: glob, seen: map[string]bool{}}
				if stem, ok := k.stem(filepath.Base(start.named), false); ok {
					s.add(start, stem)
				}
				s.visit(start, "")
				found = append(found, s.found...)
			}
		}
	}
	return found
}

// A search goes through one place.
type search struct {
	*finder
	kind  *kind
	place place
	start string
	// glob, unless it is empty, picks the files or their folders.
	glob  string
	seen  map[string]bool
	found []candidate
}

func (s *search) add(c candidate, title string) {
	c.title, c.isSkill = title, s.kind == skillFiles
	s.found = append(s.found, c)
}

func (s *search) visit(dir candidate, rel string) {
	if len(s.seen) >= maxFolders {
		s.refuse(s.start, fmt.Errorf("what lies past its first %d folders is not searched", maxFolders))
		return
	}
	dir, entries := s.list(dir)
	if s.seen[dir.path] {
		return
	}
	s.seen[dir.path] = true
	for _, entry := range entries {
		name, c := entry.Name(), dir.child(entry)
		if name == ".git" || name == "node_modules" || strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#") {
			continue // the last two are macOS's and editors' companions of a file
		}
		isChosen := s.glob == "" || doublestar.MatchUnvalidated(s.glob+"/**", path.Join(rel, name)) || doublestar.MatchUnvalidated(s.glob, path.Join(rel, name))
		stem, isOfKind := s.kind.stem(name, s.place.anyMarkdown)
		switch {
		case s.kind == skillFiles && isChosen:
			if entry.IsDir() || c.isLink {
				s.add(c, name)
			}
		case isOfKind && !entry.IsDir():
			if isChosen {
				s.add(c, stem)
			}
		case (s.place.isDeep || s.glob != "") && (entry.IsDir() || c.isLink):
			s.visit(c, path.Join(rel, name))
		}
	}
}

func builtIns(k *kind) (found []candidate) {
	entries, _ := builtInFiles.ReadDir("builtin") // it is embedded
	for _, entry := range entries {
		if stem, ok := k.stem(entry.Name(), false); ok {
			found = append(found, candidate{path: "builtin/" + entry.Name(), title: stem, isBuiltIn: true})
		}
	}
	return found
}
