package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

// timeLimit is under the 60 s after which many clients give up.
const timeLimit = 30 * time.Second

// A scope is the files that a search covers.
//
// A glob matches at any depth unless it starts with / or ./, and one that
// matches a folder covers all that is in it. If its leading folders exist at
// the top of the workspace they are searched even when git ignores them.
type scope struct {
	ws             workspace.Workspace
	parts          []part
	includeIgnored bool

	// What the walk came across.
	ignored    int
	unreadable []string
}

// A part is a file or folder, and the globs that select from it.
type part struct {
	path  workspace.Path
	globs []string
	// named means that the call spelled the path out.
	named bool
}

func newScope(ws workspace.Workspace, globs string, includeIgnored bool) (*scope, error) {
	s := &scope{ws: ws, includeIgnored: includeIgnored}
	var floating []string
	for _, glob := range splitGlobs(globs) {
		if !doublestar.ValidatePattern(glob) {
			return nil, fmt.Errorf("The glob %q has an unclosed bracket or brace.", cli.OneLine(glob, 100))
		}
		anchored := filepath.IsAbs(glob) || slices.ContainsFunc([]string{"./", "../", "~/"}, func(p string) bool { return strings.HasPrefix(glob+"/", p) })
		if !anchored {
			floating = append(floating, "**/"+glob, "**/"+glob+"/**")
		}
		if err := s.addNamed(glob, anchored); err != nil {
			return nil, err
		}
	}
	if len(floating) > 0 || len(s.parts) == 0 {
		for _, tree := range ws.Trees() {
			s.parts = append(s.parts, part{path: ws.Locate(ws.Dir, tree), globs: floating})
		}
	}
	return s, nil
}

// splitGlobs splits at the commas that are outside braces.
func splitGlobs(list string) (globs []string) {
	depth, start := 0, 0
	for i, r := range list + "," {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && (depth <= 0 || i == len(list)):
			if glob := strings.TrimSpace(list[start:i]); glob != "" {
				globs = append(globs, strings.TrimSuffix(filepath.ToSlash(glob), "/"))
			}
			start = i + 1
		}
	}
	return globs
}

// addNamed adds the file or folder that a glob starts with. Whether that exists
// is looked up only inside the workspace.
func (s *scope) addNamed(glob string, anchored bool) error {
	base, rest := doublestar.SplitPattern(glob)
	if literal := s.ws.Locate(s.ws.Dir, glob).Real; !strings.ContainsAny(glob, `*?[{\`) || s.existsInside(literal) {
		base, rest = glob, ""
	}
	path, err := s.ws.ResolveToRead(base + "/")
	if !anchored && (err != nil || base == "." || !s.existsInside(path.Real)) {
		return nil
	}
	named := part{path: path, named: true}
	if rest != "" {
		named.globs = []string{rest, rest + "/**"}
	}
	s.parts = append(s.parts, named)
	return err
}

func (s *scope) existsInside(path string) bool {
	if !s.ws.Contains(path) {
		return false
	}
	_, err := os.Lstat(path)
	return err == nil
}

func (s *scope) plan(search func(context.Context) string) serverkit.Plan {
	plan := serverkit.Plan{Run: func(ctx context.Context) (serverkit.Step, error) {
		limited, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		text := search(limited)
		if limited.Err() != nil {
			text += fmt.Sprintf("\n[Incomplete: stopped after %v. Narrow the search to a folder.]", timeLimit)
		}
		if len(s.unreadable) > 0 {
			text += "\n[Incomplete: could not read " + cli.OneLine(strings.Join(s.unreadable, ", "), 300) + "]"
		}
		return serverkit.Result{Text: text}, ctx.Err()
	}}
	for _, part := range s.parts {
		plan.Effects = append(plan.Effects, part.path.Effect(effect.Read))
	}
	return plan
}

// files lists the scope's files and links, each once, in a stable order.
func (s *scope) files(ctx context.Context) (files []workspace.Entry) {
	seen := map[string]bool{}
	add := func(entry workspace.Entry) {
		if len(s.parts) == 1 || !seen[entry.Path] {
			files, seen[entry.Path] = append(files, entry), true
		}
	}
	for _, part := range s.parts {
		info, err := os.Lstat(part.path.Real)
		if err == nil {
			err = part.path.Verify()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			s.couldNotRead(part.path.Real, err)
		case info.IsDir():
			s.walk(ctx, part, add)
		default:
			add(workspace.Entry{Path: part.path.Real, Type: info.Mode().Type()})
		}
	}
	return files
}

func (s *scope) walk(ctx context.Context, part part, add func(workspace.Entry)) {
	// Only the end of ctx stops the walk, and plan reports that.
	_ = s.ws.Folder(part.path.Real).Walk(ctx, func(entry workspace.Entry, err error) error {
		switch {
		case err != nil:
			s.couldNotRead(entry.Path, err)
		case entry.Ignored && !s.includeIgnored:
			s.ignored++
			return fs.SkipDir
		case !entry.Type.IsDir() && s.selects(part, entry.Path):
			add(entry)
		}
		return nil
	})
}

func (s *scope) selects(part part, path string) bool {
	from := part.path.Real
	if root := s.ws.RootOf(path); !part.named && root != "" {
		from = root
	}
	rel, _ := workspace.Below(from, path)
	return len(part.globs) == 0 || slices.ContainsFunc(part.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, rel) })
}

func (s *scope) couldNotRead(path string, err error) {
	s.unreadable = append(s.unreadable, fmt.Sprintf("%s (%v)", s.name(path), workspace.Cause(err)))
}

func (s *scope) name(path string) string { return workspace.Spell(s.ws.Name(path)) }

// ignoredRemark keeps a model from concluding that ignored code does not exist.
func (s *scope) ignoredRemark() string {
	if s.ignored == 0 {
		return ""
	}
	return "\n[What git ignores was skipped. Set includeIgnoredFiles to search it too.]"
}
