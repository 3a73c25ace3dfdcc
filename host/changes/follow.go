package changes

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
	"cinch/internal/workspace"
)

// Follow moves a session's checkpoints along with its workspace, if that is gone and dir is,
// or lies in, the same folder under a new name.
func Follow(ctx context.Context, session, dir string) error {
	l, err := ledgerOf(session)
	if err != nil {
		return err
	}
	if old := string(l.first().Workspace); old == "" || workspace.IsFolder(old) {
		return nil
	}
	lock := l.lock()
	defer lock.Close()
	if isOver, _ := lock.TryLock(); !isOver {
		return nil
	}
	p, err := l.read()
	if err != nil {
		return err
	}
	if p.hasWorktree() {
		repo, ok := git.Find(dir)
		if !ok || workspace.IsFolder(string(p.worktree.Main)) || workspace.Within(string(p.worktree.Path), dir) || !isMarked(filepath.Join(repo.Common, "worktrees", session)) {
			return nil
		}
		if _, err := repo.Run(ctx, "worktree", "repair", string(p.worktree.Path)); err != nil {
			return err
		}
		return l.rewrite(p.worktree.Main, tree.Name(repo.Root))
	}
	s, err := store.Open(ctx, 0)
	if err != nil {
		return err
	}
	defer s.Close()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if p.resembles(s, dir) {
			return l.rewrite(tree.Name(p.workspace), tree.Name(dir))
		}
	}
	return nil
}

// resembles reports whether a folder has a file that the session saw in its workspace.
func (p *past) resembles(s *store.Store, dir string) bool {
	holds := func(path string, seen ...tree.State) bool {
		now, _ := tree.Look(path)
		return now.Size > 0 && slices.Contains(seen, now)
	}
	last := tree.At(dir, p.trees[tree.Name(p.workspace)])
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(p.items, func(it *item) bool {
		path := moved(it.Path, tree.Name(p.workspace), tree.Name(dir))
		return path != it.Path && holds(path, it.Before, it.After)
	}) || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		path := filepath.Join(dir, entry.Name())
		seen, _ := last.Lookup(s, path)
		return seen.HasContent() && holds(path, seen)
	})
}

// rewrite puts every path below one folder below another. The caller holds the lock.
func (l ledger) rewrite(from, to tree.Name) error {
	data, err := os.ReadFile(l.path())
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	for line := range bytes.Lines(data) {
		var r record
		if json.Unmarshal(line, &r) == nil {
			r.rename(func(path tree.Name) tree.Name { return tree.Name(moved(string(path), from, to)) })
			err = r.encode(&lines)
		}
		if err != nil {
			return err
		}
	}
	return workspace.WritePrivate(l.path(), lines.Bytes())
}

func (r *record) rename(to func(tree.Name) tree.Name) {
	if r.Workspace != "" {
		r.Workspace = to(r.Workspace)
	}
	if r.Worktree != nil {
		r.Worktree.Main = to(r.Worktree.Main)
	}
	for _, names := range [][]tree.Name{r.Watched, r.Rest} {
		for i, name := range names {
			names[i] = to(name)
		}
	}
	for i, c := range r.Changes {
		r.Changes[i].Path = to(c.Path)
	}
	r.Pins, r.Trees, r.States = renamed(r.Pins, to), renamed(r.Trees, to), renamed(r.States, to)
}

func renamed[V any](values tree.ByName[V], to func(tree.Name) tree.Name) tree.ByName[V] {
	now := tree.ByName[V]{}
	for name, value := range values {
		now[to(name)] = value
	}
	return now
}

// fileUnder gives the ledger a new first line, when its session goes on in another workspace.
// The caller holds the lock.
func (l ledger) fileUnder(dir string) error {
	first := l.first()
	if first.Workspace == "" || string(first.Workspace) == dir {
		return nil
	}
	var lines bytes.Buffer
	first.Workspace = tree.Name(dir)
	data, err := os.ReadFile(l.path())
	if err == nil {
		err = first.encode(&lines)
	}
	if err != nil {
		return err
	}
	return workspace.WritePrivate(l.path(), append(lines.Bytes(), data...))
}

// checkRoots fails if a path lies in a workspace that is gone, which nothing may make anew.
func (p *past) checkRoots(paths []string) error {
	for root := range p.roots {
		if !workspace.IsFolder(root) && slices.ContainsFunc(paths, func(path string) bool { return workspace.Within(root, path) }) {
			return fmt.Errorf("the session's workspace %s is gone; run this where it is now, or make the folder again", root)
		}
	}
	return nil
}
