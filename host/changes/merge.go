package changes

import (
	"bytes"
	"context"
	"fmt"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
)

const tookBack = "conflict: git took back your uncommitted work on it in the worktree; name it to apply that too"

// A merger knows which of a worktree's changes are not the session's own. Its paths are the main checkout's.
type merger struct {
	store *store.Store
	// tidied has the user's uncommitted work in the files that git may have tidied.
	tidied   map[string]tree.Change
	upstream upstream
}

// tidied returns the worktree's paths that changed while git reset, cleaned or checked out files.
func (p *past) tidied() map[string]bool {
	paths := map[string]bool{}
	for _, c := range p.worktree.Copied {
		paths[string(c.Path)] = c.Tidied
	}
	for _, it := range p.items {
		paths[it.Path] = paths[it.Path] || it.step.tidies && it.status != takenBack && !it.isGone
	}
	return paths
}

// merger takes a file that is named to be wanted as the worktree has it.
func (h *History) merger(ctx context.Context, s *store.Store, changes []tree.Change, named limit) (m merger, err error) {
	w, tidied := h.worktree, h.tidied()
	m = merger{store: s, tidied: map[string]tree.Change{}}
	elsewhere := map[store.Hash]bool{}
	for _, c := range changes {
		elsewhere[c.After.Hash] = elsewhere[c.After.Hash] || c.Before.Kind == tree.Absent && c.After.Size > 0
	}
	for _, c := range w.Copied {
		if path := string(c.Path); tidied[path] && !named.names(path) && !elsewhere[c.After.Hash] {
			m.tidied[moved(path, w.Path, w.Main)] = withoutFolders(c.plain())
		}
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
	if copied, ok := m.tidied[c.Path]; ok {
		lacks := func(version tree.State) bool {
			if copied.Before == copied.After { // only a filter could tell what is uncommitted in it
				return version.Hash != copied.After.Hash
			}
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
	switch {
	case !theirs.Captured() || !ours.Captured():
	case sameContent(ours, base) && !sameContent(theirs, base) || sameContent(ours, theirs) && ours.Kind == base.Kind:
	case sameContent(ours, theirs):
		m.After = ours
	case sameContent(theirs, base) && ours.Kind == base.Kind:
		m.After.Hash, m.After.Size = ours.Hash, ours.Size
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

func sameContent(a, b tree.State) bool { return a.Kind == b.Kind && a.Hash == b.Hash && a.Captured() }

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
	// Line ends are merged apart from the lines, as git converts them whenever it writes a file.
	end := lineEnd(ours)
	merged, clean, err := git.MergeText(ctx, withLineEnd(baseText, end), ours, withLineEnd(theirText, end))
	if !bytes.Equal(lineEnd(baseText), lineEnd(theirText)) {
		merged = withLineEnd(merged, lineEnd(theirText))
	}
	if !clean {
		conflict = "both sides changed the same lines"
	}
	return merged, conflict, err
}
