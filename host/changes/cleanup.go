package changes

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// foretell says what will become of the worktree.
func (h *History) foretell(ctx context.Context, p *Plan, all []tree.Change, isWhole bool, options ApplyOptions) []string {
	if len(p.left) > 0 || !isWhole {
		return h.sayKept(p, "it has changes that are not applied")
	}
	if reason := h.reasonToKeep(ctx, all, options); reason != "" {
		return h.sayKept(p, reason)
	}
	remark := "Then the worktree and its branch are removed"
	var ignored []string
	for _, c := range all {
		if c.After.Kind == tree.Ignored {
			ignored = append(ignored, h.spellInWorktree(c.Path))
		}
	}
	if len(ignored) > 0 {
		remark += ", with the ignored " + some(ignored)
	}
	return []string{remark + "."}
}

func (h *History) sayKept(p *Plan, reason string) []string {
	lines := []string{fmt.Sprintf("The worktree stays at %s: %s.", h.worktree.Path, reason)}
	if len(p.left) > 0 {
		lines = append(lines, fmt.Sprintf("For each file left alone, bring what you want of the worktree's version into yours, then run `cinch apply %s --resolved -- PATH`.", h.ledger))
	}
	return lines
}

// cleanUp looks at the worktree afresh, and removes it if no work is left in it.
func (h *History) cleanUp(ctx context.Context, p *Plan, options ApplyOptions) (remarks []string) {
	tip := h.worktree.tip(ctx)
	all, reason, err := h.workLeft(ctx, options)
	if err == nil && reason == "" {
		if reason, err = h.removeWorktree(ctx, tip, all); err == nil {
			return []string{reason}
		}
	}
	if err != nil {
		reason = err.Error()
	}
	return h.sayKept(p, reason)
}

// removeWorktree leaves its changes in the ledger, and says what it did.
func (h *History) removeWorktree(ctx context.Context, tip string, all []tree.Change) (string, error) {
	w := h.worktree
	err := w.remove(ctx, tip)
	if err != nil && workspace.IsFolder(string(w.Path)) {
		return "", err
	}
	_ = h.append(record{Type: typeRemoved, Changes: stored(onlyWork(all)...)}) // a worktree that is not there counts as removed
	switch {
	case err != nil:
		return fmt.Sprintf("Removed the worktree. The branch %s stays (%v).", w.Branch, err), nil
	case tip != w.Start:
		return fmt.Sprintf("Removed the worktree and the branch %s, whose last commit was %.12s.", w.Branch, tip), nil
	}
	return fmt.Sprintf("Removed the worktree and the branch %s.", w.Branch), nil
}

func (h *History) workLeft(ctx context.Context, options ApplyOptions) (all []tree.Change, reason string, err error) {
	p, err := h.ledger.read()
	if err != nil {
		return nil, "", err
	}
	h = &History{h.options, h.ledger, p}
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return nil, "", err
	}
	defer s.Close()
	now, all, err := h.worktreeChanges(ctx, s)
	if err != nil || len(h.unapplied(s, now, all)) > 0 {
		return nil, "it has changes that are not applied", err
	}
	return all, h.reasonToKeep(ctx, all, options), nil
}

// reasonToKeep looks for work that applying the worktree's files does not carry over.
func (h *History) reasonToKeep(ctx context.Context, all []tree.Change, options ApplyOptions) string {
	if options.Keep {
		return "you asked to keep it"
	} else if options.IsRunning || h.ledger.isLive() {
		return "its session is still running"
	}
	root := string(h.worktree.Path)
	accounted := map[string]bool{}
	for _, c := range h.worktree.Copied {
		accounted[string(c.Path)] = true
	}
	named := map[string]bool{}
	for _, it := range h.items {
		if it.origin == presumed && it.After.HasContent() && !it.isGone {
			for path := it.Path; workspace.Within(root, path); path = filepath.Dir(path) {
				named[path] = true
			}
		}
	}
	secrets := policy.NewGuard(workspace.Workspace{}, nil)
	for _, c := range all {
		switch name := h.spellInWorktree(c.Path); {
		case h.isOwnRepository(c):
			return "it holds a repository of its own, " + name
		case c.After.Kind == tree.Ignored && (named[c.Path] || secrets.Hides(c.Path)):
			return name + " is ignored, and so not applied, but may be work; move or delete it, and apply again"
		}
		accounted[c.Path] = true
	}
	names, err := h.worktree.committedOrStaged(ctx)
	if err != nil {
		return fmt.Sprintf("its commits could not be checked (%v)", err)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !accounted[filepath.Join(root, name)] }); i >= 0 {
		return "its commits or its index hold a change to " + workspace.Spell(names[i]) + " that its files do not"
	}
	return ""
}

func (h *History) isOwnRepository(c tree.Change) bool {
	return c.After.Kind == tree.GitData && filepath.Dir(c.Path) != string(h.worktree.Path)
}

// committedOrStaged names the files that differ from the start in the branch, HEAD or the index.
func (c *checkout) committedOrStaged(ctx context.Context) (names []string, err error) {
	repo, ok := git.At(string(c.Path))
	if !ok {
		return nil, fmt.Errorf("%s is no longer a git worktree", c.Path)
	}
	start := c.Start
	if start == "" {
		start, err = repo.Run(ctx, "mktree")
	} else if repo.Resolve(ctx, start) == "" { // it was pruned, so the files stand in for it
		start = "HEAD"
		names, err = localChanges(ctx, repo)
	}
	if err != nil {
		return nil, err
	}
	start = strings.TrimSpace(start)
	commands := [][]string{{"diff-index", "--cached", "--name-only", "-z", start, "--"}}
	for _, revision := range []string{"HEAD", "refs/heads/" + c.Branch} {
		if commit := repo.Resolve(ctx, revision); commit != "" {
			commands = append(commands, []string{"diff-tree", "-r", "--name-only", "-z", start, commit, "--"})
		}
	}
	for _, args := range commands {
		listing, err := repo.Run(ctx, args...)
		if err != nil {
			return nil, err
		}
		names = append(names, strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })...)
	}
	return names, nil
}

func (h *History) spellInWorktree(path string) string {
	return spell(workspace.Workspace{Dir: string(h.worktree.Path)}, path)
}
