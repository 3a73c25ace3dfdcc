package tree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cinch/host/changes/store"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// A Scan says what to capture besides all that is not ignored.
type Scan struct {
	Pins Pins
	// Sticky captures all that the earlier tree did, even if it is ignored by now.
	Sticky bool
	// OwnCopies borrows nothing from git.
	OwnCopies bool
}

// Run captures a root, and reads only what differs from an earlier tree, which may be
// the zero one. It also returns how many bytes found no room in the store.
func (o Scan) Run(ctx context.Context, s *store.Store, root string, earlier Tree) (tree Tree, refused int64, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	sc := &scanner{
		Scan: o, ctx: ctx, fail: fail, store: s, start: time.Now(), allowance: newAllowance(),
		workers: make(chan struct{}, 2*runtime.GOMAXPROCS(0)),
		own:     []string{workspace.Real(xdg.State()), workspace.Real(xdg.Cache()), workspace.Real(xdg.Worktrees())},
	}
	if earlier.top.below, err = earlier.top.open(s); err != nil || earlier.Root == "" {
		earlier.top = entry{}
	}
	sc.lender = newLender(ctx, root, earlier, o.OwnCopies)
	top := sc.folder(topPlace(root, o.Pins), entry{State: State{Kind: Folder}}, earlier.top)
	if top.Kind != Folder { // it is gone, or closed to us
		top = sc.save(entry{State: State{Kind: Folder}}, &folder{})
	}
	return Tree{root, top}, sc.refused.Load(), context.Cause(ctx)
}

type scanner struct {
	Scan
	ctx       context.Context
	fail      func(error)
	store     *store.Store
	lender    lender
	allowance *allowance
	start     time.Time
	workers   chan struct{}
	// own are cinch's folders, which may lie in the workspace.
	own     []string
	refused atomic.Int64
	buffers sync.Pool
}

// folder fills in e from the disk. old is what the earlier tree had there.
func (sc *scanner) folder(at place, e, old entry) entry {
	was, err := old.open(sc.store)
	if err != nil {
		was = &folder{}
	}
	now, err := sc.list(&at, was)
	if err != nil {
		if e.State = (State{Kind: Unreadable}); isAbsent(err) {
			e.Kind = Absent
		}
		return e
	}
	sc.descend(at, now, was)
	if slices.ContainsFunc(now.entries, func(e entry) bool { return e.Kind == Absent }) {
		now.key, now.entries = 0, slices.DeleteFunc(slices.Clone(now.entries), func(e entry) bool { return e.Kind == Absent })
	}
	if at.isTop {
		now.head = sc.lender.head
	}
	if old.Kind == Folder && now.key == was.key && now.index == was.index && now.head == was.head && now.key != 0 &&
		slices.EqualFunc(now.entries, was.entries, func(a, b entry) bool { a.below = b.below; return a == b }) {
		e.Hash, e.below = old.Hash, now
		return e
	}
	return sc.save(e, now)
}

func (sc *scanner) save(e entry, f *folder) entry {
	data := f.encode()
	e.Hash, e.below = store.Sum(data), f
	sc.put(e.Hash, data)
	return e
}

func (sc *scanner) put(hash store.Hash, data []byte) {
	if err := sc.store.Put(hash, data); err != nil {
		sc.fail(err)
	}
}

// list returns a folder with all done but the folders in it. Unless something in it has
// changed, it shares its entries with was.
func (sc *scanner) list(at *place, was *folder) (*folder, error) {
	if err := sc.ctx.Err(); err != nil {
		return nil, err
	}
	dir, err := openFolder(at.path)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	self, err := dir.lstat(".")
	if err != nil {
		return nil, err
	}
	// If the folder still has the key, it still has the names, and two looks are spared.
	outer := *at
	if at.enter(func(name string) bool { return was.find(name).Kind != Absent }); mix(self.stamp(), at.rules) != was.key {
		*at = outer
		at.enter(func(name string) bool {
			_, err := dir.lstat(name)
			return err == nil
		})
	}
	now := &folder{key: mix(self.stamp(), at.rules), index: was.index, entries: was.entries}
	shared := now.key == was.key && (was.index == 0 || was.index == at.index)
	if !shared {
		if now.entries, now.index, err = at.names(); err != nil {
			return nil, err
		}
		now.entries = slices.DeleteFunc(now.entries, func(e entry) bool { return slices.Contains(sc.own, at.join(e.name)) })
	}
	if self.isYoung(sc.start) {
		now.key = 0
	}
	for i, listed := range now.entries {
		old := listed
		if !shared {
			old = was.find(listed.name)
		}
		if e := sc.entry(at, dir, entry{name: listed.name, ignored: listed.ignored}, old); e != listed {
			now.set(i, e, was)
		}
	}
	return now, nil
}

