package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/git"
)

// An Entry is a file, folder or link, with the ignore rules that apply to it.
type Entry struct {
	Path string
	Type fs.FileMode
	// Ignored is set if the entry is excluded, and git tracks nothing of it.
	Ignored bool
	// Excluded is set if a rule excludes the entry or a folder that holds it.
	Excluded bool
	// outer are the rules of the folder that holds the entry.
	outer Rules
}

// Name is the entry's last path element.
func (e Entry) Name() string { return filepath.Base(e.Path) }

// Folder returns the entry for a real folder, under the ignore rules of its
// repository or, outside git, of its workspace root. A folder that is asked for
// by name is never itself ignored: rules that would exclude it are left out.
func (w Workspace) Folder(dir string) Entry {
	top := w.RootOf(dir)
	if repo, ok := git.Find(dir); ok {
		top = repo.Root
	}
	folder := Entry{Path: dir, Type: fs.ModeDir}
	if top != "" && top != dir {
		if rules := w.Folder(filepath.Dir(dir)).Rules(); !rules.excludes(dir, true) {
			folder.outer = rules
		}
	}
	return folder
}

// A Listing is what a folder holds.
type Listing struct {
	// Entries are in order of name, and leave out .git.
	Entries []Entry
	Rules   Rules
	HasGit  bool
}

// List reads a folder. It may return both entries and an error.
func (e Entry) List() (Listing, error) {
	found, err := os.ReadDir(e.Path)
	has := func(name string) bool {
		return slices.ContainsFunc(found, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	listing := Listing{Entries: make([]Entry, 0, len(found)), HasGit: has(".git")}
	if listing.Rules = (Rules{all: true}); !e.Ignored {
		listing.Rules = e.loadRules(listing.HasGit, has(IgnoreFileName))
	}
	tracks := listing.Rules.Tracker()
	prefix := strings.TrimSuffix(e.Path, string(filepath.Separator)) + string(filepath.Separator)
	for _, entry := range found {
		if entry.Name() != ".git" {
			path := prefix + entry.Name()
			excluded := listing.Rules.excludes(path, entry.IsDir())
			listing.Entries = append(listing.Entries, Entry{path, entry.Type(), excluded && !tracks(path), excluded, listing.Rules})
		}
	}
	return listing, err
}

// Walk visits what lies below a folder, depth first in order of name, and
// follows no link. As with [fs.WalkDir], visit may return [fs.SkipDir], and is
// called a second time, with the error, for a folder that cannot be listed.
func (e Entry) Walk(ctx context.Context, visit func(Entry, error) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	listing, err := e.List()
	if err != nil {
		if err := visit(e, err); err != nil {
			return err
		}
	}
	for _, entry := range listing.Entries {
		err := visit(entry, nil)
		if err == nil && entry.Type.IsDir() {
			err = entry.Walk(ctx, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// WalkAll visits everything below a folder but folders, as another program
// would find it: ignored files and .git included. It passes over what it may
// not list, and follows no link.
func WalkAll(ctx context.Context, dir string, visit func(path string, kind fs.FileMode) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return ctx.Err()
		}
		return visit(path, entry.Type())
	})
}
