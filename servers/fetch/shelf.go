package fetch

import (
	"slices"
	"sync"
	"time"

	"cinch/internal/policy"
)

const (
	maxShelfBytes = 32 << 20
	// queryLife is how long a public page answers further queries.
	queryLife = 5 * time.Minute
)

// A shelf keeps the pages of which one agent has seen only a part, so that the
// other parts are of the same text and need neither a request nor an approval.
type shelf struct {
	mu sync.Mutex
	// visits are finished, and the oldest is first.
	visits []*visit
}

// reuse returns the finished visit that can stand for v, or else v.
func (s *shelf) reuse(v *visit, args fetchArgs) *visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, old := range s.visits {
		// A page on a development server changes with each edit.
		isFresh := old.route.zone == policy.Public && time.Since(old.keptAt) < queryLife
		if old.asked == v.asked && (args.Offset > 0 || args.Query != "" && isFresh) {
			return old
		}
	}
	return v
}

// replace drops the older copy of a page that was just fetched, and keeps the new one if told to.
func (s *shelf) replace(v *visit, keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visits = slices.DeleteFunc(s.visits, func(old *visit) bool { return old.asked == v.asked })
	if keep {
		v.keptAt, s.visits = time.Now(), append(s.visits, v)
	}
	size := 0
	for i, old := range slices.Backward(s.visits) {
		if size += len(old.page.text); size > maxShelfBytes && old != v {
			s.visits = slices.Delete(s.visits, 0, i+1)
			return
		}
	}
}
