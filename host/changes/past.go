package changes

import (
	"bytes"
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
	worktree  *checkout
	// removed is set once the worktree is gone.
	removed   bool
	lastApply *step

	steps []*step
	items []*item
	// undos are those that can be redone, the latest last.
	undos []*undone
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
	label                string
	time                 time.Time
	killed, isApply      bool
	// tookUncovered means that it removed something which was not captured, perhaps by moving it.
	tookUncovered bool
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

// replay passes over lines that a kill or a full disk has torn.
func replay(data []byte) (*past, error) {
	p := &past{size: len(data), byCall: map[int]*step{}, states: map[tree.Name]tree.State{}, restored: map[string]tree.State{}}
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
		if p.workspace == "" {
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
		maps.Copy(p.states, r.States)
	case typeChanges:
		if s := p.byCall[r.Call]; s != nil {
			p.addItems(s, r.Origin, r.Changes)
		}
	case typeEnd:
		p.open = slices.DeleteFunc(p.open, func(begin record) bool { return begin.Call == r.Call })
		if s := p.byCall[r.Call]; s != nil {
			s.killed = r.Killed
		}
	case typeUndo:
		p.undos = append(p.undos, &undone{r.Note, r.Time, p.written(r.Changes), map[int]status{}})
	case typeUndone:
		p.settle(r)
	case typeRedo:
		p.redo(r)
	case typeWorktree:
		p.worktree, p.removed = r.Worktree, false
	case typeApply:
		p.lastApply = p.addStep(r)
		p.addItems(p.lastApply, exact, r.Changes)
	case typeApplied:
		p.applied(r.States)
	case typeRemoved:
		p.removed = true
	}
}

func (p *past) addStep(r record) *step {
	s := &step{index: len(p.steps), request: r.Request, label: r.Label, time: r.Time, isApply: r.Type == typeApply, tookUncovered: r.MovesIn}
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
		it := &item{Change: c.plain(), id: len(p.items), step: s, origin: origin}
		if state, ok := p.restored[it.Path]; ok && origin == between {
			if it.Before = state; it.Before == it.After {
				it.status = takenBack
			}
		}
		s.tookUncovered = s.tookUncovered || !c.Before.Captured() && c.After.Kind == tree.Absent
		delete(p.restored, it.Path)
		p.items = append(p.items, it)
	}
}

// applied completes the last apply. A path that needed no write gets an item too, so that
// undoing the apply makes its change count as unapplied again.
func (p *past) applied(sources map[tree.Name]tree.State) {
	s := p.lastApply
	if s == nil {
		return
	}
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

func (p *past) written(changes []change) (list []tree.Change) {
	for _, c := range changes {
		list, p.restored[string(c.Path)] = append(list, c.plain()), c.After
	}
	return list
}

func (p *past) settle(r record) {
	if len(p.undos) == 0 {
		return
	}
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
	p.written(r.Changes)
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

// isGone reports whether a path lay in a worktree that has been removed.
func (p *past) isGone(path string) bool {
	return p.removed && p.worktree != nil && workspace.Within(string(p.worktree.Path), path)
}

// isOpen reports whether an undo that names nothing would consider an item.
func (p *past) isOpen(it *item) bool {
	return it.status == pending && it.origin != between && !p.isGone(it.Path)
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
		if it.origin == exact && !it.step.isApply {
			pins.Add(it.Path, tree.PinEntry)
		}
	}
	return pins
}
