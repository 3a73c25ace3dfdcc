package tree

import (
	"context"
	"errors"
	"slices"
	"time"
)

var (
	// errNoRoom means that the user has no watches left.
	errNoRoom = errors.New("no watches are left")
	// errEnough means that no more watches are to be had, or should be taken.
	errEnough = errors.New("no more watches")
)

// watchesPerTurn keeps a snapshot from waiting for more than a few milliseconds.
const watchesPerTurn = 512

// watches is the kernel's part in following a tree.
//
// Files are watched themselves, since a folder's watch misses a write through a
// hard link that lies elsewhere. A watch fires once, and its node is then polled
// until it is watched again, so a busy file cannot flood the queue.
type watches struct {
	notifier *notifier
	// nodes may list several for a watch, if they are the same file.
	nodes map[int][]*node
	// refused means that no further watch may be taken.
	refused bool
}

// Watch hands the polled nodes over to the kernel, as far as that will have them.
// Snapshots are right without it, but cost a system call per node.
func (t *Tree) Watch(ctx context.Context) {
	if t.lock(ctx) != nil {
		return
	}
	waiting := slices.Concat(filter(t.polled, (*node).shapesTree), filter(t.polled, func(n *node) bool { return !n.shapesTree() }))
	t.unlock()
	for nodes := range slices.Chunk(waiting, watchesPerTurn) {
		if t.lock(ctx) != nil {
			return
		}
		more := t.watchSome(ctx, nodes)
		if t.unlock(); !more {
			return
		}
	}
}

// watchSome polls a node both before and after it takes its watch. If the two
// agree, the watch is on the file that the node describes.
func (t *Tree) watchSome(ctx context.Context, nodes []*node) (more bool) {
	w := &t.watches
	if w.notifier == nil && !w.refused {
		w.notifier, w.nodes = newNotifier(), map[int][]*node{}
		w.refused = w.notifier == nil
	}
	if w.refused {
		return false
	}
	t.round, t.began = t.round+1, time.Now()
	t.poll(ctx, filter(nodes, func(n *node) bool { return !n.settled }))
	t.round++
	var watched []*node
	var err error
	for _, n := range nodes {
		if n.removed || n.watch != 0 {
			continue
		}
		if n.watch, err = w.notifier.add(n.Path, n.device, n.folder != nil); err != nil {
			break
		}
		if n.watch != 0 {
			w.nodes[n.watch], watched = append(w.nodes[n.watch], n), append(watched, n)
		}
	}
	t.poll(ctx, watched)
	if errors.Is(err, errNoRoom) { // the user's other programs need some too
		w.refused = true
		t.releaseWatches(len(w.nodes) / 2)
	}
	return err == nil
}

func (t *Tree) releaseWatches(keep int) {
	for watch := range t.watches.nodes {
		if len(t.watches.nodes) > keep {
			t.unwatch(watch)
		}
	}
}

// unwatch ends a watch, and has its nodes polled again.
func (t *Tree) unwatch(watch int) {
	if nodes, ok := t.watches.nodes[watch]; ok {
		delete(t.watches.nodes, watch)
		t.watches.notifier.remove(watch)
		for _, n := range nodes {
			n.watch = 0
			t.markPolled(n)
		}
	}
}

func (t *Tree) takeEvents() {
	if t.watches.notifier == nil {
		return
	}
	complete := t.watches.notifier.drain(func(watch int) {
		for _, n := range t.watches.nodes[watch] {
			n.touched = true
		}
		t.unwatch(watch)
	})
	if !complete {
		t.releaseWatches(0)
	}
}

// Close gives back the tree's watches. Later snapshots poll.
func (t *Tree) Close() {
	_ = t.lock(context.Background())
	defer t.unlock()
	if t.watches.notifier != nil {
		t.releaseWatches(0)
		t.watches.notifier.close()
	}
	t.watches = watches{refused: true}
}
