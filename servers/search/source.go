package search

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"cinch/internal/workspace"
	"cinch/servers/search/match"
	"cinch/servers/search/tree"
)

// A source is a snapshot, and the files in it that a scope selects.
type source struct {
	*tree.Snapshot
	// root is nil for a snapshot that was made for this search alone.
	root *root
	// wanted are expressions for the names, unless all are.
	wanted []string
	all    bool
	// selected lists positions in order, unless all is set.
	selected []int32
}

// gather fills in the sources. No file is selected in more than one.
func (s *scope) gather(ctx context.Context, detail func(*root) tree.Detail) error {
	var trees, extras []source
	for _, dir := range slices.Concat(s.trees, s.innerRoots()) {
		if holder(trees, dir) >= 0 {
			continue
		}
		if found, ok := s.open(ctx, dir, s.includeIgnored, detail); ok {
			found.wanted, found.all = slices.Clone(s.floating), len(s.floating) == 0
			trees = append(trees, found)
		} else if _, err := os.Lstat(dir.Real); errors.Is(err, fs.ErrNotExist) {
			s.couldNotRead(dir.Real, errors.New("the workspace's folder is gone"))
		}
	}
	for _, part := range s.named {
		// A named file is read by itself, and so is a folder that has only what is ignored.
		isFolder := workspace.IsFolder(part.path.Real)
		withIgnored := s.includeIgnored || isFolder && !s.needsTrees && s.isAllIgnored(part.path.Real)
		fromTree := s.needsTrees || isFolder && withIgnored == s.includeIgnored
		at := -1
		if fromTree {
			if len(s.trees) == 0 && !s.includeIgnored {
				trees = s.addRootOf(ctx, part.path.Real, trees, detail)
			}
			at = holder(trees, part.path)
		}
		if at >= 0 {
			trees[at].wanted = append(trees[at].wanted, trees[at].expression(part))
		} else if found, ok := s.open(ctx, part.path, withIgnored, detail); ok {
			found.wanted = []string{found.expression(part)}
			extras = append(extras, found)
		}
	}
	s.sources = append(extras, trees...)
	return s.choose(ctx, len(extras) > 0 || len(trees) > len(s.ws.Trees()))
}

// innerRoots lie within other roots, which may ignore them, as is usual for work trees.
func (s *scope) innerRoots() (inner []workspace.Path) {
	for _, dir := range s.ws.Roots {
		if slices.ContainsFunc(s.trees, func(outer workspace.Path) bool { return outer.Real != dir && workspace.Within(outer.Real, dir) }) {
			inner = append(inner, s.ws.Locate(s.ws.Dir, dir))
		}
	}
	return inner
}

// isAllIgnored passes over such files as .gitkeep.
func (s *scope) isAllIgnored(dir string) bool {
	listing, _ := s.ws.Folder(dir).List()
	return slices.ContainsFunc(listing.Entries, func(e workspace.Entry) bool { return e.Ignored }) &&
		!slices.ContainsFunc(listing.Entries, func(e workspace.Entry) bool { return !e.Ignored && !strings.HasPrefix(e.Name(), ".git") })
}

func (s *scope) choose(ctx context.Context, mayOverlap bool) error {
	seen := map[string]bool{}
	for i := range s.sources {
		source := &s.sources[i]
		if err := source.choose(ctx, s.excluded); err != nil {
			return err
		}
		if mayOverlap && len(s.sources) > 1 {
			source.selected, source.all = slices.DeleteFunc(source.positions(), func(at int32) bool {
				path := source.Files[at].Path
				repeated := seen[path]
				if i < len(s.sources)-1 {
					seen[path] = true
				}
				return repeated
			}), false
		}
		s.reportFolders(source)
	}
	return nil
}

// addRootOf adds the tree that holds a folder if that is known already. If not,
// walking only the folder is quicker, and the tree is loaded for the next search.
func (s *scope) addRootOf(ctx context.Context, dir string, trees []source, detail func(*root) tree.Detail) []source {
	for _, top := range s.ws.Trees() {
		if !workspace.Within(top, dir) || !s.ws.Contains(top) || slices.ContainsFunc(trees, func(t source) bool { return t.root.dir == top }) {
			continue
		}
		if r := rootAt(s.ws, top); !r.isLoaded.Load() && !s.needsTrees {
			r.keepUp(s.guard)
		} else if found, ok := s.open(ctx, s.ws.Locate(s.ws.Dir, top), false, detail); ok {
			return append(trees, found)
		}
	}
	return trees
}

