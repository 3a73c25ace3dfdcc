package changes

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
	"cinch/internal/workspace"
)

// ApplyOptions say what of a worktree to apply.
type ApplyOptions struct {
	Paths []string
	// Resolved takes the main checkout's files in Paths to hold the session's work already,
	// where the two conflict.
	Resolved bool
	// Keep leaves the worktree in place even if all is applied, as for a session that still runs.
	Keep bool
}

// worktreeChanges scans the worktree, and returns all that differs from its base.
func (h *History) worktreeChanges(ctx context.Context, s *store.Store) (now tree.Tree, changes []tree.Change, err error) {
	base, root := h.worktree.base(), string(h.worktree.Path)
	pins := h.edited()
	for _, it := range h.items {
		if it.source != nil { // what was applied stays in view, even if it is ignored by now
			pins.Add(moved(it.Path, h.worktree.Main, h.worktree.Path), tree.PinEntry)
		}
	}
	s.Limit += s.Used() // work is never refused for the sake of old checkpoints
	if now, _, err = (tree.Scan{Pins: pins, Sticky: true}).Run(ctx, s, root, base); err != nil {
		return now, nil, err
	}
	if changes, err = base.Diff(s, now); err != nil {
		return now, nil, fmt.Errorf("the base of the worktree %s cannot be read: %w", root, err)
	}
	tree.Sort(changes)
	return now, changes, base.Recall(ctx, s, changes)
}

// unapplied returns the changes since each path was last applied, or else since the base.
func (h *History) unapplied(s *store.Store, now tree.Tree, all []tree.Change) []tree.Change {
	byPath := map[string]tree.Change{}
	for _, c := range all {
		byPath[c.Path] = c
	}
	for _, it := range h.items {
		if it.source != nil && it.status != takenBack {
			path := moved(it.Path, h.worktree.Main, h.worktree.Path)
			after, ok := now.Lookup(s, path)
			if !ok && after.Captured() { // a folder above it was not
				after.Kind = tree.Unreadable
			}
			byPath[path] = tree.Change{Path: path, Before: *it.source, After: after}
		}
	}
	changes := slices.DeleteFunc(slices.Collect(maps.Values(byPath)), func(c tree.Change) bool {
		return !isWork(c) || c.After.Kind == tree.Oversized && sameFiles(c.Path, moved(c.Path, h.worktree.Path, h.worktree.Main))
	})
	tree.Sort(changes)
	return changes
}

func sameFiles(a, b string) bool {
	sum := func(path string) []byte {
		file, _, err := workspace.Path{Real: path}.Open()
		if err != nil {
			return nil
		}
		defer file.Close()
		hash := sha256.New()
		if _, err := io.Copy(hash, file); err != nil {
			return nil
		}
		return hash.Sum(nil)
	}
	other := sum(b)
	return other != nil && bytes.Equal(sum(a), other)
}

// Apply plans to merge the session's worktree into the files of the main checkout. Once all is
// applied, the plan removes the worktree and its branch.
func (h *History) Apply(ctx context.Context, options ApplyOptions) (*Plan, error) {
	switch {
	case h.worktree == nil:
		return nil, fmt.Errorf("session %s has no worktree: its changes are in its workspace already", h.ledger)
	case !h.can(Apply):
		return nil, fmt.Errorf("the worktree of session %s has been removed", h.ledger)
	case !workspace.IsFolder(string(h.worktree.Main)):
		return nil, fmt.Errorf("the main checkout %s is gone; the work is in %s", h.worktree.Main, h.worktree.Path)
	case len(h.open) > 0:
		return nil, errBusy
	case options.Resolved && len(options.Paths) == 0:
		return nil, errors.New("name the files whose conflicts you have resolved")
	}
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	now, all, err := h.worktreeChanges(ctx, s)
	if err != nil {
		return nil, err
	}
	w, within := h.worktree, h.limit(options.Paths)
	p := h.newPlan(fmt.Sprintf("Apply %s to %s:", w.Branch, w.Main))
	// sources has the worktree's state for each path of the main checkout that takes it in.
	sources, isWhole := map[string]tree.State{}, true
	var considered []string
	for _, c := range h.unapplied(s, now, all) {
		considered = append(considered, moved(c.Path, w.Path, w.Main))
		if !within.holds(c.Path) {
			isWhole = false
			continue
		}
		c.Path = moved(c.Path, w.Path, w.Main)
		sources[c.Path] = c.After
		if err := p.merge(ctx, s, c, options.Resolved); err != nil {
			return nil, err
		}
	}
	if len(sources) == 0 && !isWhole {
		return nil, ErrNothing
	}
	p.fit(slices.Values(considered), func(path string) tree.State {
		sources[path], _ = tree.Look(moved(path, w.Main, w.Path))
		return sources[path]
	})
	maps.DeleteFunc(p.left, func(path, reason string) bool {
		// A folder that the session removed may stay for the sake of other files, such as ignored ones.
		return reason == notEmpty && sources[path].Kind == tree.Absent || options.Resolved && sources[path].Captured()
	})
	p.remarks = h.foretell(ctx, p, all, isWhole, options)
	h.recordApply(p, sources, options)
	return p, nil
}

func (h *History) recordApply(p *Plan, sources map[string]tree.State, options ApplyOptions) {
	p.before = func(_ int, changes []tree.Change) []record {
		return []record{{Type: typeApply, Label: "the apply of " + h.worktree.Branch, Changes: stored(changes...)}}
	}
	p.after = func(ctx context.Context, _ int, _ []tree.Change) error {
		r := record{Type: typeApplied, States: map[tree.Name]tree.State{}}
		for path, source := range sources {
			if _, isLeft := p.left[path]; !isLeft {
				r.States[tree.Name(path)] = source
			}
		}
		if err := h.append(r); err != nil {
			return err
		}
		p.remarks = h.cleanUp(ctx, p, options)
		return nil
	}
}

// merge proposes the three-way merge of a change with what is at its path now.
func (p *Plan) merge(ctx context.Context, s *store.Store, c tree.Change, resolved bool) error {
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
	case resolved:
		return nil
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

// lineEnd returns nil unless all of a text's lines end alike.
func lineEnd(text []byte) []byte {
	switch lf, crlf := bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r\n")); {
	case lf > 0 && crlf == 0:
		return []byte("\n")
	case lf > 0 && crlf == lf:
		return []byte("\r\n")
	}
	return nil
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
	if was, want := lineEnd(baseText), lineEnd(ours); was != nil && want != nil && bytes.Equal(was, lineEnd(theirText)) {
		baseText, theirText = bytes.ReplaceAll(baseText, was, want), bytes.ReplaceAll(theirText, was, want)
	}
	merged, clean, err := git.MergeText(ctx, baseText, ours, theirText)
	if !clean {
		conflict = "both sides changed the same lines"
	}
	return merged, conflict, err
}
