// Package tree keeps the list of a folder's files current, for far less than a
// walk costs.
//
// Every file and folder is either watched by the kernel or polled. A snapshot
// first takes the kernel's pending events, which are queued before the call that
// causes them returns, and then polls. So it reflects every write that ended
// before it began, and no timer or background reader is involved.
package tree

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/git"
	"cinch/internal/workspace"
)

// maxEntries is four times the largest public repositories.
const maxEntries = 2_000_000

// A Tree is the files below one folder. It is safe for concurrent use.
type Tree struct {
	ws             workspace.Workspace
	includeIgnored bool

	// turn is a lock for all that follows, and one that a context can stop waiting for.
	turn chan struct{}
	root *node
	// anchors are the root and the repositories below it. Their rules come in part
	// from outside the tree, so each snapshot reads them again.
	anchors map[*node]git.IndexVersion
	// polled holds the nodes that are not known to be as they were last seen.
	polled []*node
	// stale holds the folders that must be listed again.
	stale   []*node
	entries int
	// round counts the snapshots, and began is when the latest one did.
	round    uint32
	began    time.Time
	watches  watches
	snapshot *Snapshot
}

// A node is a folder, a file or a link.
type node struct {
	File
	parent *node
	// folder is nil for a file or a link.
	folder *folder
	// ignored is set for an ignore file that is followed only for its rules.
	ignored bool

	device uint64
	// addedIn and polledIn are rounds.
	addedIn, polledIn uint32
	// settled means that any further write would change the stamp.
	settled bool
	// touched means that the kernel has reported a change.
	touched bool
	watch   int
	// isPolled means that it is in the tree's list of that name, and isDue that it
	// has not been polled since it was last put there.
	isPolled, isDue bool
	removed         bool
}

type folder struct {
	entry    workspace.Entry
	rules    workspace.Rules
	children []*node
	// excluded holds the entries whose fate depends on what git tracks.
	excluded []workspace.Entry
	err      error
	isStale  bool
}

// New returns the tree below a real folder. It reads nothing yet.
func New(ws workspace.Workspace, dir string, includeIgnored bool) *Tree {
	t := &Tree{ws: ws, includeIgnored: includeIgnored, turn: make(chan struct{}, 1), anchors: map[*node]git.IndexVersion{}}
	t.root = t.add(nil, workspace.Entry{Path: dir, Type: fs.ModeDir})
	t.anchors[t.root] = git.IndexVersion{}
	return t
}

func (t *Tree) lock(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *Tree) unlock() { <-t.turn }

// Detail is how much a snapshot must know.
type Detail bool

// Names costs less where files are polled, but leaves their sizes and versions unset.
const (
	Names    Detail = false
	Versions Detail = true
)

// Snapshot returns the tree as it is now. If ctx ends first, it returns what it
// has found, and the next call goes on from there.
func (t *Tree) Snapshot(ctx context.Context, detail Detail) *Snapshot {
	if t.lock(ctx) != nil {
		return &Snapshot{}
	}
	defer t.unlock()
	t.round, t.began = t.round+1, time.Now()
	t.takeEvents()
	t.markPolled(t.root) // a folder above it may have moved
	t.prunePolled()
	t.checkAnchors()
	t.poll(ctx, filter(t.polled, (*node).shapesTree))
	for len(t.stale) > 0 && ctx.Err() == nil {
		t.relist(ctx)
	}
	if detail == Versions {
		t.poll(ctx, t.polled)
	}
	if t.snapshot == nil || detail == Versions && !t.snapshot.Versioned {
		t.snapshot = t.flatten(detail == Versions)
	}
	if ctx.Err() != nil { // some versions may be out of date
		return t.flatten(false)
	}
	return t.snapshot
}

// Latest returns a snapshot with versions that may be out of date. It saves
// polling a tree again that has only just been polled.
func (t *Tree) Latest(ctx context.Context) *Snapshot {
	if t.lock(ctx) != nil {
		return &Snapshot{}
	}
	latest := t.snapshot
	if t.unlock(); latest != nil && latest.Versioned {
		return latest
	}
	return t.Snapshot(ctx, Versions)
}

func filter(nodes []*node, keep func(*node) bool) (kept []*node) {
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}

