package changes

import (
	"bytes"
	"context"
	"fmt"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
)

const tookBack = "conflict: the session took back your uncommitted work on it"

// A merger knows which of a worktree's changes are not the session's own. Its paths are the main checkout's.
type merger struct {
	store    *store.Store
	copied   map[string]tree.Change
	upstream upstream
}

func (h *History) merger(ctx context.Context, s *store.Store, changes []tree.Change) (m merger, err error) {
	w := h.worktree
	m = merger{store: s, copied: map[string]tree.Change{}}
	for _, c := range w.Copied {
		m.copied[moved(string(c.Path), w.Path, w.Main)] = withoutFolders(c.plain())
	}
	m.upstream, err = w.upstream(ctx, s, changes)
	for _, it := range h.items {
		if it.source != nil && it.status != takenBack && it.step.upstream == m.upstream.commit { // what was applied is the later version
			delete(m.upstream.states, it.Path)
		}
	}
	return m, err
}

func (m merger) into(ctx context.Context, p *Plan, c tree.Change) error {
	if c = m.upstream.rebase(ctx, m.store, c); c.Before == c.After && c.Captured() {
		return nil
	}
	if copied, ok := m.copied[c.Path]; ok {
		lacks := func(version tree.State) bool {
			return drops(ctx, m.store, copied, withoutFolders(tree.Change{After: version}).After)
		}
		ours, err := tree.Capture(m.store, c.Path)
		if err != nil {
			return err
		}
		if lacks(c.After) && !lacks(c.Before) && !lacks(ours) {
			p.leave(c.Path, tookBack)
			return nil
		}
	}
	return p.merge(ctx, m.store, c)
}

// merge proposes the three-way merge of a change with what is at its path now.
func (p *Plan) merge(ctx context.Context, s *store.Store, c tree.Change) error {
	base, theirs := c.Before, c.After
	ours, text := tree.Look(c.Path)
	m := move{Change: tree.Change{Path: c.Path, Before: ours, After: theirs}}
	if ours.Kind == base.Kind && base.Kind == theirs.Kind {
		// Only the bits that the session changed: a checkout's modes follow its own umask.
		changed := base.Mode ^ theirs.Mode
		m.After.Mode = ours.Mode&^changed | theirs.Mode&changed
	}
	same := func(a, b tree.State) bool { return a.Kind == b.Kind && a.Hash == b.Hash && a.Captured() }
	switch {
	case !theirs.Captured() || !ours.Captured():
	case same(ours, base) && !same(theirs, base) || same(ours, theirs) && ours.Kind == base.Kind:
	case same(ours, theirs):
		m.After = ours
	case same(theirs, base) && ours.Kind == base.Kind:
		m.After.Hash, m.After.Size = ours.Hash, ours.Size
	case theirs.Kind != tree.File && base.Kind == tree.File && ours.Kind == tree.File && hasLines(s, base, text):
	case ours.Kind != tree.File || theirs.Kind != tree.File || base.Kind != tree.File:
		p.leave(c.Path, fmt.Sprintf("conflict: it was %s here, and %s by the session", happened(base, ours), happened(base, theirs)))
		return nil
	default:
		merged, conflict, err := mergeText(ctx, s, base, text, theirs)
		if err != nil || conflict != "" {
			p.leave(c.Path, "conflict: "+conflict)
			return err
		}
		m.data, m.remark = append([]byte{}, merged...), "merged with your changes"
		m.After.Hash, m.After.Size = store.Sum(merged), int64(len(merged))
	}
	if !m.Captured() {
		p.leave(c.Path, gapOf(m.Change).reason()+", so copy it by hand, or delete it in the worktree")
	} else {
		p.propose(s, m)
	}
	return nil
}

func hasLines(s *store.Store, state tree.State, text []byte) bool {
	own, err := s.Get(state.Hash)
	return err == nil && sameLines(own, text)
}

func happened(base, now tree.State) string {
	switch {
	case base.Kind == tree.Absent:
		return "created"
	case now.Kind == tree.Absent:
		return "deleted"
	}
	return "changed"
}

func mergeText(ctx context.Context, s *store.Store, base tree.State, ours []byte, theirs tree.State) (merged []byte, conflict string, err error) {
	baseText, baseErr := s.Get(base.Hash)
	theirText, err := s.Get(theirs.Hash)
	switch {
	case err != nil:
		return nil, "", err
	case baseErr != nil:
		return nil, "both sides changed it, and their common version is no longer stored", nil
	case isBinary(baseText) || isBinary(ours) || isBinary(theirText):
		return nil, "both sides changed this binary file", nil
	}
	// Git converts line ends on checkout, so a worktree's may differ from those of an unchanged file.
	if want := lineEnd(ours); bytes.Equal(lineEnd(baseText), lineEnd(theirText)) {
		baseText, theirText = withLineEnd(baseText, want), withLineEnd(theirText, want)
	}
	merged, clean, err := git.MergeText(ctx, baseText, ours, theirText)
	if !clean {
		conflict = "both sides changed the same lines"
	}
	return merged, conflict, err
}
