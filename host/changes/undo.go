package changes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/cli"
)

// A Scope says how far an undo goes. The zero one is the last request with changes.
type Scope struct {
	// Edit limits it to the last call with changes.
	Edit bool
	// Since, if not 0, is the Seq of the earliest request to take back.
	Since int
	// Paths limit it to files and folders. A path that is named itself is also restored if it
	// changed between calls, or if an earlier undo left it alone.
	Paths []string
	// NoFiles makes an undo that only carries its note.
	NoFiles bool
	// NoApplies leaves what was applied to the main checkout.
	NoApplies bool
}

var errBusy = errors.New("the session is in the middle of a call; wait for it, or stop the session")

const changedSince = "someone else has changed it since"

// Undo plans to take changes back. Unless the scope has Since or NoFiles, it fails with
// [ErrNothing] if there are none.
func (h *History) Undo(ctx context.Context, scope Scope) (*Plan, error) {
	if len(h.open) > 0 {
		return nil, errBusy
	}
	var items []*item
	within := h.limit(scope.Paths)
	if !scope.NoFiles {
		if items = h.choose(scope, within); len(items) == 0 && scope.Since == 0 {
			if remark := h.sayStrays(Scope{Since: 1}, within, nil); remark != "" {
				return nil, fmt.Errorf("%w\n%s", ErrNothing, remark)
			}
			return nil, ErrNothing
		}
	}
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	p := h.newPlan(undoTitle(items))
	byPath := map[string][]*item{}
	for _, it := range items {
		if byPath[it.Path] = append(byPath[it.Path], it); p.Request == 0 {
			p.Request = it.step.request
		}
	}
	if err := h.checkRoots(slices.Collect(maps.Keys(byPath))); err != nil {
		return nil, err
	}
	// kept counts the items of each path, from the first, that stay as they are.
	kept := map[string]int{}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		kept[path] = p.rewind(s, byPath[path])
	}
	p.leaveOnlyCopies(items)
	p.fit(maps.Keys(byPath), h.lastFolder)
	if slices.Contains(slices.Collect(maps.Values(p.left)), changedSince) {
		p.remarks = append(p.remarks, "To restore such a file all the same, undo again and name it.")
	}
	if remark := h.sayStrays(scope, within, items); remark != "" {
		p.remarks = append(p.remarks, remark)
	}
	if h.removed && slices.ContainsFunc(items, func(it *item) bool { return it.step.isApply }) {
		p.remarks = append(p.remarks, "The worktree is gone, so this work is left only to `cinch redo` and `cinch diff`, until it is evicted.")
	}
	h.recordUndo(p, byPath, kept)
	return p, nil
}

func (h *History) recordUndo(p *Plan, byPath map[string][]*item, kept map[string]int) {
	planned := maps.Clone(p.moves)
	p.before = func(note int, changes []tree.Change) []record {
		if p.Fails() { // then the conversation stays
			note = 0
		}
		return []record{{Type: typeUndo, Note: note, Changes: stored(changes...)}}
	}
	p.after = func(context.Context, int, []tree.Change) error {
		r := record{Type: typeUndone}
		for path, items := range byPath {
			_, isLeft := p.left[path]
			for i, it := range items {
				switch {
				case isLeft && planned[path] != nil: // its write failed, so the next undo tries again
				case isLeft || i < kept[path]:
					r.Passed = append(r.Passed, it.id)
				default:
					r.Undone = append(r.Undone, it.id)
				}
			}
		}
		return h.append(r)
	}
}

// choose returns the items that an undo considers, in order.
func (p *past) choose(scope Scope, paths limit) []*item {
	items := slices.DeleteFunc(p.candidates(paths), func(it *item) bool { return scope.NoApplies && it.step.isApply })
	var last *step
	for _, it := range items {
		if it.matters() {
			last = it.step
		}
	}
	first := slices.IndexFunc(p.steps, func(s *step) bool {
		if scope.Since != 0 {
			return s.request >= scope.Since
		}
		return s == last || last != nil && !scope.Edit && s.turn == last.turn
	})
	// One call may end after a later one. Nothing of that later one is then part of an edit's undo.
	items = slices.DeleteFunc(items, func(it *item) bool {
		return first < 0 || it.step.index < first || scope.Edit && scope.Since == 0 && it.step != last && it.matters()
	})
	ours := map[string]bool{}
	for _, it := range items {
		ours[it.Path] = ours[it.Path] || it.isOpen()
	}
	return slices.DeleteFunc(items, func(it *item) bool { return ours[it.Path] && !it.isOpen() })
}

