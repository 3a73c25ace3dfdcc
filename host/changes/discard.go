package changes

import (
	"context"
	"fmt"
	"os"
	"time"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/history"
	"cinch/internal/xdg"
)

// Discard plans to remove the session's worktree and its branch, whatever they hold.
func (h *History) Discard(ctx context.Context) (*Plan, error) {
	if err := h.checkWorktree(); err != nil {
		return nil, err
	} else if h.ledger.isLive() {
		return nil, errBusy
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
	p := h.newPlan(fmt.Sprintf("Discard the worktree %s and the branch %s:", h.worktree.Path, h.worktree.Branch))
	var lost []string
	for _, c := range onlyWork(h.unapplied(s, now, all)) {
		name := h.spellInWorktree(c.Path)
		p.lines = append(p.lines, fmt.Sprintf("  drop    %s (%s by the session)", name, happened(c.Before, c.After)))
		if diff, _ := unified(s, name, withoutFolders(c)); diff == "" && c.After.Kind != tree.Absent {
			lost = append(lost, name)
		}
	}
	if len(p.lines) > 0 {
		p.remarks = append(p.remarks, fmt.Sprintf("Until it is evicted, `cinch diff %s | git apply` brings this work back.", h.ledger))
	}
	for _, c := range all {
		if c.After.Kind == tree.Ignored || h.isOwnRepository(c) {
			lost = append(lost, h.spellInWorktree(c.Path))
		}
	}
	if len(lost) > 0 {
		p.remarks = append(p.remarks, "Lost for good, as binary, ignored or not covered: "+some(lost)+".")
	}
	p.after = func(ctx context.Context, _ int, _ []tree.Change) error {
		remark, err := h.removeWorktree(ctx, h.worktree.tip(ctx), h.work(ctx, false))
		if err == nil {
			p.remarks = []string{remark}
		}
		return err
	}
	return p, nil
}

// clearAbandoned removes the worktrees that a kill left half made, or without a session and without work.
func clearAbandoned(ctx context.Context, options Options) {
	const longestStart = time.Minute
	entries, _ := os.ReadDir(xdg.Worktrees())
	for _, entry := range entries {
		l := ledger(entry.Name())
		abandoned := func() *History {
			p, err := l.read()
			if err != nil || p.worktree == nil {
				return nil
			}
			if _, err := os.Lstat(history.Path(string(l))); p.worktree.isMade() && (err == nil || len(p.steps) > 0 || time.Since(p.time) < longestStart) {
				return nil
			}
			return &History{options, l, p}
		}
		if abandoned() == nil {
			continue
		}
		lock := l.lock()
		if isOver, _ := lock.TryLock(); isOver {
			if h := abandoned(); h != nil && (!h.worktree.isMade() || h.holdsNothing(ctx)) {
				_ = h.worktree.remove(ctx, h.worktree.Start)
			}
		}
		_ = lock.Close()
	}
}

func (h *History) holdsNothing(ctx context.Context) bool {
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return false
	}
	defer s.Close()
	_, all, err := h.worktreeChanges(ctx, s)
	return h.hasWorktree() && err == nil && len(all) == 0
}