func (s *scope) open(ctx context.Context, path workspace.Path, withIgnored bool, detail func(*root) tree.Detail) (found source, ok bool) {
	info, err := os.Lstat(path.Real)
	if err == nil {
		err = path.Verify()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.couldNotRead(path.Real, err)
	case !info.IsDir():
		found.Snapshot, found.all = tree.Single(s.ws, path.Real, info.Mode().Type()), true
	case withIgnored || !s.ws.Contains(path.Real) || !slices.Contains(slices.Concat(s.ws.Trees(), s.ws.Roots), path.Real):
		found.Snapshot = tree.New(s.ws, path.Real, withIgnored).Snapshot(ctx, tree.Names)
	default:
		found.root = rootAt(s.ws, path.Real)
		found.Snapshot = found.root.snapshot(ctx, detail(found.root))
	}
	return found, found.Snapshot != nil
}

// holder returns which source has a file, or all that a search of a folder covers, or -1.
func holder(sources []source, path workspace.Path) int {
	return slices.IndexFunc(sources, func(s source) bool {
		return slices.ContainsFunc(s.Folders, func(f tree.Folder) bool { return f.Path == path.Real && !f.Excluded }) ||
			slices.ContainsFunc(s.Files, func(f tree.File) bool { return f.Path == path.Real })
	})
}

func (s *source) expression(p part) string {
	if p.path.Real == "" {
		return p.rest
	}
	return "^" + quote(s.Name(p.path.Real)) + p.rest
}

func (s *source) choose(ctx context.Context, excluded []part) (err error) {
	if !s.all {
		s.selected, err = s.matching(ctx, s.wanted)
	}
	var expressions []string
	for _, p := range excluded {
		if p.path.Real == "" || workspace.Within(s.Base, p.path.Real) {
			expressions = append(expressions, s.expression(p))
		} else if rest, ok := workspace.Below(p.path.Real, s.Base); ok {
			if isAll, _ := regexp.MatchString("^"+p.rest, "/"+rest+"/"); isAll {
				expressions = append(expressions, "^")
			}
		}
	}
	if err != nil || len(expressions) == 0 {
		return err
	}
	unwanted, err := s.matching(ctx, expressions)
	s.selected, s.all = slices.DeleteFunc(s.positions(), isIn(unwanted)), false
	return err
}

func (s *source) matching(ctx context.Context, expressions []string) (positions []int32, err error) {
	if len(expressions) == 0 {
		return nil, nil
	}
	pattern, err := match.Compile(strings.Join(expressions, "|"), match.Options{IsRegexp: true, CaseSensitive: true})
	if err != nil {
		return nil, errors.New("The globs are too many, or nest too deeply.")
	}
	names, ends := s.Names()
	at := 0
	for _, end := range pattern.NewMatcher(ctx).Lines(names) {
		for ends[at] < end {
			at++
		}
		positions = append(positions, int32(at))
	}
	return positions, nil
}

// positions returns the selected files.
func (s *source) positions() []int32 {
	if !s.all {
		return s.selected
	}
	positions := make([]int32, len(s.Files))
	for i := range positions {
		positions[i] = int32(i)
	}
	return positions
}

// isIn returns a test for positions that must be put to it in order.
func isIn(sorted []int32) func(int32) bool {
	return func(at int32) bool {
		for len(sorted) > 0 && sorted[0] < at {
			sorted = sorted[1:]
		}
		return len(sorted) > 0 && sorted[0] == at
	}
}

// reportFolders notes those that could not be listed, if the scope reaches them.
func (s *scope) reportFolders(source *source) {
	for _, folder := range source.Folders {
		if folder.Err != nil && !errors.Is(folder.Err, fs.ErrNotExist) && s.reaches(folder.Path) {
			s.couldNotRead(folder.Path, folder.Err)
		}
	}
}

func (s *scope) reaches(path string) bool {
	return len(s.trees) > 0 || slices.ContainsFunc(s.named, func(p part) bool { return workspace.Within(p.path.Real, path) })
}

func (s *scope) size() (files int) {
	for _, source := range s.sources {
		if source.all {
			files += len(source.Files)
		} else {
			files += len(source.selected)
		}
	}
	return files
}
