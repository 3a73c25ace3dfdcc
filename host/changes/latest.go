package changes

import (
	"context"
	"slices"
	"time"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
	"cinch/internal/workspace"
)

// An Action is something to do with a session's changes.
type Action int

// The actions. Apply stands for all that needs a worktree.
const (
	Undo Action = iota
	Redo
	Diff
	Apply
)

// Latest returns the session with the newest change for an action, in the paths if any are
// given. It looks at those of the options' repository, or else of their folder.
func Latest(ctx context.Context, options Options, action Action, paths ...string) (session string, ok bool) {
	dir := options.Workspace.Dir
	repo, isRepo := git.Find(dir)
	if !isRepo {
		repo.Root = dir
	}
	isHere := func(place string) bool {
		if place == dir || !isRepo || !workspace.Within(repo.Root, place) {
			return place == dir
		}
		own, _ := git.Find(place)
		return own.Root == repo.Root
	}
	all, inWorktree := allLedgers(), ownerOf(dir)
	var newest time.Time
	for _, l := range all {
		if l.until.Before(newest) {
			break
		}
		place := string(l.first().Workspace)
		isOurs := l.ledger == inWorktree || isHere(place)
		if !isOurs && place != "" && !workspace.Within(place, dir) {
			continue
		}
		h, err := open(ctx, options, l.ledger)
		if err != nil {
			continue
		}
		within := h.limit(paths)
		if !isOurs && len(paths) == 0 { // it ran further up, and may have had nothing to do with this place
			within = h.limit([]string{repo.Root})
		}
		isNewer := func() bool {
			at, has := h.lastChange(ctx, action, within)
			return has && (!ok || at.After(newest))
		}
		if !isNewer() {
			continue
		}
		if h.disown(func() shelf { return all }); isNewer() {
			newest, _ = h.lastChange(ctx, action, within)
			session, ok = string(l.ledger), true
		}
	}
	return session, ok
}

// lastChange returns the zero time, which comes last, for a worktree without work, and for
// a session of which an undo can only say what changed between its calls.
func (h *History) lastChange(ctx context.Context, action Action, within limit) (at time.Time, ok bool) {
	switch {
	case action == Redo:
		if u, changes, earlier := h.toRedo(within); len(earlier) > 0 {
			return h.restores[len(h.restores)-1].time, true
		} else if u != nil {
			return u.time, len(changes) > 0 || len(within) == 0
		}
		return at, false
	case action == Apply && !h.hasWorktree():
		return at, false
	case len(h.open) > 0 && len(within) == 0:
		return h.time, true
	case action == Undo:
		at, ok = newestOf(h.choose(Scope{}, within), (*item).matters)
		return at, ok || len(within) == 0 && slices.ContainsFunc(h.items, (*item).isStray)
	}
	changes := h.net()
	if h.hasWorktree() {
		changes = h.work(ctx, action == Apply)
	}
	changed := map[string]bool{}
	for _, c := range changes {
		if within.holds(c.Path) {
			changed[c.Path] = true
		}
	}
	at, ok = newestOf(h.items, func(it *item) bool {
		return changed[it.Path] && !it.isGone && it.status != takenBack && (it.origin != between || h.hasWorktree())
	})
	switch {
	case ok || !h.hasWorktree():
		return at, ok
	case len(changed) > 0: // by hand, or by a call that is still open
		return h.time, true
	}
	return at, len(within) == 0
}

func newestOf(items []*item, counts func(*item) bool) (at time.Time, ok bool) {
	for _, it := range items {
		when := it.step.ended
		if it.step.killed {
			when = it.step.time
		}
		if counts(it) && when.After(at) {
			at, ok = when, true
		}
	}
	return at, ok
}

// work returns the worktree's changes to files, or none if it cannot be read.
func (h *History) work(ctx context.Context, onlyUnapplied bool) []tree.Change {
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return nil
	}
	defer s.Close()
	now, changes, _ := h.worktreeChanges(ctx, s)
	if onlyUnapplied {
		changes = h.unapplied(s, now, changes)
	}
	return onlyWork(slices.Clone(changes))
}