func (t *Tree) checkAnchors() {
	t.root.folder.entry = t.ws.Folder(t.root.Path)
	indexChanged := false
	for n, last := range t.anchors {
		if n.folder.isStale && n.folder.children == nil {
			continue
		}
		rules := n.folder.entry.Rules()
		if !rules.Equal(n.folder.rules) {
			t.markStale(n)
		}
		t.anchors[n] = rules.IndexVersion()
		indexChanged = indexChanged || !t.anchors[n].Equal(last)
	}
	if indexChanged {
		t.checkTracked(t.root)
	}
}

func (t *Tree) checkTracked(n *node) {
	tracks := n.folder.rules.Tracker()
	if slices.ContainsFunc(n.folder.excluded, func(entry workspace.Entry) bool { return entry.Ignored == tracks(entry.Path) }) {
		t.markStale(n)
	}
	for _, child := range n.folder.children {
		if child.folder != nil {
			t.checkTracked(child)
		}
	}
}

func (t *Tree) markStale(n *node) {
	if n != nil && !n.folder.isStale {
		n.folder.isStale, t.stale = true, append(t.stale, n)
	}
}

// relist lists the stale folders, which may make others stale.
func (t *Tree) relist(ctx context.Context) {
	type result struct {
		workspace.Listing
		err error
	}
	level := filter(t.stale, func(n *node) bool { return !n.removed })
	t.stale = nil
	full := t.entries > maxEntries
	results := iter.Map(level, func(n **node) (r result) {
		if full && (*n).folder.children == nil {
			r.err = fmt.Errorf("the tree has over %d entries", maxEntries)
		} else if ctx.Err() == nil {
			r.Listing, r.err = (*n).folder.entry.List()
		}
		return r
	})
	if ctx.Err() != nil {
		t.stale = level
		return
	}
	for _, n := range level {
		n.folder.isStale = false
	}
	var shapers []*node
	for i, n := range level {
		if !n.removed {
			t.adopt(n, results[i].Listing, results[i].err)
			shapers = append(shapers, filter(n.folder.children, (*node).shapesTree)...)
		}
	}
	t.poll(ctx, shapers)
}

// adopt makes a folder's children those of a listing. All of them are polled once
// more, as a name that is still there may now belong to another file.
func (t *Tree) adopt(n *node, listing workspace.Listing, err error) {
	f := n.folder
	newRules, old := !listing.Rules.Equal(f.rules), f.children
	f.rules, f.err, f.excluded, f.children = listing.Rules, err, nil, make([]*node, 0, len(listing.Entries))
	for _, entry := range listing.Entries {
		if entry.Excluded {
			f.excluded = append(f.excluded, entry)
		}
		ignored := entry.Ignored && !t.includeIgnored
		if ignored && (entry.Type.IsDir() || entry.Name() != workspace.IgnoreFileName) {
			continue
		}
		for len(old) > 0 && old[0].Path < entry.Path {
			t.remove(old[0])
			old = old[1:]
		}
		var child *node
		if len(old) > 0 && old[0].Path == entry.Path && old[0].Type == entry.Type {
			child, old = old[0], old[1:]
			t.markPolled(child)
		} else {
			child = t.add(n, entry)
		}
		if child.ignored = ignored; child.folder != nil && (newRules || child.folder.entry.Ignored != entry.Ignored) {
			child.folder.entry = entry
			t.markStale(child)
		}
		f.children = append(f.children, child)
	}
	for _, child := range old {
		t.remove(child)
	}
	if _, isAnchor := t.anchors[n]; listing.HasGit && !isAnchor {
		t.anchors[n] = git.IndexVersion{}
	}
	if err != nil { // try again next time
		n.settled = false
		t.markPolled(n)
	}
	t.snapshot = nil
}

func (t *Tree) add(parent *node, entry workspace.Entry) *node {
	n := &node{File: File{Path: entry.Path, Type: entry.Type}, parent: parent, addedIn: t.round}
	if t.entries++; entry.Type.IsDir() {
		n.folder = &folder{entry: entry}
		t.markStale(n)
	}
	t.markPolled(n)
	return n
}

func (t *Tree) remove(n *node) {
	n.removed = true
	t.entries--
	t.unwatch(n.watch)
	if n.folder != nil {
		delete(t.anchors, n)
		for _, child := range n.folder.children {
			t.remove(child)
		}
	}
}