// sayStrays names the other files that changed in the time that an undo covers, as by a background job.
func (h *History) sayStrays(scope Scope, within limit, items []*item) string {
	var names []string
	turns, isSaid := map[int]bool{}, map[string]bool{}
	for _, it := range items {
		turns[it.step.turn], isSaid[it.Path] = !scope.Edit, true
	}
	for _, it := range h.items {
		isCovered := turns[it.step.turn] || scope.Since != 0 && !scope.NoFiles && it.step.request >= scope.Since
		if isCovered && it.isStray() && !isSaid[it.Path] && within.holds(it.Path) {
			isSaid[it.Path], names = true, append(names, h.spell(it.Path))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "Changed between calls or by another session, and restored only if you name them: " + some(names) + "."
}

// candidates are the open items, and the others of a path that is named. Those count only if
// no open item comes before them, so that a limit alone never costs someone else's work.
func (p *past) candidates(paths limit) (items []*item) {
	named, ours := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		named[path] = true
	}
	madeBetween := map[string]bool{}
	for _, it := range p.items {
		isNamed := named[it.Path] || it.origin == between && madeBetween[filepath.Dir(it.Path)]
		switch {
		case !paths.holds(it.Path) || it.isGone:
		case it.isOpen():
			items, ours[it.Path] = append(items, it), true
		case isNamed && !ours[it.Path] && it.Captured() && (it.status == pending || it.status == passed):
			items = append(items, it)
			madeBetween[it.Path] = it.origin == between && (it.Before.Kind == tree.Folder) != (it.After.Kind == tree.Folder)
		}
	}
	return items
}

// rewind follows one path's items back from what is on disk, for as long as each left the path
// as the next one found it. It returns how many it did not get past.
func (p *Plan) rewind(s *store.Store, items []*item) (kept int) {
	path := items[0].Path
	now, _ := tree.Look(path)
	m := move{Change: tree.Change{Path: path, Before: now, After: now}, isEdit: true}
	isNamed := !items[0].isOpen()
	for kept = len(items); kept > 0; kept-- {
		it := items[kept-1]
		if it.isMark() {
			continue
		}
		if !isNamed && m.After != it.After && m.After != it.Before {
			break
		}
		m.After, m.isEdit = it.Before, m.isEdit && it.origin == exact && !it.step.isApply && !isNamed
		if it.origin == presumed {
			m.remark = "presumed: it changed during a command"
		}
	}
	uncovered := slices.IndexFunc(items, func(it *item) bool { return !it.Captured() })
	switch {
	case isNamed && items[0].origin == between:
		m.remark = "named: it changed between calls, or by another session"
	case isNamed:
		m.remark = "named: an earlier undo left it alone"
	case uncovered >= 0 && (kept > 0 || !m.Captured()):
		p.gaps = append(p.gaps, gapOf(items[uncovered].Change))
		p.hasLosses = p.hasLosses || items[uncovered].matters()
		if !m.Captured() {
			return len(items)
		}
	case kept > 0 && m.Before == m.After:
		p.leave(path, changedSince)
	case kept > 0:
		m.remark = "only back to someone else's change"
	}
	p.propose(s, m)
	return kept
}

// lastFolder returns a path's last recorded state as a folder.
func (p *past) lastFolder(path string) tree.State {
	for _, it := range slices.Backward(p.items) {
		if it.Path == path && it.After.Kind == tree.Folder {
			return it.After
		} else if it.Path == path && it.Before.Kind == tree.Folder {
			return it.Before
		}
	}
	return tree.State{}
}

func undoTitle(items []*item) string {
	var labels []string
	seen := map[*step]bool{}
	for _, it := range items {
		if label := cli.OneLine(it.step.label, 60); !seen[it.step] && it.origin != between {
			if seen[it.step] = true; it.step.killed {
				label += " (interrupted)"
			}
			labels = append(labels, label)
		}
	}
	if len(labels) == 0 {
		return "Undo:"
	}
	return fmt.Sprintf("Undo %s:", some(labels))
}
