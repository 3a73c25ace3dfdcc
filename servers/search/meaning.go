package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/servers/search/model2vec"
	"cinch/servers/search/semantic"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

const (
	// maxInlineCost is what a query indexes by itself, in about half a second.
	maxInlineCost = 48 << 20
	// maxIndexWait is how long after the start of a larger job a query waits for it.
	maxIndexWait = 3 * time.Second
)

// meaning is a root's index for semantic_search and symbol_search.
type meaning struct {
	model *model2vec.Model
	index *store.Index[*semantic.Segment]

	mu sync.Mutex
	// saving is closed when the latest background job has ended, with err.
	saving chan struct{}
	began  time.Time
	err    error
}

func (r *root) meaningFor(model *model2vec.Model) *meaning {
	old := r.meaning.Load()
	if old == nil || old.model != model {
		r.meaning.CompareAndSwap(old, &meaning{model: model, index: store.New(semantic.Format(r.dir, model), r.dir)})
		return r.meaningFor(model)
	}
	return old
}

// save starts a background job, unless one is running or has failed.
func (m *meaning) save(r *root, guard policy.Guard) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.saving != nil {
		return m.saving
	}
	done := make(chan struct{})
	m.saving, m.began = done, time.Now()
	go func() {
		defer close(done)
		err := m.index.Save(r.life, r.tree, r.backgroundJob(guard))
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.err = err; err == nil {
			m.saving = nil
		}
	}()
	return done
}

func (m *meaning) status() (began time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.began, m.err
}

// view returns the index for a source, and a remark if that lacks files.
func (m *meaning) view(ctx context.Context, s *source, guard policy.Guard) (view *semantic.View, remark string) {
	job := store.Job{Hides: guard.Hides}
	view, complete := m.index.Cover(ctx, s.Snapshot, job, maxInlineCost)
	if !complete {
		done := m.save(s.root, guard)
		began, _ := m.status()
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(time.Until(began.Add(maxIndexWait))):
		}
		view, complete = m.index.Cover(ctx, s.Snapshot, job, maxInlineCost)
	}
	if complete {
		return view, ""
	}
	reason := "The index is still being built, so ask again shortly"
	if _, err := m.status(); err != nil {
		reason = fmt.Sprintf("The rest cannot be (%v), so tell the user", workspace.Cause(err))
	}
	return view, fmt.Sprintf("\n[Incomplete: %d of %d files are indexed. %s. grep_search covers all files.]", len(view.Files)-len(view.Missing), len(view.Files), reason)
}

var errNoWorkspace = errors.New("This folder is not a project, so it has no index. Use grep_search.")

// An indexQuery is put to one tree. accept picks the files that may be shown.
type indexQuery func(s *source, view *semantic.View, accept func(position int32) bool) error

// consult asks each of the scope's trees. It returns remarks on what the indexes lack.
func (s *scope) consult(ctx context.Context, model *model2vec.Model, ask indexQuery) (remarks string, err error) {
	if err := s.gather(ctx, func(*root) tree.Detail { return tree.Versions }); err != nil {
		return "", err
	}
	for i := range s.sources {
		source := &s.sources[i]
		if source.root == nil {
			if source.all && len(source.Files) > 0 || len(source.selected) > 0 {
				remarks += "\n[What git ignores, and what is outside the workspace, is not indexed. Use grep_search there.]"
			}
			continue
		}
		remark, err := s.consultRoot(ctx, source, source.root.meaningFor(model), ask)
		if remarks += remark; err != nil {
			return "", err
		}
	}
	return remarks, nil
}

// consultRoot asks again after discarding a segment that proves damaged.
func (s *scope) consultRoot(ctx context.Context, source *source, m *meaning, ask indexQuery) (remark string, err error) {
	accept := func(position int32) bool {
		_, isSelected := slices.BinarySearch(source.selected, position)
		return (source.all || isSelected) && !s.guard.Hides(source.Files[position].Path)
	}
	view, remark := m.view(ctx, source, s.guard)
	err = ask(source, view, accept)
	if damaged, ok := errors.AsType[semantic.Damaged](err); ok && ctx.Err() == nil {
		m.index.Discard(damaged.Bound)
		return s.consultRoot(ctx, source, m, ask)
	}
	m.index.Unreadable(view, func(position int32, err error) {
		if accept(position) && !errors.Is(err, fs.ErrNotExist) {
			s.couldNotRead(view.Files[position].Path, err)
		}
	})
	return remark, err
}

// nothingFound explains an empty answer from the index.
func (s *scope) nothingFound(remark string) string {
	if s.size() == 0 && len(s.floating)+len(s.named) > 0 {
		remark = "[No file matches the path or glob, so nothing was searched.]"
	}
	if slices.ContainsFunc(s.named, func(p part) bool { return s.guard.Hides(p.path.Real) }) {
		remark += "\n[A file that may hold secrets is never indexed. Use grep_search.]"
	}
	return remark + s.ignoredRemark()
}

func newIndexedScope(ws workspace.Workspace, guard policy.Guard, globs string) (*scope, error) {
	if len(ws.Roots) == 0 {
		return nil, errNoWorkspace
	}
	s, err := newScope(ws, guard, globs, false)
	if err == nil {
		s.needsTrees = true
	}
	return s, err
}
