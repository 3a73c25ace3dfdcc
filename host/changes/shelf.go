package changes

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cinch/host/changes/tree"
)

// A shelf is all the ledgers, the latest first. Each is read only as far as is needed, and once.
type shelf []shelved

type shelved struct {
	ledger
	// until is no earlier than its last record.
	until time.Time
	first func() record
	past  func() (*past, error)
}

func allLedgers() (all shelf) {
	const coarsestClock = 2 * time.Second
	entries, _ := os.ReadDir(ledgerFolder())
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ledgerSuffix); ok {
			if info, err := entry.Info(); err == nil {
				l := ledger(id)
				all = append(all, shelved{l, info.ModTime().Add(coarsestClock), sync.OnceValue(l.first), sync.OnceValues(l.read)})
			}
		}
	}
	slices.SortFunc(all, func(a, b shelved) int { return cmp.Or(b.until.Compare(a.until), cmp.Compare(b.ledger, a.ledger)) })
	return all
}

// first is empty if the line is torn.
func (l ledger) first() (r record) {
	if file, err := os.Open(l.path()); err == nil {
		defer file.Close()
		line, _ := bufio.NewReader(file).ReadBytes('\n')
		_ = json.Unmarshal(line, &r)
	}
	return r
}

// A span is the time in which a step, an undo or a redo may have written.
type span struct{ time, ended time.Time }

func (s span) length() time.Duration { return s.ended.Sub(s.time) }

func (s span) overlaps(other span) bool {
	return !s.ended.Before(other.time) && !other.ended.Before(s.time)
}

// A write is a change that some ledger has recorded.
type write struct {
	tree.Change
	span
	// command is set if the change is only presumed to be its own.
	command *step
}

// claim is 2 if a command names a path, or a folder above it, to write; 1 if it merely mentions it.
func (s *step) claim(path string) int {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if s.pins[tree.Name(dir)]&tree.PinAll != 0 {
			return 2
		}
	}
	return min(int(s.pins[tree.Name(path)]), 1)
}

// disown takes from the session's commands what other sessions' edits, applies, undos and redos
// wrote while they ran. Of two commands that both saw a change, the one that names its path keeps
// it, or else the shorter.
func (h *History) disown(ledgers func() shelf) {
	items := slices.DeleteFunc(slices.Clone(h.items), func(it *item) bool {
		return it.origin != presumed || it.status == takenBack || it.isGone
	})
	if len(items) == 0 {
		return
	}
	whole := span{items[0].step.time, h.time}
	for _, it := range items {
		if it.step.time.Before(whole.time) {
			whole.time = it.step.time
		}
	}
	byPath := ledgers().writes(whole, h.ledger)
	for _, it := range items {
		var theirs []write
		for _, w := range byPath[it.Path] {
			if w.overlaps(it.step.span) && (w.command == nil || cmp.Or(cmp.Compare(w.command.claim(it.Path), it.step.claim(it.Path)), cmp.Compare(it.step.length(), w.length())) > 0) {
				theirs = append(theirs, w)
			}
		}
		if len(theirs) == 0 {
			continue
		}
		// What only leads up to this change, or on from it, is no part of it.
		if before, after := theirs[0].Before, theirs[len(theirs)-1].After; before != after && after != it.Before && before != it.After {
			it.origin = between
		}
	}
}

// writes returns, by path and in order, at least those of a span.
func (s shelf) writes(during span, except ledger) map[string][]write {
	var all []write
	for _, l := range s {
		if l.until.Before(during.time) {
			break
		} else if l.ledger == except || l.first().Time.After(during.ended) {
			continue
		}
		p, err := l.past()
		if err != nil {
			continue
		}
		for _, it := range p.items {
			if it.origin == presumed {
				all = append(all, write{it.Change, it.step.span, it.step})
			} else if it.origin == exact && !it.isMark() {
				all = append(all, write{it.Change, it.step.span, nil})
			}
		}
		for _, r := range p.restores {
			for _, c := range r.changes {
				all = append(all, write{Change: c, span: r.span})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b write) int { return a.ended.Compare(b.ended) })
	byPath := map[string][]write{}
	for _, w := range all {
		byPath[w.Path] = append(byPath[w.Path], w)
	}
	return byPath
}
