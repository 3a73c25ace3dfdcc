package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// compileGlob returns a test of real paths. A relative glob starts at each
// workspace root, and a glob that matches a folder covers all that is in it.
//
// A generous glob also ignores letter case, follows a link that it names, and
// matches anywhere on the machine if it has no folder part.
func compileGlob(ws workspace.Workspace, glob string, generous bool) func(path string) bool {
	fold := func(text string) string { return text }
	if generous {
		fold = strings.ToLower
	}
	if rest, ok := strings.CutPrefix(glob, "~/"); ok {
		glob = filepath.ToSlash(xdg.Home()) + "/" + rest
	}
	if glob != "/" {
		glob = strings.TrimSuffix(glob, "/")
	}
	type start struct{ dir, pattern string }
	var starts []start
	add := func(dir, pattern string) { starts = append(starts, start{fold(dir), fold(pattern)}) }

	base, pattern := doublestar.SplitPattern(glob)
	if filepath.IsAbs(base) {
		add(filepath.Clean(base), pattern)
		add(workspace.Real(base), pattern)
	} else {
		for _, root := range slices.Compact(slices.Concat([]string{ws.Dir}, ws.Roots)) {
			add(filepath.Join(root, base), pattern)
			if generous {
				add(workspace.Real(filepath.Join(root, base)), pattern)
				add(workspace.Real(filepath.Join(root, glob)), "**")
			}
		}
	}
	anywhere := generous && matchesAnywhere(glob)
	return func(path string) bool {
		if anywhere && covers("**/"+fold(glob), fold(belowRoot(ws, path))) {
			return true
		}
		return slices.ContainsFunc(starts, func(s start) bool {
			rel, ok := workspace.Below(s.dir, fold(path))
			return ok && covers(s.pattern, rel)
		})
	}
}

func matchesAnywhere(glob string) bool {
	return glob != "." && (!strings.Contains(glob, "/") || strings.HasPrefix(glob, "**/"))
}

// belowRoot drops the folders above a workspace root, whose names say nothing
// about the files in it.
func belowRoot(ws workspace.Workspace, path string) string {
	if rel, ok := workspace.Below(ws.RootOf(path), path); ok {
		return rel
	}
	return strings.TrimPrefix(filepath.ToSlash(path), "/")
}

func covers(pattern, name string) bool {
	return pattern == name || pattern == "." || doublestar.MatchUnvalidated(pattern+"/**", name) || doublestar.MatchUnvalidated(pattern, name)
}

// A Guard picks the files that a tool must leave out when it reads a whole
// tree, because reading any of them by name would need approval.
type Guard struct {
	ws    workspace.Workspace
	state func() string
	rules []func(string) bool
}

// NewGuard guards the sensitive files, and those that [Policy.Guarded] names.
func NewGuard(ws workspace.Workspace, guarded []string) Guard {
	guard := Guard{ws: ws, state: sync.OnceValue(func() string { return workspace.Real(xdg.State()) })}
	for _, glob := range guarded {
		guard.rules = append(guard.rules, compileGlob(ws, glob, true))
	}
	return guard
}

// Hides reports whether the content of the file at a real path must be left out.
func (g Guard) Hides(path string) bool {
	return sensitiveFiles(path) || workspace.Within(g.state(), path) || g.Bars(path)
}

// Shows reports whether a path's content may be shown unasked: it lies inside
// the workspace, and is hidden under neither of its names.
func (g Guard) Shows(path workspace.Path) bool {
	return g.ws.Contains(path.Real) && !g.Hides(path.Real) && (path.Link == "" || !g.Hides(path.Link))
}

// HasRules reports whether it guards more than the files that every guard does.
func (g Guard) HasRules() bool { return len(g.rules) > 0 }

// Bars reports whether one of the user's own rules restricts reading a path.
func (g Guard) Bars(path string) bool {
	return slices.ContainsFunc(g.rules, func(matches func(string) bool) bool { return matches(path) })
}
