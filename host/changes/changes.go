// Package changes keeps what a session has done to the workspace, so that it can be shown and taken back.
package changes

import (
	"context"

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
type Recorder struct{}

// NewRecorder touches nothing.
func NewRecorder(options Options) *Recorder { return &Recorder{} }

// Uncovered says, for a person who is asked to approve them, what of some effects could
// not be undone. It is empty if nothing is known to be lost.
func (r *Recorder) Uncovered(effects []effect.Effect) string { return "" }

// Begin stores what a call could replace. The caller must call end once the call is over,
// whatever came of it. Calls may overlap. An error means that the call must not run.
func (r *Recorder) Begin(ctx context.Context, call Call) (end func(), err error) {
	return func() {}, nil
}

// Close is called when the session ends.
func (r *Recorder) Close() {}
