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
	"cinch/internal/workspace"
)

// ApplyOptions say what of a worktree to apply.
type ApplyOptions struct {
	Paths []string
	// Resolved takes the main checkout's files that Paths name to hold the session's work
	// already, where the two conflict.
	Resolved bool
	// Keep leaves the worktree in place even if all is applied. So does a session that IsRunning.
	Keep, IsRunning bool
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

func (h *History) checkWorktree() error {
	switch {
	case h.worktree == nil:
		return errors.New("it has no worktree: its changes are in its workspace already")
	case h.removed:
		return fmt.Errorf("its worktree has been removed; `cinch diff %s` shows the work that it held", h.ledger)
	case !workspace.IsFolder(string(h.worktree.Main)):
		return fmt.Errorf("the main checkout %s is gone; run this where it is now, or find the work in %s", h.worktree.Main, h.worktree.Path)
	case len(h.open) > 0:
		return errBusy
	}
	return nil
}

// Apply plans to merge the session's worktree into the files of the main checkout. Once all is
// applied, the plan removes the worktree and its branch.
func (h *History) Apply(ctx context.Context, options ApplyOptions) (*Plan, error) {
	if err := h.checkWorktree(); err != nil {
		return nil, err
	} else if options.Resolved && len(options.Paths) == 0 {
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
	changes := h.unapplied(s, now, all)
	named := within
	if options.Resolved {
		named = nil
	}
	merge, err := h.merger(ctx, s, changes, named)
	if err != nil {
		return nil, err
	}
	p := h.newPlan(fmt.Sprintf("Apply %s to %s:", w.Branch, w.Main))
	// sources has the worktree's state for each path of the main checkout that takes it in.
	sources, isWhole := map[string]tree.State{}, true
	var considered []string
	for _, c := range changes {
		considered = append(considered, moved(c.Path, w.Path, w.Main))
		if !within.holds(c.Path) {
			isWhole = false
			continue
		}
		c.Path = moved(c.Path, w.Path, w.Main)
		sources[c.Path] = c.After
		if err := merge.into(ctx, p, c); err != nil {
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
		return reason == notEmpty && sources[path].Kind == tree.Absent
	})
	if options.Resolved {
		if err := p.resolve(options.Paths, sources); err != nil {
			return nil, err
		}
	}
	p.remarks = h.foretell(ctx, p, all, isWhole, options)
	h.recordApply(p, sources, merge.upstream.commit, options)
	return p, nil
}

// resolve settles the conflicts of the files that are named, each by itself.
func (p *Plan) resolve(names []string, sources map[string]tree.State) error {
	for _, name := range names {
		paths := p.history.limit([]string{name})
		at := slices.IndexFunc(paths, func(path string) bool {
			source, ok := sources[path]
			return ok && (source.Kind != tree.Folder || p.left[path] != "")
		})
		if at < 0 {
			return fmt.Errorf("%s is no file with changes to apply; name each file whose conflict you have resolved", workspace.Spell(name))
		}
		if path := paths[at]; p.left[path] != "" && sources[path].Captured() {
			delete(p.left, path)
			p.lines = append(p.lines, fmt.Sprintf("  keep    %s (resolved: yours stays as it is)", p.history.spell(path)))
		}
	}
	return nil
}

func (h *History) recordApply(p *Plan, sources map[string]tree.State, upstream string, options ApplyOptions) {
	p.before = func(_ int, changes []tree.Change) []record {
		return []record{{Type: typeApply, Label: "the apply of " + h.worktree.Branch, Upstream: upstream, Changes: stored(changes...)}}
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
