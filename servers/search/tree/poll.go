package tree

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/sourcegraph/conc/iter"

	"cinch/internal/workspace"
)

// A status is what the file system says of a file.
type status struct {
	isRegular     bool
	device, inode uint64
	size          int64
	// modified and changed are in nanoseconds. No program can set the second.
	modified, changed int64
}

// stamp leaves out the device, whose number may differ after a restart.
func (s status) stamp(path string) uint64 {
	data := append(make([]byte, 0, 256), path...)
	for _, field := range []uint64{s.inode, uint64(s.size), uint64(s.modified), uint64(s.changed)} {
		data = binary.LittleEndian.AppendUint64(data, field)
	}
	return xxhash.Sum64(data)
}

// Tick is longer than a step of the clock that most file systems go by.
const Tick = 50 * time.Millisecond

// settledBy reports whether the file system's clock had moved on from the last
// change by a given time. Until then, a second write can leave the stamp as it is.
func (s status) settledBy(when time.Time) bool {
	tick := Tick
	if s.changed%int64(10*time.Millisecond) == 0 { // as on FAT, exFAT and HFS+
		tick = 3 * time.Second
	}
	age := when.Sub(time.Unix(0, s.changed))
	return age > tick || age < -time.Hour // no write will be given a time so far ahead
}

// shapesTree reports whether a change to the node can change which files there are.
func (n *node) shapesTree() bool {
	return n.folder != nil || filepath.Base(n.Path) == workspace.IgnoreFileName
}

func (t *Tree) markPolled(n *node) {
	if n.isDue = true; !n.isPolled {
		n.isPolled, t.polled = true, append(t.polled, n)
	}
}

func (t *Tree) prunePolled() {
	t.polled = slices.DeleteFunc(t.polled, func(n *node) bool {
		n.isPolled = !n.removed && (n.watch == 0 || !n.settled || n.isDue)
		return !n.isPolled
	})
}

// pollsPerTask is enough to be worth another thread.
const pollsPerTask = 256

// poll looks at those of the nodes that this round has not looked at yet.
func (t *Tree) poll(ctx context.Context, nodes []*node) {
	nodes = filter(nodes, func(n *node) bool { return !n.removed && n.polledIn != t.round })
	changed := iter.Map(slices.Collect(slices.Chunk(nodes, pollsPerTask)), func(task *[]*node) []*node {
		if ctx.Err() != nil {
			return nil
		}
		return filter(*task, t.restat)
	})
	for _, n := range slices.Concat(changed...) {
		t.snapshot = nil
		t.unwatch(n.watch) // the path may lead to another file now
		if n.folder != nil {
			t.markStale(n)
		} else if n.shapesTree() && n.addedIn != t.round {
			t.markStale(n.parent)
		}
	}
}

// restat updates a node, and reports whether it may have changed. It is judged
// against the start of the round, so a folder or ignore file that is written while
// the round reads it is still unsettled in the next.
func (t *Tree) restat(n *node) (changed bool) {
	now, err := lstat(n.Path)
	stamp, wasSettled, touched := now.stamp(n.Path), n.settled, n.touched
	n.settled, n.device = err == nil && now.settledBy(t.began), now.device
	n.touched, n.isDue, n.polledIn = false, false, t.round
	if stamp == n.stamp && wasSettled && !touched {
		return false
	}
	// If the stamp cannot vouch for the content, nothing known under it may be used.
	if n.Version = stamp; !n.settled || stamp == n.stamp && touched && wasSettled {
		n.Version = rand.Uint64()
	}
	n.stamp, n.Size, n.Unsettled = stamp, now.size, !n.settled
	return true
}
