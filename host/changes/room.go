package changes

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/workspace"
)

// errFull means that the store is over its limit, or would be with some more bytes.
type errFull struct{ wanted int64 }

func (errFull) Error() string { return "the checkpoint store is full" }

// A room keeps the store within its limit.
type room struct {
	limit int64
	// floor is what the store wanted to hold after the last eviction. If that is beyond the
	// limit, the next eviction waits for growth, or each call would pay for one in vain.
	floor, wanted, max int64
	evicted            bool
}

func (r *room) mayEvict() bool { return r.floor <= r.max || r.wanted > r.floor+r.max/8 }

func (r *room) note(s *store.Store, refused int64) {
	if r.wanted, r.max = s.Used()+refused, s.Limit; r.evicted {
		r.floor, r.evicted = r.wanted, false
	}
}

// make evicts down to three quarters of the limit. A full disk is no reason to: that would
// give up old work for good, to run one more call.
func (r *room) make(ctx context.Context, full errFull) {
	r.evicted = true
	_ = evict(ctx, r.limit, func(s *store.Store) int64 { // the second try will say what is wrong
		return min(s.Limit/4*3, s.Limit-full.wanted)
	})
}

// A latest names the last tree of a root, from which the next process starts.
type latest struct {
	Root tree.Name  `json:"root"`
	Tree store.Hash `json:"tree"`
}

func latestFolder() string { return filepath.Join(store.Dir(), "trees") }

func latestFile(root string) string {
	return filepath.Join(latestFolder(), store.Sum([]byte(root)).String())
}

func saveLatest(t tree.Tree) {
	if data, err := json.Marshal(latest{tree.Name(t.Root), t.Hash()}); err == nil {
		_ = workspace.WritePrivate(latestFile(t.Root), data) // it only saves time
	}
}

func latestTree(root string) tree.Tree { return readLatest(latestFile(root)) }

func readLatest(file string) tree.Tree {
	var l latest
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &l) != nil {
		return tree.Tree{}
	}
	return tree.At(string(l.Root), l.Tree)
}

// A claim is content that is kept or evicted together.
type claim struct {
	time   time.Time
	states []tree.State
	trees  []tree.Tree
	// firm claims are kept whatever the limit.
	firm bool
	// file, if set, holds a latest, which must go before its tree does.
	file string
}

// sweep removes what nothing refers to.
func sweep(ctx context.Context) error {
	return evict(ctx, 0, func(*store.Store) int64 { return math.MaxInt64 })
}

// evict keeps the newest claims that fit a target, and removes all other content. Ledgers
// stay, so that an undo can say what it lacks.
func evict(ctx context.Context, limit int64, target func(*store.Store) int64) error {
	s, err := store.OpenAlone(ctx, limit)
	if err != nil {
		return err
	}
	defer s.Close()
	claims, err := allClaims()
	if err != nil {
		return err
	}
	sizes, keep, left, closed := s.Sizes(), map[store.Hash]bool{}, target(s), false
	for _, c := range claims {
		var added []store.Hash
		var size int64
		c.content(s, func(hash store.Hash) bool {
			isNew := !keep[hash]
			if isNew {
				keep[hash], added, size = true, append(added, hash), size+sizes[hash]
			}
			return isNew
		})
		if c.firm || size == 0 || size <= left && !closed {
			left -= size
			continue
		}
		for _, hash := range added {
			delete(keep, hash)
		}
		if c.file == "" {
			closed = true
		} else if err := os.Remove(c.file); err != nil {
			return err
		}
	}
	return s.Sweep(sizes, keep)
}

func (c claim) content(s *store.Store, visit func(store.Hash) bool) {
	for _, t := range c.trees {
		t.Content(s, visit)
	}
	for _, state := range c.states {
		if state.HasContent() {
			visit(state.Hash)
		}
	}
}

// allClaims returns the firm ones, and then the others from new to old.
func allClaims() (claims []claim, err error) {
	files, _ := os.ReadDir(latestFolder())
	for _, entry := range files {
		if info, err := entry.Info(); err == nil {
			file := filepath.Join(latestFolder(), entry.Name())
			c := claim{time: info.ModTime(), file: file}
			if t := readLatest(file); workspace.IsFolder(t.Root) {
				c.trees = []tree.Tree{t}
				claims = append(claims, c)
			} else if err := os.Remove(file); err != nil {
				return nil, err
			}
		}
	}
	for _, l := range allLedgers() {
		p, err := l.read()
		if err != nil {
			return nil, err
		}
		claims = append(claims, p.claims(l.isLive())...)
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		switch {
		case a.firm == b.firm:
			return b.time.Compare(a.time)
		case a.firm:
			return -1
		}
		return 1
	})
	return claims, nil
}

func (p *past) claims(isLive bool) []claim {
	claims := make([]claim, len(p.steps))
	base := claim{firm: true}
	for _, it := range p.items {
		c := &claims[it.step.index]
		c.time, c.states = it.step.time, append(c.states, it.Before, it.After)
		if it.source != nil {
			base.states = append(base.states, *it.source)
		}
	}
	if isLive && len(p.items) > 0 {
		claims[p.items[len(p.items)-1].step.index].firm = true
	}
	for _, r := range p.restores {
		c := claim{time: r.time}
		for _, change := range r.changes {
			c.states = append(c.states, change.Before, change.After)
		}
		claims = append(claims, c)
	}
	if isLive || len(p.open) > 0 {
		view := claim{time: p.time, firm: isLive}
		for root, hash := range p.trees {
			view.trees = append(view.trees, tree.At(string(root), hash))
		}
		for _, state := range p.states {
			view.states = append(view.states, state)
		}
		claims = append(claims, view)
	}
	if p.hasWorktree() {
		for _, c := range p.worktree.Copied {
			base.states = append(base.states, c.Before)
		}
		base.trees = []tree.Tree{p.worktree.base()}
		claims = append(claims, base)
	}
	return claims
}
