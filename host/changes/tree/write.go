package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cinch/host/changes/store"
	"cinch/internal/workspace"
)

// ErrChanged means that a path is not in the state that a change starts from.
var ErrChanged = errors.New("it has changed since the preview")

// Write makes sorted changes, and returns those that failed by path. Each path is checked just
// before it is replaced, none is reached through a link, and no folder goes unless it is empty.
// The files in edits are written as the edit tools do, which keeps hard links and attributes.
func Write(ctx context.Context, s *store.Store, changes []Change, edits map[string]bool) (failed map[string]error) {
	failed = map[string]error{}
	step := func(c Change, applies bool, do func(dir *os.Root, name string) error) {
		if applies && failed[c.Path] == nil {
			if err := inFolder(ctx, c.Path, do); err != nil {
				failed[c.Path] = workspace.Cause(err)
			}
		}
	}
	// Folders stay open to us until all in them is done.
	for _, c := range changes {
		step(c, c.Before.Kind == Folder, func(dir *os.Root, name string) error {
			return ifStill(c.Path, c.Before, func() error { return dir.Chmod(name, c.Before.Mode|0o700) })
		})
	}
	for _, c := range slices.Backward(changes) {
		step(c, c.makesWay(), func(dir *os.Root, name string) error { return remove(s, dir, name, c) })
	}
	for _, c := range changes {
		step(c, c.After.Kind == Folder && c.Before.Kind != Folder, func(dir *os.Root, name string) error { return dir.Mkdir(name, 0o700) })
	}
	for _, isEdit := range []bool{false, true} { // edits last, as they reach a file's other names too
		for _, c := range changes {
			step(c, c.After.HasContent() && edits[c.Path] == isEdit, func(dir *os.Root, name string) error {
				if c.makesWay() {
					c.Before = State{}
				}
				if HasTwins(c.Path) && ifStill(c.Path, c.After, func() error { return nil }) == nil {
					return nil // it was written by another of its names
				}
				return replace(ctx, s, dir, name, c, isEdit)
			})
		}
	}
	for _, c := range slices.Backward(changes) {
		step(c, c.After.Kind == Folder, func(dir *os.Root, name string) error { return dir.Chmod(name, c.After.Mode) })
	}
	return failed
}

// makesWay reports whether what is there must be removed, as no rename can replace it.
func (c Change) makesWay() bool {
	return c.Before.Kind != Absent && (c.After.Kind == Absent || (c.Before.Kind == Folder) != (c.After.Kind == Folder))
}

func inFolder(ctx context.Context, path string, do func(dir *os.Root, name string) error) error {
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if (workspace.Path{Real: path}).Verify() != nil {
		return errors.New("a link has taken the place of its folder")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do(dir, filepath.Base(path))
}

func ifStill(path string, state State, do func() error) error {
	if now, _ := Look(path); now != state {
		return ErrChanged
	}
	return do()
}

func remove(s *store.Store, dir *os.Root, name string, c Change) error {
	if c.After.HasContent() {
		if _, err := s.Get(c.After.Hash); err != nil {
			return err
		}
	}
	if c.Before.Kind != Folder {
		return ifStill(c.Path, c.Before, func() error { return dir.Remove(name) })
	}
	err := ifStill(c.Path, State{Kind: Folder, Mode: c.Before.Mode | 0o700}, func() error { return dir.Remove(name) })
	if err != nil && !errors.Is(err, ErrChanged) {
		_ = dir.Chmod(name, c.Before.Mode)
	}
	return err
}

func replace(ctx context.Context, s *store.Store, dir *os.Root, name string, c Change, isEdit bool) error {
	data, err := s.Get(c.After.Hash)
	if err != nil {
		return err
	}
	files := c.Before.Kind == File && c.After.Kind == File
	canEdit := files && c.Before.Mode == c.After.Mode && c.Before.Mode&0o200 != 0
	if files && c.Before.Hash == c.After.Hash {
		return ifStill(c.Path, c.Before, func() error { return dir.Chmod(name, c.After.Mode) })
	} else if isEdit && canEdit {
		return edit(ctx, c, string(data))
	}
	// The name is fixed, so that the next write removes what a kill left behind.
	aside := fmt.Sprintf(".cinch-%08x.undo", crc32.ChecksumIEEE([]byte(name)))
	_ = dir.Remove(aside)
	if c.After.Kind == Link {
		err = dir.Symlink(string(data), aside)
	} else {
		err = writeAside(dir, aside, name, data, c.After.Mode)
	}
	if errors.Is(err, fs.ErrPermission) && canEdit { // the folder is read-only
		return edit(ctx, c, string(data))
	}
	if err == nil {
		err = ifStill(c.Path, c.Before, func() error { return dir.Rename(aside, name) })
	}
	if err != nil {
		_ = dir.Remove(aside)
	}
	return err
}

func edit(ctx context.Context, c Change, content string) error {
	path := workspace.Path{Real: c.Path}
	before, err := path.Load(MaxFileBytes)
	if err != nil || store.Sum([]byte(before.Data)) != c.Before.Hash {
		return cmp.Or(err, ErrChanged)
	}
	return workspace.Commit(ctx, workspace.Change{Path: path, Before: before, After: &content})
}

func writeAside(dir *os.Root, aside, name string, data []byte, mode fs.FileMode) error {
	file, err := dir.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for _, model := range []string{name, "."} {
		if info, err := dir.Lstat(model); err == nil && mode&(fs.ModeSetuid|fs.ModeSetgid) == 0 {
			keepOwner(file, info)
			break
		}
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Chmod(mode), file.Close())
}
