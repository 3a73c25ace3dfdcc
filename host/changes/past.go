package changes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/workspace"
)

// A past is what a ledger's records add up to.
type past struct {
	// size is that of the ledger.
	size      int
	time      time.Time
	workspace string
	// roots are all the folders in which the session has worked.
	roots    map[string]bool
	worktree *checkout
	// removed is set once the worktree is gone.
	removed   bool
	lastApply *step

	steps []*step
	items []*item
	// undos are those that can be redone, the latest last.
	undos []*undone
	// restores are all the undos and redos.
	restores []restore
	// open are the begin records without an end.
	open     []record
	byCall   map[int]*step
	lastCall int

	// trees and states are the recorder's last view of the disk. A state overrides the trees.
	trees  map[tree.Name]store.Hash
	states map[tree.Name]tree.State
	// restored is what an undo or a redo has just written, which no call has seen yet.
	restored map[string]tree.State
}

// A step is a call, or an apply of the worktree.
type step struct {
	// index is its place among the steps, and turn is the same for those of one request.
	index, turn, request int
	span
	label, upstream         string
	killed, isApply, tidies bool
	pins                    tree.ByName[tree.Pin]
}

// An item is one change that a step made, or that followed it.
type item struct {
	tree.Change
	id     int
	step   *step
	origin origin
	// source is the state in the worktree that an apply has brought over.
	source *tree.State
	status status
	// isGone means that it was made in a worktree that has been removed.
	isGone     bool
	hasArrived bool
}

type status int

const (
	pending status = iota
	takenBack
	// passed was left alone by an undo, and spent even by one that named it.
	passed
	spent
)

// An undone is an undo, as far as it has not been redone.
type undone struct {
	note    int
	time    time.Time
	changes []tree.Change
	// was has the earlier status of each item that it settled.
	was map[int]status
}

// A restore is what an undo or a redo wrote.
type restore struct {
	span
	changes []tree.Change
	isUndo  bool
}

// replay passes over lines that a kill or a full disk has torn.
func replay(data []byte) (*past, error) {
	p := &past{size: len(data), roots: map[string]bool{}, byCall: map[int]*step{}, states: map[tree.Name]tree.State{}, restored: map[string]tree.State{}}
	for line := range bytes.Lines(data) {
		var r record
		err := json.Unmarshal(line, &r)
		if r.Version > ledgerVersion {
			return nil, fmt.Errorf("its format is version %d, which needs a newer cinch", r.Version)
		}
		if err == nil {
			p.add(r)
		}
	}
	return p, nil
}

func (p *past) add(r record) {
	switch p.time = r.Time; r.Type {
	case typeSession:
		if p.roots[string(r.Workspace)] = true; p.workspace == "" {
			p.workspace = string(r.Workspace)
		}
	case typeBegin:
		p.byCall[r.Call], p.lastCall = p.addStep(r), max(p.lastCall, r.Call)
		p.open = append(p.open, r)
	case typeSeen:
		if r.Trees != nil {
			p.trees = r.Trees
			clear(p.states)
		}
		for root := range r.Trees {
			p.roots[string(root)] = true
		}
		maps.Copy(p.states, r.States)
	case typeChanges:
		if s := p.byCall[r.Call]; s != nil {
			p.addItems(s, r.Origin, r.Changes)
		}
	case typeEnd:
		p.open = slices.DeleteFunc(p.open, func(begin record) bool { return begin.Call == r.Call })
		if s := p.byCall[r.Call]; s != nil {
			s.killed, s.ended = r.Killed, r.Time
		}
	case typeUndo:
		p.undos = append(p.undos, &undone{r.Note, r.Time, p.written(r), map[int]status{}})
	case typeUndone:
		p.settle(r)
	case typeRedo:
		p.redo(r)
	case typeWorktree:
		p.loseWorktree(pending)
		for _, it := range p.items {
			it.source = nil // a new worktree starts from the checkout as it is
		}
		p.worktree, p.removed = cmp.Or(r.Worktree, &checkout{}), false
	case typeApply:
		p.lastApply = p.addStep(r)
		p.addItems(p.lastApply, exact, r.Changes)
	case typeApplied:
		p.applied(r)
	case typeRemoved:
		if p.hasWorktree() {
			p.loseWorktree(takenBack)
			p.addItems(p.addStep(r), final, r.Changes)
			for _, it := range p.items[len(p.items)-len(r.Changes):] {
				it.isGone = true
			}
		}
	}
}

func (p *past) addStep(r record) *step {
	s := &step{index: len(p.steps), request: r.Request, span: span{r.Time, r.Time}, label: r.Label, upstream: r.Upstream, isApply: r.Type == typeApply, tidies: r.Tidies, pins: r.Pins}
	if s.index > 0 {
		last := p.steps[s.index-1]
		if s.turn = last.turn; s.isApply || last.isApply || s.request != last.request {
			s.turn++
		}
	}
	p.steps = append(p.steps, s)
	return s
}

