package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cinch/internal/git"
)

const maxIgnoreFileBytes = 16 << 20

// An Entry is a file, folder or link, with the ignore rules that apply to it.
type Entry struct {
	Path string
	Type fs.FileMode
	// Ignored is set if git's rules exclude the entry or a folder that holds it.
	Ignored bool
	rules   *ignoreFile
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
		parent := w.Folder(filepath.Dir(dir))
		if rules := parent.innerRules(true, true); !rules.ignores(dir, true) {
			folder.rules = rules
		}
	}
	return folder
}

// List returns a folder's entries in order of name, without .git.
func (e Entry) List() ([]Entry, error) {
	found, err := os.ReadDir(e.Path)
	var hasGit, hasIgnoreFile bool
	for _, entry := range found {
		hasGit = hasGit || entry.Name() == ".git"
		hasIgnoreFile = hasIgnoreFile || entry.Name() == ".gitignore"
	}
	var rules *ignoreFile
	if !e.Ignored {
		rules = e.innerRules(hasGit, hasIgnoreFile)
	}
	entries := make([]Entry, 0, len(found))
	for _, entry := range found {
		if entry.Name() != ".git" {
			path := filepath.Join(e.Path, entry.Name())
			entries = append(entries, Entry{path, entry.Type(), e.Ignored || rules.ignores(path, entry.IsDir()), rules})
		}
	}
	return entries, err
}

// innerRules returns the rules for a folder's entries. A repository starts
// afresh, with the user's global file and its own exclude file.
func (e Entry) innerRules(mayBeRepo, mayHaveIgnoreFile bool) *ignoreFile {
	rules := e.rules
	foldCase := rules != nil && rules.foldCase
	load := func(file string) {
		data, _ := ReadFile(file, maxIgnoreFileBytes)
		text := string(data)
		if foldCase {
			text = strings.ToLower(text)
		}
		rules = &ignoreFile{e.Path, parseIgnoreRules(text), foldCase, rules}
	}
	if mayBeRepo {
		if repo, ok := git.At(e.Path); ok {
			config := repo.Config()
			rules, foldCase = nil, config.IgnoreCase
			load(config.ExcludesFile)
			load(filepath.Join(repo.Common, "info", "exclude"))
		}
	}
	if mayHaveIgnoreFile {
		file := filepath.Join(e.Path, ".gitignore")
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() { // git follows no link here
			load(file)
		}
	}
	return rules
}

// Walk visits what lies below a folder, depth first in order of name, and
// follows no link. As with [fs.WalkDir], visit may return [fs.SkipDir], and is
// called a second time, with the error, for a folder that cannot be listed.
func (e Entry) Walk(ctx context.Context, visit func(Entry, error) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := e.List()
	if err != nil {
		if err := visit(e, err); err != nil {
			return err
		}
	}
	for _, entry := range entries {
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
