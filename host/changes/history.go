package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cinch/host/changes/tree"
	"cinch/internal/workspace"
)

// ErrNothing means that there is nothing to undo, redo or apply.
var ErrNothing = errors.New("there are no such changes")

// A History is a session's changes as they were when it was opened.
type History struct {
	options Options
	ledger  ledger
	*past
}

// Open reads a session's history, which may be empty. The session may be running. If it was
// killed in a call, what changed while that ran is now put down to it. The options'
// workspace is where the user is: paths are taken from there, and named from there.
func Open(ctx context.Context, options Options) (*History, error) {
	l, err := ledgerOf(options.Session)
	if err != nil {
		return nil, err
	}
	if err := Follow(ctx, options.Session, options.Workspace.Dir); err != nil {
		return nil, err
	}
	h, err := open(ctx, options, l)
	if err == nil {
		h.disown(allLedgers)
	}
	return h, err
}

func open(ctx context.Context, options Options, l ledger) (*History, error) {
	p, err := l.read()
	if err == nil && len(p.open) > 0 {
		lock := l.lock()
		defer lock.Close()
		if isOver, _ := lock.TryLock(); isOver {
			p, err = endKilledCalls(ctx, l, options.MaxBytes)
		}
	}
	if err != nil {
		return nil, err
	}
	return &History{options, l, p}, nil
}

// A limit is real paths. An empty one holds everything.
type limit []string

func (l limit) holds(path string) bool {
	return len(l) == 0 || slices.ContainsFunc(l, func(dir string) bool { return workspace.Within(dir, path) })
}

// names reports whether a path is itself one of the limit's.
func (l limit) names(path string) bool { return slices.Contains(l, path) }

// limit resolves paths as the user gave them. Each stands for its place in both the
// worktree and the main checkout.
func (h *History) limit(names []string) (paths limit) {
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(h.options.Workspace.Dir, name)
		}
		name = filepath.Clean(name)
		paths = append(paths, name, filepath.Join(workspace.Real(filepath.Dir(name)), filepath.Base(name)), workspace.Real(name))
	}
	if w := h.worktree; w != nil {
		for _, path := range paths {
			paths = append(paths, moved(path, w.Main, w.Path), moved(path, w.Path, w.Main))
		}
	}
	return paths
}

// moved returns a path's place below another folder, or the path itself if it is not below from.
func moved(path string, from, to tree.Name) string {
	if rel, ok := workspace.Below(string(from), path); ok {
		return filepath.Join(string(to), rel)
	}
	return path
}

func (h *History) append(records ...record) error {
	return h.ledger.append(cmp.Or(h.workspace, h.options.Workspace.Dir), records...)
}

// Forget deletes a session's checkpoints, and the content that only they need. It refuses
// while the session runs or has a worktree, whose changes are told by them.
func Forget(ctx context.Context, session string) error {
	l, err := ledgerOf(session)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(l.path()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if l.isLive() {
		return fmt.Errorf("session %s is still running", session)
	}
	if p, err := l.read(); err == nil && p.hasWorktree() {
		return fmt.Errorf("session %s still has its worktree; run `cinch apply %[1]s` or `cinch discard %[1]s`", session)
	} else if err == nil {
		for root := range p.trees {
			_ = os.Remove(latestFile(string(root)))
		}
	}
	if err := os.Remove(l.path()); err != nil {
		return err
	}
	_ = os.Remove(l.lock().Path())
	return sweep(ctx)
}
