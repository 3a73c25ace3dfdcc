//go:build unix

package workspace

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cinch/internal/xdg"
)

func tree(ws Workspace) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(ws.Dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		files[ws.Name(path)] = string(data)
		return nil
	})
	return files
}

func change(ws Workspace, name, after string) Change {
	c := Change{Path: ws.Locate(ws.Dir, name)}
	if c.Before, _ = c.Path.Load(1 << 20); after != "" {
		c.After = &after
	}
	return c
}

// everyKind returns changes that take one step of each kind.
func everyKind(t *testing.T, ws Workspace) []Change {
	for _, name := range []string{"plain", "linked", "moved", "deleted"} {
		write(t, filepath.Join(ws.Dir, name), "old "+name)
	}
	if err := os.Link(filepath.Join(ws.Dir, "linked"), filepath.Join(ws.Dir, "twin")); err != nil {
		t.Fatal(err)
	}
	moved, deleted := change(ws, "moved", "new"), change(ws, "deleted", "")
	moved.MoveTo, deleted.Delete = new(ws.Locate(ws.Dir, "to/here")), true
	return []Change{change(ws, "plain", "new"), change(ws, "linked", "a longer new content"), moved, deleted, change(ws, "x/y/created", "new")}
}

// killAfter leaves the disk as a kill would after some of the steps.
func killAfter(t *testing.T, ws Workspace, changes []Change, steps int) (total int) {
	root, _ := os.OpenRoot(ws.Dir)
	defer root.Close()
	tx := &transaction{root: root, Root: ws.Dir, Version: journalVersion}
	for _, c := range changes {
		if err := tx.stage(c); err != nil {
			t.Fatal(err)
		}
	}
	journal, _ := json.Marshal(tx)
	total, tx.Steps = len(tx.Steps), tx.Steps[:steps]
	if err := errors.Join(WritePrivate(journalFile(), journal), tx.applyAll()); err != nil {
		t.Fatal(err)
	}
	return total
}

func TestKillAtEveryStep(t *testing.T) {
	for steps, total := 0, 1; steps <= total; steps++ {
		ws := isolate(t)
		changes := everyKind(t, ws)
		want := tree(ws)
		if total = killAfter(t, ws, changes, steps); steps == 0 {
			write(t, filepath.Join(ws.Dir, "linked"), "a lolinked") // a write in place, torn
		}
		if err := Recover(); err != nil || !maps.Equal(tree(ws), want) {
			t.Errorf("after %d steps: %v, %q", steps, err, tree(ws))
		}
	}
}

func TestRecoveryKeepsLaterWork(t *testing.T) {
	ws := isolate(t)
	killAfter(t, ws, everyKind(t, ws), 2)
	write(t, filepath.Join(ws.Dir, "plain"), "the user's own")
	err := Recover()
	kept, _ := filepath.Glob(filepath.Join(xdg.State(), "journal-kept-*"))
	if files := tree(ws); err == nil || len(kept) != 1 || !strings.Contains(err.Error(), kept[0]) || files["plain"] != "the user's own" || files["twin"] != "old linked" {
		t.Errorf("%v, %q, %q", err, kept, files)
	}
	if err := Commit(t.Context(), change(ws, "plain", "next")); err != nil {
		t.Errorf("the next commit: %v", err)
	}
}

func TestStaleCommitChangesNothing(t *testing.T) {
	for _, name := range []string{"plain", "deleted", "to/here", "x/y/created"} {
		ws := isolate(t)
		changes := everyKind(t, ws)
		write(t, filepath.Join(ws.Dir, name), "new plain") // as long as the old content
		want := tree(ws)
		if err := Commit(t.Context(), changes...); !errors.Is(err, ErrChanged) || !maps.Equal(tree(ws), want) {
			t.Errorf("%s: %v, %q", name, err, tree(ws))
		}
	}
}

func TestCommitKeepsIdentity(t *testing.T) {
	ws := isolate(t)
	path := filepath.Join(ws.Dir, "a")
	write(t, path, "old")
	_ = os.Chown(path, 1234, 5678) // as root
	hasAttribute := unix.Setxattr(path, "user.note", []byte("kept"), 0) == nil
	if err := os.Chmod(path, 0o750|fs.ModeSetgid); err != nil {
		t.Fatal(err)
	}
	before, _ := os.Stat(path)
	if err := Commit(t.Context(), change(ws, "a", "new")); err != nil {
		t.Fatal(err)
	}
	after, _ := os.Stat(path)
	was, is := before.Sys().(*syscall.Stat_t), after.Sys().(*syscall.Stat_t)
	_, err := unix.Getxattr(path, "user.note", nil)
	if os.SameFile(before, after) || after.Mode() != before.Mode() || was.Uid != is.Uid || was.Gid != is.Gid || hasAttribute && err != nil {
		t.Errorf("before: %+v\nafter: %+v\n%v", was, is, err)
	}
}
