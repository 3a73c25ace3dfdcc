// Package changes keeps what a session has done to the workspace, so that it can be shown and taken back.
package changes

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// A Call is one use of a tool.
type Call struct {
	// Request is the Seq, in the session's log, of the user's request that led to it.
	Request int
	// Label says what it did, for a person.
	Label   string
	Effects []effect.Effect
}

// Options configure a recorder.
type Options struct {
	Workspace workspace.Workspace
	Session   string
	// MaxBytes limits the store. 0 is the default.
	MaxBytes int64
	// Notice is told what cannot be covered.
	Notice func(string)
}

// A Recorder takes one session's checkpoints. It is safe for concurrent use.
type Recorder struct {
	options Options

	mutex sync.Mutex
	// lock and observer are set by the first call.
	lock *flock.Flock
	*observer
	// overdue are calls whose end could not be recorded.
	overdue []*openCall
	told    map[tree.Kind]bool
}

// NewRecorder touches nothing.
func NewRecorder(options Options) *Recorder {
	return &Recorder{options: options, told: map[tree.Kind]bool{}}
}

// Uncovered says, for a person who is asked to approve them, what of some effects could
// not be undone. It is empty if nothing is known to be lost.
func (r *Recorder) Uncovered(effects []effect.Effect) string {
	return sayUncovered(r.options.Workspace, foresee(r.options.Workspace, effects, true))
}

// Begin stores what a call could replace. The caller must call end once the call is over,
// whatever came of it. Calls may overlap. An error means that the call must not run.
func (r *Recorder) Begin(ctx context.Context, call Call) (end func(), err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	c := newCall(r.options.Workspace, call)
	if err = r.start(ctx); err == nil {
		err = r.endOverdue(ctx)
	}
	if err == nil {
		err = r.begin(ctx, c)
	}
	if err != nil {
		return nil, fmt.Errorf("no checkpoint could be saved in %s: %w", store.Dir(), workspace.Cause(err))
	}
	r.beat(c)
	r.tell(foresee(r.options.Workspace, call.Effects, false))
	return sync.OnceFunc(func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if r.observer == nil || !slices.Contains(r.open, c) {
			return
		}
		r.overdue = append(r.overdue, c)
		if err := r.endOverdue(context.WithoutCancel(ctx)); err != nil {
			r.notice(fmt.Sprintf("What the last call changed could not be recorded yet (%v). Undo will presume that all changes since are its own.", workspace.Cause(err)))
		}
	}), nil
}

const (
	// pulse is how often a recorder with an open call shows that it is alive.
	pulse = 2 * time.Second
	// afterlife is how long after its last pulse a killed call may have written.
	afterlife = 10 * time.Second
)

// beat goes on for as long as a call is open. The caller holds the mutex.
func (r *Recorder) beat(c *openCall) {
	if r.observer != nil && slices.Contains(r.open, c) && r.lock.Locked() {
		_ = os.Chtimes(r.lock.Path(), time.Time{}, time.Now())
		time.AfterFunc(pulse, func() {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.beat(c)
		})
	}
}

func (r *Recorder) start(ctx context.Context) (err error) {
	if r.observer != nil {
		return nil
	}
	l, err := ledgerOf(r.options.Session)
	if err != nil {
		return err
	}
	lock, p, err := l.takeOver(ctx, r.options)
	if err != nil {
		return err
	}
	r.lock, r.observer = lock, newObserver(l, r.options.Workspace, r.options.MaxBytes, p)
	r.lost = r.tell
	return nil
}

func (r *Recorder) endOverdue(ctx context.Context) error {
	for ; len(r.overdue) > 0; r.overdue = r.overdue[1:] {
		if err := r.end(ctx, r.overdue[0], false); err != nil {
			return err
		}
	}
	return nil
}

// tell names the first gaps of each kind.
func (r *Recorder) tell(gaps []gap) {
	gaps = slices.DeleteFunc(gaps, func(g gap) bool { return r.told[g.kind] })
	for _, g := range gaps {
		r.told[g.kind] = true
	}
	if len(gaps) > 0 {
		r.notice(sayUncovered(r.options.Workspace, gaps))
	}
}

func (r *Recorder) notice(text string) {
	if r.options.Notice != nil {
		r.options.Notice(text)
	}
}

// Close is called when the session ends.
func (r *Recorder) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.observer == nil {
		return
	}
	// Whatever fails here leaves calls open, and the ledger's next reader ends those.
	ctx := context.Background()
	if r.overdue = slices.Clone(r.open); r.endOverdue(ctx) == nil && len(r.trees) > 0 {
		_ = r.observe(ctx, look{scan: true, last: true})
	}
	_ = r.lock.Close()
	r.observer, r.overdue = nil, nil
}
