package custom

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const skillFile = "SKILL.md"

var (
	errOutside = errors.New("it leads outside the project")
	errHidden  = errors.New("it is a sensitive file, or a rule restricts reading it")
	errNoSkill = errors.New("the folder has no " + skillFile)
)

// sources are where files may come from. They do not change once loaded.
type sources struct {
	ws    workspace.Workspace
	guard policy.Guard
	// projects are the roots, each followed by the folders above it in its repository.
	projects []project
	user     settings
	// private lists the real folders that are far more than a skill.
	private func() []string
}

// A project is a real folder whose files are not trusted.
type project struct {
	dir      string
	settings settings
}

func newSources(ws workspace.Workspace, guard policy.Guard) *sources {
	s := &sources{ws: ws, guard: guard}
	for _, root := range ws.Roots {
		for _, dir := range append([]string{root}, workspace.Above(root)...) {
			if !s.isProject(dir) {
				s.projects = append(s.projects, project{dir: dir})
			}
		}
	}
	s.private = sync.OnceValue(func() (dirs []string) {
		for _, dir := range append(xdg.Own(), xdg.Home(), filepath.Join(xdg.Home(), ".claude"), filepath.Join(xdg.Home(), ".copilot")) {
			dirs = append(dirs, workspace.Real(dir))
		}
		return append(dirs, ws.Roots...)
	})
	return s
}

func (s *sources) isProject(dir string) bool {
	return slices.ContainsFunc(s.projects, func(p project) bool { return p.dir == dir })
}

// isNarrow reports whether a real folder may be opened to a model as a skill's.
func (s *sources) isNarrow(dir string) bool {
	return !slices.ContainsFunc(s.private(), func(private string) bool { return workspace.Within(dir, private) })
}

// A candidate is a file or a folder that has been found, and not yet judged.
type candidate struct {
	// named is the path by which it was found. In path, the links of its folders are resolved.
	named, path string
	// project is nil for the user's files.
	project *project
	// title is what its name defaults to.
	title string
	// isSkill means that it is a folder which may hold a skill.
	isSkill, isRules, isLink, isBuiltIn bool
}

func (c candidate) child(entry fs.DirEntry) candidate {
	const separator = string(filepath.Separator)
	c.named = strings.TrimSuffix(c.named, separator) + separator + entry.Name()
	c.path = strings.TrimSuffix(c.path, separator) + separator + entry.Name()
	c.isLink = isLink(entry.Type())
	return c
}

// isLink counts Windows's junctions too.
func isLink(mode fs.FileMode) bool { return mode&(fs.ModeSymlink|fs.ModeIrregular) != 0 }

// resolve follows a candidate's own link. A project's must not lead out of it.
func (s *sources) resolve(c candidate) (candidate, error) {
	if c.isLink {
		c.path, c.isLink = workspace.Real(c.path), false
	}
	if c.project == nil {
		return c, nil
	}
	return c, s.checkInside(c.path)
}

// checkInside fails for a real path that is in no project, or among git's own files.
func (s *sources) checkInside(path string) error {
	for _, p := range s.projects {
		if rel, ok := workspace.Below(p.dir, path); ok {
			if strings.Contains("/"+strings.ToLower(rel)+"/", "/.git/") {
				return errHidden
			}
			return nil
		}
	}
	return errOutside
}

// admit returns the file that a candidate stands for, if it may be read. Every file passes here first.
func (s *sources) admit(c candidate) (File, error) {
	file := File{Name: oneLine(c.title), Scope: OfUser, workDir: s.ws.Dir}
	if file.stem = file.Name; c.isBuiltIn {
		file.Scope, file.builtIn = BuiltIn, c.path
		return file, nil
	}
	c, info, err := s.stat(c)
	if err != nil {
		return File{}, err
	}
	hides := s.guard.Bars
	if c.project != nil {
		file.Scope, hides = OfProject, s.guard.Hides
	}
	switch file.Path = c.path; {
	case hides(c.path) || c.named != c.path && hides(c.named):
		return File{}, errHidden
	case !info.Mode().IsRegular():
		return File{}, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return File{}, fmt.Errorf("it is over the size limit of %d MiB", maxFileBytes>>20)
	}
	return file, nil
}

// stat resolves a candidate to its file, which for a skill is the one in its folder.
func (s *sources) stat(c candidate) (candidate, fs.FileInfo, error) {
	c, err := s.resolve(c)
	if err != nil {
		return c, nil, err
	}
	if !c.isSkill {
		info, err := os.Lstat(c.path)
		return c, info, err
	}
	c.isSkill = false
	if info, err := os.Lstat(filepath.Join(c.path, skillFile)); err == nil && info.Mode().IsRegular() {
		return c.child(fs.FileInfoToDirEntry(info)), info, nil
	}
	entries, err := os.ReadDir(c.path)
	if entry := entryNamed(entries, skillFile); entry != nil {
		return s.stat(c.child(entry))
	}
	if err == nil || errors.Is(err, syscall.ENOTDIR) {
		err = errNoSkill
	}
	return c, nil, err
}
