package changes

import (
	"context"
	"maps"
	"slices"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
)

// toRedo returns the last undo that is still in force, if any, and its changes within a limit.
// For each other path that is named, earlier has the last change that any undo made to it.
func (p *past) toRedo(within limit) (u *undone, changes, earlier []tree.Change) {
	isFound := map[string]bool{}
	if len(p.undos) > 0 {
		u = p.undos[len(p.undos)-1]
		for _, c := range u.changes {
			if within.holds(c.Path) {
				changes, isFound[c.Path] = append(changes, c), true
			}
		}
	}
	for _, r := range slices.Backward(p.restores) {
		for _, c := range r.changes {
			if r.isUndo && within.names(c.Path) && !isFound[c.Path] {
				earlier, isFound[c.Path] = append(earlier, c), true
			}
		}
	}
	return u, changes, earlier
}

// Redo plans to take back the last undo that is still in force, or its part in some paths.
// A path that is named itself gets back what an undo last replaced, whatever has happened since.
func (h *History) Redo(ctx context.Context, paths ...string) (*Plan, error) {
	within := h.limit(paths)
	u, changes, earlier := h.toRedo(within)
	if len(changes)+len(earlier) == 0 && (u == nil || len(paths) > 0) {
		return nil, ErrNothing
	}
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	p := h.newPlan("Redo:")
	var considered []string
	// What is forced becomes a step of its own, so that it can be undone.
	isForced := map[string]bool{}
	for i, c := range slices.Concat(changes, earlier) {
		considered = append(considered, c.Path)
		now, _ := tree.Look(c.Path)
		m := move{Change: tree.Change{Path: c.Path, Before: now, After: c.Before}}
		switch {
		case now == c.Before:
		case now == c.After && i < len(changes):
			p.propose(s, m)
		case within.names(c.Path):
			isForced[c.Path], m.remark = true, "named: it may have changed since the undo"
			p.propose(s, m)
		default:
			p.leave(c.Path, "it has changed since the undo; redo again and name it to go ahead")
		}
	}
	if err := h.checkRoots(considered); err != nil {
		return nil, err
	}
	p.fit(slices.Values(considered), h.lastFolder)
	planned := maps.Clone(p.moves)
	p.before = func(_ int, made []tree.Change) []record { // the undo's record has all else that it replaces
		if forced := slices.DeleteFunc(slices.Clone(made), func(c tree.Change) bool { return !isForced[c.Path] }); len(forced) > 0 {
			return []record{{Type: typeApply, Label: "the redo", Changes: stored(forced...)}}
		}
		return nil
	}
	if u != nil {
		p.Note = u.note
	}
	p.after = func(_ context.Context, note int, made []tree.Change) error {
		if len(changes) == 0 && len(paths) > 0 {
			return nil
		}
		r := record{Type: typeRedo, Note: note, Changes: stored(made...)}
		for _, c := range u.changes {
			if _, isLeft := p.left[c.Path]; !within.holds(c.Path) || isLeft && planned[c.Path] != nil {
				r.Rest = append(r.Rest, tree.Name(c.Path))
			}
		}
		for _, it := range h.numbered(slices.Sorted(maps.Keys(u.was))) {
			if _, isLeft := p.left[it.Path]; !isLeft && !isForced[it.Path] && !it.isGone && within.holds(it.Path) {
				r.Redone = append(r.Redone, it.id)
			}
		}
		return h.append(r)
	}
	return p, nil
}
