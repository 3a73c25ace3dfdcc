package loop

import (
	_ "embed"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"cinch/internal/event"
	"cinch/internal/workspace"
)

const (
	nudgeAt, stopAt = 3, 6
	// longestCycle is how many different rounds a loop may go through and still be seen.
	longestCycle = 3
	// A round that takes waitingTime is waiting for something, which may well take several.
	waitingTime = 10 * time.Second
)

//go:embed nudge.md
var nudge string

// repeats notices rounds that have the same calls and results as before, with nothing
// new in between. So running the same failing test after each edit is no repeat.
type repeats struct {
	round maphash.Hash
	began time.Time
	// known holds the last few different rounds, and recent all since the last of those.
	known, recent []uint64
	isNudged      bool
}

func (r *repeats) begin(calls []event.Call) {
	r.round.Reset()
	for _, call := range calls {
		maphash.WriteComparable(&r.round, [2]string{call.Name, call.Arguments})
	}
	r.began = time.Now()
}

func (r *repeats) add(result *event.Message) {
	maphash.WriteComparable(&r.round, workspace.WithoutJobLogNames(result.Text))
	for _, image := range result.Images {
		_, _ = r.round.Write(image.Data) // it never fails
	}
}

// end has a nudge recorded, or else fails, once a round has come too often.
func (r *repeats) end(record func(*event.Message) error) error {
	round := r.round.Sum64()
	if !slices.Contains(r.known, round) || time.Since(r.began) >= waitingTime {
		r.recent, r.isNudged, r.known = nil, false, append(r.known[max(0, len(r.known)+1-longestCycle):], round)
	}
	r.recent = append(r.recent, round)
	switch times := len(slices.DeleteFunc(slices.Clone(r.recent), func(other uint64) bool { return other != round })); {
	case times >= stopAt:
		return fmt.Errorf("%w: the model made the same calls with the same results %d times", ErrOutOfBudget, times)
	case times == nudgeAt && !r.isNudged:
		r.isNudged = true
		return record(&event.Message{Role: event.User, Context: strings.TrimSpace(nudge)})
	}
	return nil
}
