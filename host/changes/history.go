package changes

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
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

// An Action is something to do with a session's changes.
type Action int

// The actions.
const (
	Undo Action = iota
	Redo
	Diff
	Apply
)

// Can reports whether a session has changes for an action. It reads only the ledger.
func Can(session string, action Action) bool {
	l, err := ledgerOf(session)
	if err != nil {
		return false
	}
	p, err := l.read()
	return err == nil && p.can(action)
}

func (p *past) can(action Action) bool {
	hasWorktree := p.hasWorktree() && workspace.IsFolder(string(p.worktree.Path))
	switch action {
	case Undo:
		return len(p.open) > 0 || slices.ContainsFunc(p.items, func(it *item) bool { return p.isOpen(it) && it.matters() })
	case Redo:
		return len(p.undos) > 0
	case Diff:
		return hasWorktree || len(p.open) > 0 || len(p.net()) > 0
	default:
		return hasWorktree
	}
}

// Latest returns the last session with changes for an action, among those that ran in a
// workspace or in a worktree made from it. With paths, an undo must have something to do there.
func Latest(ws workspace.Workspace, action Action, paths ...string) (session string, ok bool) {
	for _, l := range allLedgers() {
		if !l.mayBelongTo(ws.Dir) {
			continue
		}
		p, err := l.read()
		if err != nil || p.workspace != ws.Dir && (p.worktree == nil || string(p.worktree.Dir) != ws.Dir) {
			continue
		}
		if h := (&History{options: Options{Workspace: ws}, past: p}); action == Undo && len(paths) > 0 {
			ok = len(p.open) > 0 || len(p.choose(Scope{}, h.limit(paths))) > 0
		} else {
			ok = p.can(action)
		}
		if ok {
			return string(l), true
		}
	}
	return "", false
}

// mayBelongTo spares reading most ledgers past their first line.
func (l ledger) mayBelongTo(dir string) bool {
	file, err := os.Open(l.path())
	if err != nil {
		return false
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadBytes('\n')
	var first record
	return json.Unmarshal(line, &first) != nil || string(first.Workspace) == dir || workspace.Within(worktreePath(l), dir)
}

// A History is a session's changes as they were when it was opened.
type History struct {
	options Options
	ledger  ledger
	*past
}

// Open reads a session's history, which may be empty. The session may be running. If it was
// killed in a call, what has changed since that began is now put down to it. The options'
// workspace is where the user is: paths are taken from there, and named from there.
func Open(ctx context.Context, options Options) (*History, error) {
	l, err := ledgerOf(options.Session)
	if err != nil {
		return nil, err
	}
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

// A Request is one of the user's, with the changes that are still to undo.
type Request struct {
	Seq int
	// Calls has the labels of those that changed something.
	Calls []string
	Files int
}

// Requests returns those with changes, the latest last.
func (h *History) Requests() (requests []Request) {
	paths, steps := map[int]map[string]bool{}, map[*step]bool{}
	for _, it := range h.items {
		if !h.isOpen(it) || !it.matters() || it.step.isApply {
			continue
		}
		seq := it.step.request
		if paths[seq] == nil {
			paths[seq], requests = map[string]bool{}, append(requests, Request{Seq: seq})
		}
		r := &requests[slices.IndexFunc(requests, func(r Request) bool { return r.Seq == seq })]
		if !steps[it.step] {
			steps[it.step], r.Calls = true, append(r.Calls, it.step.label)
		}
		if it.Before.Kind != tree.Folder && it.After.Kind != tree.Folder {
			paths[seq][it.Path] = true
		}
		r.Files = len(paths[seq])
	}
	return requests
}

// A limit is real paths. An empty one holds everything.
type limit []string

func (l limit) holds(path string) bool {
	return len(l) == 0 || slices.ContainsFunc(l, func(dir string) bool { return workspace.Within(dir, path) })
}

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
	if p, err := l.read(); err == nil && p.can(Apply) {
		return fmt.Errorf("session %s still has its worktree; run `cinch apply %[1]s`, or drop the work with `git worktree remove --force %s`", session, p.worktree.Path)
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
