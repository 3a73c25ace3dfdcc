package changes

import (
	"cmp"
	"path/filepath"
	"sync"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
)

// arrivals returns the files that a command has moved in from where no undo can put them back.
// Such a file is older than the request, and did not come from a file in view.
func (o *observer) arrivals(s *store.Store, c *openCall, changes []tree.Change) map[string]bool {
	inView := sync.OnceValue(func() map[store.Hash]bool {
		seen := map[store.Hash]bool{}
		for _, t := range o.trees {
			t.Content(s, func(hash store.Hash) bool { seen[hash] = true; return true })
		}
		for _, state := range o.states {
			seen[state.Hash] = true
		}
		return seen
	})
	since, replaced := cmp.Or(o.requestTimes[c.Request], c.Time), map[store.Hash]bool{}
	for _, change := range changes {
		replaced[change.Before.Hash] = true
	}
	arrived := map[string]bool{}
	for _, change := range changes {
		path, file := change.Path, change.After
		if file.Kind != tree.File || file.Size == 0 || !change.Captured() || replaced[file.Hash] || !tree.WrittenBefore(path, since) || tree.HasTwins(path) {
			continue
		}
		// A copy that keeps its times is new itself, or was written in place and left its folder as it was.
		isOld := tree.MadeBefore(path, since) && !tree.WrittenBefore(filepath.Dir(path), c.Time)
		arrived[path] = isOld && (change.Before.Kind != tree.File || !inView()[file.Hash])
	}
	return arrived
}

// leaveOnlyCopies spares the arrivals among an undo's items, also under the names that they got later.
func (p *Plan) leaveOnlyCopies(items []*item) {
	paths, contents, restored := map[string]bool{}, map[store.Hash]bool{}, map[store.Hash]bool{}
	for _, m := range p.moves {
		restored[m.After.Hash] = true
	}
	for _, it := range items {
		if it.hasArrived && it.isOpen() {
			paths[it.Path], contents[it.After.Hash] = true, true
		}
	}
	for path, m := range p.moves {
		if m.Before.Kind == tree.File && !restored[m.Before.Hash] && (paths[path] || contents[m.Before.Hash]) {
			p.leave(path, "it may be the only copy of a file that was moved here; undo again and name it to go ahead")
		}
	}
}
