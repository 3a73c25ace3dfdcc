package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"slices"
)

// A Change is what a plan would do to one path.
type Change struct {
	Path Path
	// Before is what the plan saw there; nil if there was nothing.
	Before *Snapshot
	// After is the new content; nil leaves the content alone.
	After *string
	// MoveTo is the entry's new path, where nothing may exist.
	MoveTo *Path
	Delete bool
}

// A CommitError names the path at which a commit failed.
type CommitError struct {
	Path string
	Err  error
}

func (e *CommitError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *CommitError) Unwrap() error { return e.Err }

// Commit makes all the changes or none. It fails with ErrChanged if a path is
// no longer as the plan saw it.
//
// New content goes to a temporary file first and is renamed into place. What
// takes more than one rename is written to the journal beforehand, so that it
// can be undone after an error, or by the next commit after a kill.
func Commit(ctx context.Context, changes ...Change) error {
	unlock, locked, err := lockWrites(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if locked {
		if err := recoverJournal(); err != nil {
			return err
		}
	}
	var paths []Path
	for _, change := range changes {
		paths = append(paths, change.Path, *cmp.Or(change.MoveTo, &change.Path))
	}
	root, err := os.OpenRoot(anchor(paths...))
	if err != nil {
		return err
	}
	defer root.Close()

	t := &transaction{root: root, Root: root.Name()}
	if len(changes) > 1 {
		if err := t.noteStaging(changes, locked); err != nil {
			return err
		}
		defer os.Remove(stagingFile())
	}
	defer t.removeLeftovers()
	// The check comes again last, to leave another writer the least time.
	for _, phase := range []func(Change) error{Change.checkPaths, t.stage, Change.checkUnchanged} {
		for _, change := range changes {
			if err := phase(change); err != nil {
				return &CommitError{change.Path.Real, Cause(err)}
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(t.Steps) == 1 && t.Steps[0].Op != opOverwrite {
		return t.applyAll()
	}
	if !locked {
		return errNoJournal()
	}
	return t.applyJournaled()
}

func (c Change) checkPaths() error {
	if c.MoveTo != nil {
		if err := (Change{Path: *c.MoveTo}).checkPaths(); err != nil {
			return err
		}
	}
	if err := c.Path.Verify(); err != nil {
		return err
	}
	info, err := os.Lstat(c.Path.Real)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case (err == nil) != (c.Before != nil), err == nil && info.Mode() != c.Before.Info.Mode():
		return ErrChanged
	}
	return nil
}

// checkUnchanged goes by content where the plan read it, as times can mislead.
func (c Change) checkUnchanged() error {
	if err := c.checkPaths(); err != nil || c.Before == nil {
		return err
	}
	if was := c.Before.Info; !c.Before.Loaded {
		now, err := os.Lstat(c.Path.Real)
		if err != nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime()) {
			return ErrChanged
		}
		return nil
	}
	if !c.Path.holds(c.Before.Data) {
		return ErrChanged
	}
	return nil
}

// A transaction is a commit broken into steps that can each be undone. Its
// exported fields are the journal, and its names are relative to Root.
type transaction struct {
	root    *os.Root
	Version int      `json:"version"`
	Root    string   `json:"root"`
	Steps   []step   `json:"steps"`
	Folders []string `json:"folders,omitempty"` // made for it, outermost first
	done    bool
}

type step struct {
	Op     string  `json:"op"`
	Name   string  `json:"name"`
	To     string  `json:"to,omitempty"`
	Before content `json:"before,omitempty"`
	After  content `json:"after,omitempty"`
}

const (
	opCreate    = "create"    // rename the temporary file to a new name
	opReplace   = "replace"   // rename it over the old file
	opOverwrite = "overwrite" // write into the old file itself
	opMove      = "move"      // rename Name to To
	opDelete    = "delete"    // move aside, and remove once all steps are done
)

// aside names the temporary file for name. The name is fixed, so that the next
// write removes what a kill left behind.
func aside(name string) string {
	return path.Join(path.Dir(name), fmt.Sprintf(".cinch-%08x.tmp", crc32.ChecksumIEEE([]byte(path.Base(name)))))
}

// stage does all that can fail for lack of space, and changes no file.
func (t *transaction) stage(change Change) error {
	name, _ := Below(t.Root, change.Path.Real)
	if change.After != nil {
		if err := t.stageContent(name, change); err != nil {
			return err
		}
	}
	switch {
	case change.Delete:
		t.Steps = append(t.Steps, step{Op: opDelete, Name: name, To: aside(name)})
	case change.MoveTo != nil:
		to, _ := Below(t.Root, change.MoveTo.Real)
		t.Steps = append(t.Steps, step{Op: opMove, Name: name, To: to})
		return t.makeFolder(path.Dir(to))
	}
	return nil
}

func (t *transaction) stageContent(name string, change Change) error {
	if change.Before == nil {
		if err := t.makeFolder(path.Dir(name)); err != nil {
			return err
		}
		t.Steps = append(t.Steps, step{Op: opCreate, Name: name, After: content(*change.After)})
		return t.writeAside(name, change)
	}
	if !writable(change.Path.Real, change.Before.Info) {
		return errors.New("it is read-only")
	}
	s := step{Op: opReplace, Name: name, Before: content(change.Before.Data), After: content(*change.After)}
	err := t.writeAside(name, change)
	if errors.Is(err, errKeepFile) || errors.Is(err, fs.ErrPermission) {
		// These go first: they alone can still run out of space.
		s.Op = opOverwrite
		t.Steps = slices.Insert(t.Steps, 0, s)
		return nil
	}
	t.Steps = append(t.Steps, s)
	return err
}

// errKeepFile means that no new file can stand in for the old one.
var errKeepFile = errors.New("the file has links, an owner or attributes that a copy would lose")

func (t *transaction) writeAside(name string, change Change) error {
	mode := fs.FileMode(0o666)
	if change.Before != nil {
		mode = 0o600 // until it has the old file's owner
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := t.root.OpenFile(aside(name), flags, mode)
	if errors.Is(err, fs.ErrExist) && t.root.Remove(aside(name)) == nil {
		file, err = t.root.OpenFile(aside(name), flags, mode)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(*change.After)
	if err == nil && change.Before != nil {
		err = copyIdentity(file, change.Path.Real)
	}
	return cmp.Or(err, file.Close())
}

func (t *transaction) makeFolder(name string) error {
	if _, err := t.root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	t.Folders = append(t.Folders, name)
	return t.root.Mkdir(name, 0o777)
}

func (t *transaction) applyAll() error {
	for _, s := range t.Steps {
		var err error
		switch s.Op {
		case opCreate, opReplace:
			err = t.root.Rename(aside(s.Name), s.Name)
		case opOverwrite:
			err = t.overwrite(s.Name, s.After)
		default:
			err = t.root.Rename(s.Name, s.To)
		}
		if err != nil {
			return &CommitError{t.abs(s.Name), Cause(err)}
		}
	}
	t.done = true
	return nil
}

// overwrite truncates last, so that the old content's blocks stay allocated
// for an undo on a full disk.
func (t *transaction) overwrite(name string, data content) error {
	file, err := t.root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(string(data)); err == nil {
		err = file.Truncate(int64(len(data)))
	}
	return cmp.Or(err, file.Close())
}

// removeLeftovers removes temporary files and, after a failure, new folders.
// A file that was moved aside goes only once its deletion is final.
func (t *transaction) removeLeftovers() {
	for _, s := range t.Steps {
		staged := !t.done && (s.Op == opCreate || s.Op == opReplace)
		if staged || s.Op == opOverwrite || t.done && s.Op == opDelete {
			_ = t.root.Remove(aside(s.Name))
		}
	}
	if !t.done {
		for _, folder := range slices.Backward(t.Folders) {
			_ = t.root.Remove(folder)
		}
	}
}
