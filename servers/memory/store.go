package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const (
	top = "/memories"

	// maxNameBytes bounds a path below its scope.
	maxNameBytes = 200
	// maxNotes is how many notes one scope may hold.
	maxNotes = 200
	// maxNoteBytes is what an agent may let a note grow to. A longer one, up to
	// maxReadBytes, can still be read and shortened.
	maxNoteBytes = 64 << 10
	maxReadBytes = 1 << 20
)

// A scope is a folder of notes that all reach equally far.
type scope struct {
	reach effect.Reach
	// prefix is the path by which it is named, and dir its folder.
	prefix, dir string
}

// A store is the scopes that one caller can see. Making one creates nothing.
type store struct {
	user, repo, session scope
}

// newStore returns the store of a real workspace folder. Without a session's id,
// that scope has no folder.
func newStore(dir, session string) (store, error) {
	notes := workspace.Real(xdg.Notes())
	s := store{
		user:    scope{effect.OfUser, top, filepath.Join(notes, "user")},
		repo:    scope{effect.OfRepository, top + "/repo", filepath.Join(notes, "repos", projectFolder(projectOf(dir)))},
		session: scope{effect.OfSession, top + "/session", ""},
	}
	if session == "" {
		return s, nil
	}
	if checkName(session) != nil {
		return s, fmt.Errorf("%q is not a session's id", cli.OneLine(session, 60))
	}
	below, _ := workspace.Below(xdg.Notes(), xdg.SessionNotes(session))
	s.session.dir = filepath.Join(notes, below)
	return s, nil
}

// A place is a path in a scope. It may be a note, a folder or nothing yet.
type place struct {
	scope
	// name is the path below the scope, with slashes; "" for the scope itself.
	name string
}

func (p place) String() string { return path.Join(p.prefix, p.name) }

func (p place) path() workspace.Path {
	return workspace.Path{Real: filepath.Join(p.dir, filepath.FromSlash(p.name))}
}

// locate turns a path such as /memories/repo/build.md into a place that no link leads to.
func (s store) locate(name string) (place, error) {
	p, err := s.parse(name)
	if err != nil {
		return p, fmt.Errorf("%q cannot be used: %w.", cli.Prefix(name, maxNameBytes), err)
	}
	// Windows resolves letter case along with links.
	if file := p.path().Real; !strings.EqualFold(workspace.Real(file), file) {
		return p, fmt.Errorf("%s is a link or lies behind one, and links among notes are not followed.", p)
	}
	return p, nil
}

func (s store) parse(name string) (place, error) {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	if len(parts) == 0 || !strings.EqualFold("/"+parts[0], top) {
		return place{}, errors.New("a path starts with /memories/repo/, /memories/session/ or /memories/")
	}
	p, parts := place{scope: s.user}, parts[1:]
	for _, inner := range []scope{s.repo, s.session} {
		if len(parts) > 0 && strings.EqualFold(parts[0], path.Base(inner.prefix)) {
			p.scope, parts = inner, parts[1:]
			break
		}
	}
	if p.dir == "" {
		return p, errors.New("no session is chosen; pass --session ID")
	}
	if p.name = strings.Join(parts, "/"); len(p.name) > maxNameBytes {
		return p, fmt.Errorf("it is longer than %d bytes", maxNameBytes)
	}
	for _, part := range parts {
		if err := checkName(part); err != nil {
			return p, err
		}
	}
	return p, nil
}

// checkName lets through the names that mean the same on every platform, and
// that are not those of editors' backups or of temporary files.
func checkName(name string) error {
	const reserved = `/\:*?"<>|`
	switch {
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("a name holds only printable characters")
	case strings.ContainsAny(name, reserved):
		return errors.New("a name holds none of " + reserved)
	case strings.Trim(name, ". ~#") != name:
		return errors.New("a name neither starts nor ends with a dot, a space, ~ or #")
	case !filepath.IsLocal(name):
		return errors.New("the system reserves that name")
	}
	return nil
}

// An entry is a note as its folder lists it.
type entry struct {
	place
	info fs.FileInfo
}

// list returns the notes at or below a place, by name. It passes over links, and
// over files that no path can name.
func (s store) list(p place) (entries []entry, err error) {
	err = filepath.WalkDir(p.path().Real, func(file string, found fs.DirEntry, err error) error {
		if err != nil {
			return unlessGone(err)
		}
		name, _ := workspace.Below(p.dir, file)
		at, err := s.parse(path.Join(p.prefix, name))
		if err != nil || at.scope != p.scope {
			if found.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if !found.Type().IsRegular() || at.name == "" {
			return nil
		}
		info, err := found.Info()
		if err == nil {
			entries = append(entries, entry{at, info})
		}
		return unlessGone(err)
	})
	return entries, cannot("list", p, err)
}

// listAll is like list, but /memories/ stands for every scope.
func (s store) listAll(p place) ([]entry, error) {
	entries, err := s.list(p)
	for _, inner := range []scope{s.repo, s.session} {
		if p.String() == top && inner.dir != "" {
			more, failed := s.list(place{scope: inner})
			entries, err = slices.Concat(entries, more), cmp.Or(err, failed)
		}
	}
	return entries, err
}

func (p place) isFolder() bool { return p.name == "" || workspace.IsFolder(p.path().Real) }

func (p place) exists() bool {
	_, err := os.Lstat(p.path().Real)
	return err == nil
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// cannot words a file system error, if there is one.
func cannot(verb string, p place, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist. The listing of /memories/ shows what does.", p)
	}
	return fmt.Errorf("Cannot %s %s: %w.", verb, p, workspace.Cause(err))
}
