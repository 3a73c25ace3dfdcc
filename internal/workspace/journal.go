package workspace

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"cinch/internal/xdg"
)

const journalVersion = 1

// content is a file's bytes. The journal holds it in base64, as JSON strings are UTF-8.
type content string

func (c content) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(c)), nil
}

func (c *content) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*c = content(data)
	return err
}

func journalFile() string { return filepath.Join(xdg.State(), "journal.json") }

func errNoJournal() error {
	return fmt.Errorf("this change needs a journal, but %s cannot be written; set XDG_STATE_HOME to a writable folder", xdg.State())
}

// lockTimeout keeps a suspended process from hanging every edit.
const lockTimeout = 20 * time.Second

var writes sync.Mutex

// lockWrites keeps out all other commits of this user. So there is at most one
// journal, and one found under the lock is a dead process's. Without a state
// folder only this process is kept out, and locked is false.
func lockWrites(ctx context.Context) (unlock func(), locked bool, err error) {
	writes.Lock()
	lock := flock.New(filepath.Join(xdg.State(), "write.lock"))
	unlock = func() {
		_ = lock.Close()
		writes.Unlock()
	}
	if locked, err = lock.TryLock(); errors.Is(err, fs.ErrNotExist) && os.MkdirAll(xdg.State(), 0o700) == nil {
		locked, err = lock.TryLock()
	}
	if locked || err != nil {
		return unlock, locked, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		unlock()
		return nil, false, fmt.Errorf("another cinch process holds %s", lock.Path())
	}
	return unlock, true, nil
}

// stagingFile lists the temporary files of a commit of several, which a kill
// would otherwise scatter over the workspace.
func stagingFile() string { return filepath.Join(xdg.State(), "staging") }

func (t *transaction) noteStaging(changes []Change, locked bool) error {
	if !locked {
		return errNoJournal()
	}
	var paths []string
	for _, change := range changes {
		if name, _ := Below(t.Root, change.Path.Real); change.After != nil {
			paths = append(paths, t.abs(aside(name)))
		}
	}
	return WritePrivate(stagingFile(), []byte(strings.Join(paths, "\x00")))
}

func removeStaged() {
	if listing, err := os.ReadFile(stagingFile()); err == nil {
		for path := range strings.SplitSeq(string(listing), "\x00") {
			_ = os.Remove(path)
		}
		_ = os.Remove(stagingFile())
	}
}

func (t *transaction) applyJournaled() error {
	t.Version = journalVersion
	data, err := json.Marshal(t)
	if err == nil {
		err = WritePrivate(journalFile(), data)
	}
	if err != nil {
		return fmt.Errorf("cannot write the journal %s: %w", journalFile(), Cause(err))
	}
	if err := t.applyAll(); err != nil {
		return errors.Join(err, t.undoAll())
	}
	return os.Remove(journalFile())
}

// Recover undoes a commit that a kill cut short, if there was one.
func Recover() error {
	_, noJournal := os.Lstat(journalFile())
	if _, noStaging := os.Lstat(stagingFile()); noJournal != nil && noStaging != nil {
		return nil
	}
	unlock, locked, err := lockWrites(context.Background())
	if err != nil {
		return err
	}
	defer unlock()
	if !locked {
		return errNoJournal()
	}
	return recoverJournal()
}

func recoverJournal() error {
	removeStaged()
	data, err := os.ReadFile(journalFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var t transaction
	if err == nil {
		err = json.Unmarshal(data, &t)
	}
	if err == nil && t.Version != journalVersion {
		err = fmt.Errorf("its format is version %d", t.Version)
	}
	if err == nil {
		t.root, err = os.OpenRoot(t.Root)
	}
	if err != nil {
		return keepJournal(err)
	}
	defer t.root.Close()
	defer t.removeLeftovers()
	return t.undoAll()
}

// undoAll undoes whichever steps were applied, and retires the journal.
func (t *transaction) undoAll() error {
	var failed error
	for _, s := range slices.Backward(t.Steps) {
		if err := t.undo(s); err != nil {
			failed = errors.Join(failed, &CommitError{t.abs(s.Name), Cause(err)})
		}
	}
	if failed != nil {
		return keepJournal(failed)
	}
	return os.Remove(journalFile())
}

// undo goes by what is on disk, since a kill leaves no record of how far the
// steps came. It leaves alone a file that someone has written since.
func (t *transaction) undo(s step) error {
	if s.Op == opMove || s.Op == opDelete {
		if _, err := t.root.Lstat(s.Name); err == nil {
			return nil
		}
		return t.root.Rename(s.To, s.Name)
	}
	data, err := t.root.ReadFile(s.Name)
	now := content(data)
	switch {
	case s.Op == opCreate && err == nil && now == s.After:
		return t.root.Remove(s.Name)
	case s.Op == opCreate, err == nil && now == s.Before:
		return nil
	case err != nil:
		return err
	case !isMixOf(now, s.Before, s.After):
		return errors.New("it has been changed since")
	}
	return t.overwrite(s.Name, s.Before)
}

// isMixOf reports whether data could be one content partly written over the other.
func isMixOf(data, a, b content) bool {
	for i, c := range []byte(data) {
		if (i >= len(a) || a[i] != c) && (i >= len(b) || b[i] != c) {
			return false
		}
	}
	return len(data) >= min(len(a), len(b))
}

// keepJournal sets aside a journal that could not be undone in full, so that
// its old content survives and later commits can go ahead.
func keepJournal(cause error) error {
	kept, err := os.CreateTemp(xdg.State(), "journal-kept-*.json")
	if err == nil {
		err = cmp.Or(kept.Close(), os.Rename(journalFile(), kept.Name()))
	}
	if err != nil {
		return fmt.Errorf("an unfinished edit could not be undone (%w); the old content is in %s", cause, journalFile())
	}
	return fmt.Errorf("an unfinished edit could not be undone (%w); the old content is in %s", cause, kept.Name())
}

func (t *transaction) abs(name string) string { return filepath.Join(t.Root, name) }

// WritePrivate atomically writes one of cinch's own files, for the user alone.
func WritePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".tmp-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
