package tree

import (
	"cmp"
	"path/filepath"
	"strings"

	"cinch/host/changes/store"
	"cinch/internal/workspace"
)

// A Tree is the state of all that lay below a root at one time. It never changes.
// In the zero Tree nothing is known.
type Tree struct {
	Root string
	top  entry
}

// At returns the tree that has a hash. It is read from the store as it is needed.
func At(root string, hash store.Hash) Tree {
	return Tree{root, entry{State: State{Kind: Folder, Hash: hash}}}
}

// Hash names the tree in the store.
func (t Tree) Hash() store.Hash { return t.top.Hash }

// Lookup returns the state of a path, if it was captured.
func (t Tree) Lookup(s *store.Store, path string) (State, bool) {
	e, ok := t.find(s, path)
	return e.state(), ok && e.Captured()
}

func (t Tree) find(s *store.Store, path string) (entry, bool) {
	rel, ok := workspace.Below(t.Root, path)
	if !ok || rel == "." {
		return entry{}, false
	}
	e := t.top
	for name := range strings.SplitSeq(rel, "/") {
		f, err := e.open(s)
		if err != nil || !e.Captured() {
			return entry{}, false
		}
		e = f.find(name)
	}
	return e, true
}

// Diff returns what has changed from one tree to a later one. What was not captured is
// a change if it is known to differ.
func (t Tree) Diff(s *store.Store, later Tree) (changes []Change, err error) {
	if t.Root != "" {
		err = diffBelow(s, t.Root, t.top, later.top, &changes)
	}
	return changes, err
}

func diffBelow(s *store.Store, dir string, a, b entry, changes *[]Change) error {
	if a.Kind != Folder && b.Kind != Folder || a.Kind == b.Kind && a.Hash == b.Hash || a.mayHide() || b.mayHide() {
		return nil
	}
	before, errBefore := a.open(s)
	after, errAfter := b.open(s)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return err
	}
	for old, now := before.entries, after.entries; len(old)+len(now) > 0; {
		var x, y entry
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].name < now[0].name:
			x, old = old[0], old[1:]
		case len(old) == 0 || now[0].name < old[0].name:
			y, now = now[0], now[1:]
		default:
			x, y, old, now = old[0], now[0], old[1:], now[1:]
		}
		if x == y {
			continue
		}
		path := filepath.Join(dir, cmp.Or(x.name, y.name))
		if differ(x, y) {
			*changes = append(*changes, Change{path, x.state(), y.state()})
		}
		if err := diffBelow(s, path, x, y, changes); err != nil {
			return err
		}
	}
	return nil
}

// mayHide reports whether an entry is a folder whose content is unknown. Folders have no stamp.
func (e entry) mayHide() bool { return !e.Captured() && e.stamp == 0 }

func differ(a, b entry) bool {
	if a.Captured() && b.Captured() {
		return a.state() != b.state()
	}
	return a.Kind == Absent || b.Kind == Absent || a.stamp != b.stamp
}

// Content visits the hash of all that the tree needs of the store. It does not enter
// a folder for which visit returns false.
func (t Tree) Content(s *store.Store, visit func(store.Hash) bool) { t.top.content(s, visit) }

func (e entry) content(s *store.Store, visit func(store.Hash) bool) {
	if e.HasContent() {
		visit(e.Hash)
	} else if e.Kind == Folder && visit(e.Hash) {
		if f, err := e.open(s); err == nil {
			for _, child := range f.entries {
				child.content(s, visit)
			}
		}
	}
}