func (p *past) addItems(s *step, origin origin, changes []change) {
	for _, c := range changes {
		it := &item{Change: c.plain(), id: len(p.items), step: s, origin: origin, hasArrived: c.Arrived}
		if state, ok := p.restored[it.Path]; ok && origin == between {
			if it.Before = state; it.Before == it.After {
				it.status = takenBack
			}
		}
		delete(p.restored, it.Path)
		p.items = append(p.items, it)
	}
}

// applied completes the last apply. A path that needed no write gets an item too, so that
// undoing the apply makes its change count as unapplied again.
func (p *past) applied(r record) {
	s, sources := p.lastApply, r.States
	if s == nil {
		return
	}
	s.ended = r.Time
	written := map[tree.Name]*item{}
	for _, it := range p.items {
		if it.step == s {
			written[tree.Name(it.Path)] = it
		}
	}
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		if written[path] == nil {
			p.addItems(s, exact, []change{{Path: path}})
			written[path] = p.items[len(p.items)-1]
		}
		written[path].source = new(sources[path])
	}
}

func (p *past) written(r record) (list []tree.Change) {
	for _, c := range r.Changes {
		list, p.restored[string(c.Path)] = append(list, c.plain()), c.After
	}
	p.restores = append(p.restores, restore{span{r.Time, r.Time}, slices.Clone(list), r.Type == typeUndo})
	return list
}

func (p *past) settle(r record) {
	if len(p.undos) == 0 {
		return
	}
	p.restores[len(p.restores)-1].ended = r.Time
	was := p.undos[len(p.undos)-1].was
	for _, it := range p.numbered(r.Undone) {
		was[it.id], it.status = it.status, takenBack
	}
	for _, it := range p.numbered(r.Passed) {
		next := passed
		if it.status != pending || it.origin == between {
			next = spent
		}
		was[it.id], it.status = it.status, next
	}
}

func (p *past) redo(r record) {
	if len(p.undos) == 0 {
		return
	}
	u := p.undos[len(p.undos)-1]
	p.written(r)
	for _, it := range p.numbered(r.Redone) {
		it.status = u.was[it.id]
		delete(u.was, it.id)
	}
	rest := map[string]bool{}
	for _, path := range r.Rest {
		rest[string(path)] = true
	}
	if u.changes = slices.DeleteFunc(u.changes, func(c tree.Change) bool { return !rest[c.Path] }); len(u.changes) == 0 {
		p.undos = p.undos[:len(p.undos)-1]
	}
}

func (p *past) numbered(ids []int) (items []*item) {
	for _, id := range ids {
		if id >= 0 && id < len(p.items) {
			items = append(items, p.items[id])
		}
	}
	return items
}

func (p *past) hasWorktree() bool { return p.worktree != nil && !p.removed }

// loseWorktree puts all that was done in the worktree beyond undo and redo. The changes that
// are in force there get a status: takenBack if a record of its final state takes their place.
func (p *past) loseWorktree(now status) {
	if !p.hasWorktree() {
		return
	}
	p.removed = true
	isInside := func(c tree.Change) bool { return workspace.Within(string(p.worktree.Path), c.Path) }
	for _, it := range p.items {
		if !it.isGone && isInside(it.Change) {
			if it.isGone = true; it.status != takenBack {
				it.status = now
			}
		}
	}
	p.undos = slices.DeleteFunc(p.undos, func(u *undone) bool {
		had := len(u.changes)
		u.changes = slices.DeleteFunc(u.changes, isInside)
		return had > 0 && len(u.changes) == 0
	})
	for i, r := range p.restores {
		p.restores[i].changes = slices.DeleteFunc(r.changes, isInside)
	}
}

// isOpen reports whether an undo that names nothing would consider the item.
func (it *item) isOpen() bool { return it.status == pending && it.origin != between && !it.isGone }

// isStray reports whether the item changed a file between calls, which only its name would restore.
func (it *item) isStray() bool {
	return it.origin == between && it.status == pending && !it.isGone && isWork(withoutFolders(it.Change))
}

// matters leaves out what a build or a commit does: an undo mentions that, but does not stop at it.
func (it *item) matters() bool {
	return it.After.Kind != tree.Ignored && it.After.Kind != tree.GitData && !it.isMark()
}

// isMark reports whether an apply found nothing to write for the item.
func (it *item) isMark() bool { return it.step.isApply && it.Before == it.After }

// edited pins the files that the session has edited, so that later commands cannot lose them.
func (p *past) edited() tree.Pins {
	pins := tree.Pins{}
	for _, it := range p.items {
		if it.origin == exact && !it.step.isApply && !it.isGone {
			pins.Add(it.Path, tree.PinEntry)
		}
	}
	return pins
}
