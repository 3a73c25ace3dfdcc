package search

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const (
	// timeLimit is under the 60 s after which many clients give up.
	timeLimit     = 30 * time.Second
	maxGlobsBytes = 8 << 10
)

// A scope is the files that a search covers.
//
// A glob matches at any depth unless it starts with / or ./. If its leading
// folders exist at the top of the workspace they are searched even when git
// ignores them.
type scope struct {
	ws             workspace.Workspace
	guard          policy.Guard
	includeIgnored bool
	// needsTrees means that a named part must be taken from its whole tree.
	needsTrees bool

	// named are the files and folders that the call spells out.
	named []part
	// trees are searched for what floating matches, or whole if that is empty.
	trees []workspace.Path
	// floating holds expressions for [tree.Snapshot.Names].
	floating []string
	// excluded parts have no path if they match at any depth.
	excluded []part

	sources    []source
	unreadable []string
}

// A part is a file or folder, and an expression for the rest of the paths below it.
type part struct {
	path workspace.Path
	rest string
}

func newScope(ws workspace.Workspace, guard policy.Guard, list string, includeIgnored bool) (*scope, error) {
	s := &scope{ws: ws, guard: guard, includeIgnored: includeIgnored}
	if len(list) > maxGlobsBytes {
		return nil, fmt.Errorf("The globs are longer than %d bytes.", maxGlobsBytes)
	}
	globs := splitGlobs(list)
	if len(globs) > 1 && s.existsInside(ws.Locate(ws.Dir, list).Real) {
		globs = []string{list}
	}
	for _, glob := range globs {
		if err := s.add(filepath.ToSlash(glob)); err == errUnclosed {
			return nil, fmt.Errorf("The glob %q %w.", cli.OneLine(glob, 100), err)
		} else if err != nil {
			return nil, err
		}
	}
	if len(s.floating) > 0 || len(s.named) == 0 {
		for _, dir := range ws.Trees() {
			s.trees = append(s.trees, ws.Locate(ws.Dir, dir))
		}
	}
	return s, nil
}

func (s *scope) add(glob string) error {
	exists := s.existsInside(s.ws.Locate(s.ws.Dir, glob).Real)
	if negated, ok := strings.CutPrefix(glob, "!"); ok && !exists {
		return s.exclude(negated)
	}
	anchored := isAnchored(glob)
	base, rest := glob, ""
	if !exists && strings.ContainsAny(glob, `*?[{\`) {
		base, rest = doublestar.SplitPattern(glob)
	}
	if !anchored {
		expression, err := translateGlob(glob)
		if err == nil {
			s.floating = append(s.floating, expression)
		} else if !exists {
			return err
		}
	}
	path, err := s.ws.ResolveToRead(base + "/")
	// Whether a path exists is looked up only inside the workspace.
	leadsOut := strings.Contains(glob, "/") && path.Link != "" && !s.ws.Contains(path.Real)
	if !anchored && !leadsOut && (err != nil || base == "." || !s.existsInside(path.Real)) {
		return nil
	}
	named := part{path, itselfOrBelow}
	if rest != "" && err == nil {
		named.rest, err = translateGlob(rest)
	}
	s.named = append(s.named, named)
	return err
}

func isAnchored(glob string) bool {
	return filepath.IsAbs(glob) || slices.ContainsFunc([]string{"./", "../", "~/"}, func(p string) bool { return strings.HasPrefix(glob+"/", p) })
}

func (s *scope) exclude(glob string) (err error) {
	var excluded part
	if isAnchored(glob) {
		var base string
		base, glob = doublestar.SplitPattern(strings.TrimSuffix(glob, "/"))
		excluded.path = s.ws.Locate(s.ws.Dir, xdg.ExpandHome(base))
	}
	excluded.rest, err = translateGlob(glob)
	s.excluded = append(s.excluded, excluded)
	return err
}

func (s *scope) existsInside(path string) bool {
	if !s.ws.Contains(path) {
		return false
	}
	_, err := os.Lstat(path)
	return err == nil
}

// hides lets a guarded file through if it is named outright, and so was approved.
func (s *scope) hides(path string) bool {
	return s.guard.Hides(path) && !s.names(path)
}

func (s *scope) names(path string) bool {
	return slices.ContainsFunc(s.named, func(p part) bool { return p.path.Real == path })
}

// countHidden returns how many of the selected files are guarded.
func (s *scope) countHidden() (count int) {
	for _, source := range s.sources {
		for _, at := range source.positions() {
			if file := &source.Files[at]; file.Type.IsRegular() && s.hides(file.Path) {
				count++
			}
		}
	}
	return count
}

// plan runs a search under the time limit, and says if it could not see everything.
func (s *scope) plan(search func(context.Context) (string, error)) serverkit.Plan {
	plan := serverkit.Plan{Run: func(ctx context.Context) (serverkit.Step, error) {
		limited, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		text, err := search(limited)
		if err != nil {
			return nil, err
		}
		for _, source := range s.sources {
			source.root.keepUp(s.guard)
		}
		if limited.Err() != nil {
			text += fmt.Sprintf("\n[Incomplete: stopped after %v. Narrow the search to a folder.]", timeLimit)
		}
		if len(s.unreadable) > 0 {
			text += "\n[Incomplete: could not read " + cli.OneLine(strings.Join(s.unreadable, ", "), 300) + "]"
		}
		return serverkit.Result{Text: text}, ctx.Err()
	}}
	for _, named := range s.named {
		plan.Effects = append(plan.Effects, named.path.Effect(effect.Read))
	}
	for _, dir := range s.trees {
		plan.Effects = append(plan.Effects, dir.Effect(effect.Read))
	}
	return plan
}

func (s *scope) couldNotRead(path string, err error) {
	s.unreadable = append(s.unreadable, fmt.Sprintf("%s (%v)", s.name(path), workspace.Cause(err)))
}

func (s *scope) name(path string) string { return workspace.Spell(s.ws.Name(path)) }

// ignoredRemark keeps a model from concluding that ignored code does not exist.
// It names the folders first, as they hold the most.
func (s *scope) ignoredRemark() string {
	const examples = 5
	var folders, files []string
	for _, source := range s.sources {
		for entry := range source.Ignored() {
			if !s.reaches(entry.Path) {
				continue
			}
			if entry.Type.IsDir() && len(folders) <= examples {
				folders = append(folders, s.name(entry.Path)+"/")
			} else if len(files) <= examples {
				files = append(files, s.name(entry.Path))
			}
		}
	}
	names := append(folders, files...)
	if len(names) == 0 {
		return ""
	}
	if len(names) > examples {
		names = append(names[:examples], "…")
	}
	advice := "Set includeIgnoredFiles to search them too."
	if s.needsTrees {
		advice = "grep_search with includeIgnoredFiles covers them."
	}
	return "\n[Skipped, as git ignores them: " + cli.OneLine(strings.Join(names, ", "), 200) + ". " + advice + "]"
}
