package memory

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cinch/internal/cli"
	"cinch/internal/diff"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const (
	// maxDiffBytes is shared by the notes of one call.
	maxDiffBytes = 1 << 20
	lockTimeout  = 20 * time.Second
)

// A write is what one command would do, all or nothing.
type write struct {
	changes []change
	report  string
}

// A change gives a note new data, or moves it, or else deletes it.
type change struct {
	note   note
	data   *string
	text   string // of data
	moveTo *place
}

func (c change) deletes() bool { return c.data == nil && c.moveTo == nil }

// arrival returns the place at which the change makes a file, if it makes one.
func (c change) arrival() *place {
	if c.note.snapshot == nil {
		return &c.note.place
	}
	return c.moveTo
}

// effects shows a move as the text leaving one place and entering another, so
// that whoever approves it sees what the wider scope gains.
func (c change) effects(limit int) []effect.Effect {
	state := func(p place, how effect.Change, before, after string) effect.Effect {
		oldName, newName := "a"+p.String(), "b"+p.String()
		switch how {
		case effect.Create:
			oldName = os.DevNull
		case effect.Delete, effect.Move:
			newName = os.DevNull
		}
		e := p.path().Effect(effect.Write)
		e.Change, e.Reach, e.Diff = how, p.reach, diff.Unified(oldName, newName, before, after)
		if len(e.Diff) > limit {
			e.Diff = terminated(cli.Prefix(e.Diff, limit)) + "[The rest of the diff is too large to show.]\n"
		}
		return e
	}
	switch n := c.note; {
	case c.moveTo != nil:
		return []effect.Effect{state(n.place, effect.Move, n.text, ""), state(*c.moveTo, effect.Create, "", n.text)}
	case c.deletes():
		return []effect.Effect{state(n.place, effect.Delete, n.text, "")}
	case n.snapshot == nil:
		return []effect.Effect{state(n.place, effect.Create, "", c.text)}
	default:
		return []effect.Effect{state(n.place, effect.Edit, n.text, c.text)}
	}
}

// planWrite plans again if a note has changed meanwhile, so that the edits of
// several sessions all land. A deletion would lose what nobody has seen, and fails.
func (s store) planWrite(prepare func() (write, error), attempt int) serverkit.Plan {
	w, err := prepare()
	if err == nil {
		err = s.checkRoom(w) // so that nobody is asked in vain
	}
	if err != nil { // it may tell of a note's content, so it is judged as a view is
		return serverkit.Plan{Run: func(context.Context) (serverkit.Step, error) { return nil, err }}
	}
	var effects []effect.Effect
	for _, c := range w.changes {
		effects = append(effects, c.effects(maxDiffBytes/len(w.changes))...)
	}
	return serverkit.Plan{Effects: effects, Run: func(ctx context.Context) (serverkit.Step, error) {
		switch err := s.commit(ctx, w); {
		case errors.Is(err, workspace.ErrChanged) && !slices.ContainsFunc(w.changes, change.deletes):
			// Parallel edits of one note would otherwise keep outdating each other's plans.
			time.Sleep(rand.N(time.Duration(min(1+attempt*attempt, 400)) * time.Millisecond))
			return s.planWrite(prepare, attempt+1), nil
		case err != nil:
			return nil, err
		}
		var diff strings.Builder
		for _, e := range effects {
			diff.WriteString(e.Diff)
		}
		return serverkit.Result{Text: w.report, Meta: map[string]any{effect.DiffKey: diff.String()}}, nil
	}}
}

// checkRoom refuses a write that would take a scope over its count of notes.
func (s store) checkRoom(w write) error {
	first := w.changes[0]
	to := first.arrival()
	if to == nil || first.moveTo != nil && to.scope == first.note.scope {
		return nil
	}
	present, err := s.list(place{scope: to.scope})
	if err == nil && len(present)+len(w.changes) > maxNotes {
		err = fmt.Errorf("%s/ has %s, and the limit is %d. Add to one of them, or delete stale ones.", to.prefix, cli.Count(len(present), "note"), maxNotes)
	}
	return err
}

// commit carries a write out, or fails with [workspace.ErrChanged] if it is out
// of date. Its lock covers what [workspace.Commit] does not: counting notes,
// and making and removing folders.
func (s store) commit(ctx context.Context, w write) error {
	unlock, err := lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.checkRoom(w); err != nil {
		return err
	}
	changes := make([]workspace.Change, len(w.changes))
	for i, c := range w.changes {
		defer c.note.removeEmptyFolders()
		changes[i] = workspace.Change{Path: c.note.path(), Before: c.note.snapshot, After: c.data, Delete: c.deletes()}
		if c.moveTo != nil {
			changes[i].MoveTo = new(c.moveTo.path())
		}
		if to := c.arrival(); to != nil {
			if err := to.makeFolders(); err != nil {
				return cannot("write", *to, err)
			}
		}
	}
	if err := workspace.Commit(ctx, changes...); err != nil {
		return fmt.Errorf("Nothing was changed: %w.", err)
	}
	for _, c := range w.changes {
		if to := c.arrival(); to != nil {
			_ = os.Chmod(to.path().Real, 0o600) // its folder is private in any case
		}
	}
	return nil
}

func lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(xdg.Notes(), 0o700); err != nil {
		return nil, fmt.Errorf("Cannot keep notes in %s: %w. XDG_STATE_HOME chooses another folder.", xdg.Notes(), workspace.Cause(err))
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	file := flock.New(filepath.Join(xdg.Notes(), "lock"))
	if _, err := file.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, fmt.Errorf("Cannot lock %s: %w.", file.Path(), workspace.Cause(err))
	}
	return func() { _ = file.Close() }, nil
}

func (p place) makeFolders() error {
	if err := p.path().Verify(); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Dir(p.path().Real), 0o700)
}

// removeEmptyFolders keeps the scope's own, in which the host may be about to write.
func (p place) removeEmptyFolders() {
	if p.path().Verify() != nil {
		return
	}
	for dir := filepath.Dir(p.path().Real); dir != p.dir && workspace.IsFolder(dir); dir = filepath.Dir(dir) {
		if os.Remove(dir) != nil {
			return
		}
	}
}