// set copies the entries first if they are still those of was.
func (f *folder) set(i int, e entry, was *folder) {
	if len(was.entries) > 0 && &f.entries[0] == &was.entries[0] {
		f.entries = slices.Clone(f.entries)
	}
	f.entries[i] = e
}

// descend scans the folders in now, at the same time as far as workers are free.
func (sc *scanner) descend(at place, now, was *folder) {
	var group sync.WaitGroup
	done := map[int]*entry{}
	for i, e := range now.entries {
		if e.Kind != Folder {
			continue
		}
		result := new(entry)
		done[i] = result
		scan := func() {
			old := was.find(e.name)
			if child, ok := sc.reach(at, e, old); ok {
				*result = sc.folder(child, e, old)
			} else {
				*result = entry{name: e.name, ignored: true, State: State{Kind: Ignored}}
			}
		}
		select {
		case sc.workers <- struct{}{}:
			group.Go(func() { scan(); <-sc.workers })
		default:
			scan()
		}
	}
	group.Wait()
	for i, e := range done {
		now.set(i, *e, was)
	}
}

// reach decides whether a folder is entered, and whether all in it is then captured.
func (sc *scanner) reach(at place, e, old entry) (place, bool) {
	child := at.child(e.name)
	pin := sc.Pins[child.path]
	child.named = child.named || pin&PinAll != 0
	if e.ignored && !child.paid && (child.named || pin&PinIfIgnored != 0) {
		child.paid = sc.allowance.takeFolder(child.path)
		child.named = child.paid
	}
	return child, !e.ignored || child.paid || pin&PinEntry != 0 || sc.Sticky && old.Kind == Folder
}

// entry fills in e from the disk, all but a folder's content.
func (sc *scanner) entry(at *place, dir handle, e, old entry) entry {
	if e.name == ".git" {
		e.Kind, e.stamp = GitData, at.history
		return e
	}
	now, err := dir.lstat(e.name)
	switch {
	case isAbsent(err):
		return e
	case err != nil:
		e.Kind = Unreadable
		return e
	case now.mode.IsDir():
		e.State = State{Kind: Folder, Mode: now.mode & modeBits}
		return e
	}
	e.stamp, e.young = now.stamp(), now.isYoung(sc.start)
	if e.ignored && !sc.covers(at, e.name, now.size, old) {
		e.Kind, e.young = Ignored, false
		return e
	}
	if e.stamp == old.stamp && !old.young {
		if old.Kind == NoRoom && !sc.store.Fits(now.size) {
			sc.refused.Add(now.size)
			return old
		}
		if old.HasContent() && (old.loan == "" || sc.lender.stillLends(old.loan)) {
			e.State, e.loan = old.State, old.loan
			return e
		}
	}
	return sc.capture(at.join(e.name), e, now)
}

// covers decides whether an ignored file is captured.
func (sc *scanner) covers(at *place, name string, size int64, old entry) bool {
	if at.paid || sc.Sticky && old.HasContent() {
		return true
	}
	if len(sc.Pins) == 0 {
		return false
	}
	pin := sc.Pins[at.join(name)]
	return pin&PinEntry != 0 || pin != 0 && size <= smallFileBytes || (pin != 0 || at.named) && sc.allowance.take(1, size)
}

func (sc *scanner) capture(path string, e entry, now status) entry {
	if sc.ctx.Err() != nil {
		return e
	}
	buffer, ok := sc.buffers.Get().(*[]byte)
	if !ok {
		buffer = new([]byte)
	}
	defer sc.buffers.Put(buffer)
	var data []byte
	if e.State, data = read(path, now.mode, now.size, *buffer); !e.HasContent() {
		return e
	}
	*buffer = data
	if e.loan = sc.lender.lend(data); e.loan != "" {
		return e
	}
	if sc.store.Fits(e.Size) {
		sc.put(e.Hash, data)
	} else if !sc.store.Has(e.Hash, e.Size) {
		sc.refused.Add(cmp.Or(e.Size, 1))
		e.State = State{Kind: NoRoom}
	}
	return e
}

// names lists a folder anew. It also returns the version of git's index, if that had a say.
func (p *place) names() (entries []entry, index uint64, err error) {
	listing, err := p.listing()
	entries = make([]entry, 0, len(listing.Entries)+1)
	for _, e := range listing.Entries {
		if entries = append(entries, entry{name: e.Name(), ignored: e.Ignored}); e.Excluded {
			index = p.index
		}
	}
	if listing.HasGit {
		entries = append(entries, entry{name: ".git"})
		slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	}
	return entries, index, err
}

func (p *place) join(name string) string {
	if os.IsPathSeparator(p.path[len(p.path)-1]) {
		return p.path + name
	}
	return p.path + string(filepath.Separator) + name
}
