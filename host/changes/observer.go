package changes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/workspace"
)

// An observer keeps a view of the disk. Whenever a call begins or ends it looks again, and puts
// each difference down to the calls that were open. Its view moves on only with the ledger.
type observer struct {
	ledger ledger
	ws     workspace.Workspace
	room   room
	// lost, if set, is told of what a call has changed beyond recall.
	lost func([]gap)

	// The view is the trees of the last scan, and the states of paths that were seen since.
	trees  map[string]tree.Tree
	states map[tree.Name]tree.State

	open     []*openCall
	lastCall int
	edited   tree.Pins
	// requestTimes has when each request's first call began.
	requestTimes map[int]time.Time
	// builtHere has the ignored paths that calls have made, whose loss is no news.
	builtHere map[string]bool
	// dead is, for killed calls, the time by which they had surely stopped.
	dead time.Time
}

func newObserver(l ledger, ws workspace.Workspace, limit int64, p *past) *observer {
	return &observer{
		ledger: l, ws: ws, room: room{limit: limit}, lastCall: p.lastCall, edited: p.edited(),
		states: map[tree.Name]tree.State{}, builtHere: map[string]bool{}, requestTimes: map[int]time.Time{},
	}
}

// A look is one occasion to observe.
type look struct {
	// At most one of begins and ends is set.
	begins, ends *openCall
	scan         bool
	// last saves the trees for the next process.
	last   bool
	killed bool
}

func (o *observer) begin(ctx context.Context, c *openCall) error {
	c.Call = o.lastCall + 1
	if err := o.observe(ctx, look{begins: c, scan: c.Scans}); err != nil {
		return err
	}
	o.open, o.lastCall, c.Time = append(o.open, c), c.Call, time.Now()
	o.requestTimes[c.Request] = cmp.Or(o.requestTimes[c.Request], c.Time)
	return nil
}

func (o *observer) end(ctx context.Context, c *openCall, killed bool) error {
	if err := o.observe(ctx, look{ends: c, scan: c.Scans, killed: killed}); err != nil {
		return err
	}
	o.open = slices.DeleteFunc(o.open, func(other *openCall) bool { return other == c })
	return nil
}

// observe tries a second time if it had to make room.
func (o *observer) observe(ctx context.Context, l look) error {
	err := o.try(ctx, l, o.room.mayEvict())
	if full, ok := errors.AsType[errFull](err); ok {
		o.room.make(ctx, full)
		err = o.try(ctx, l, false)
	}
	return err
}

// A sight is the outcome of a look.
type sight struct {
	trees   map[string]tree.Tree
	states  map[tree.Name]tree.State
	changes []tree.Change
	arrived map[string]bool
	refused int64
}

func (o *observer) try(ctx context.Context, l look, mayEvict bool) error {
	s, err := store.Open(ctx, o.room.limit)
	if err != nil {
		return err
	}
	defer s.Close()
	seen, err := o.see(ctx, s, l)
	if err != nil {
		return err
	}
	if mayEvict && !l.killed && !s.Fits(seen.refused) {
		return errFull{seen.refused}
	}
	if err := o.ledger.append(o.ws.Dir, o.records(l, seen)...); err != nil {
		return err
	}
	o.room.note(s, seen.refused)
	o.report(s, l, seen)
	if l.scan {
		if !l.killed && (o.trees == nil || l.last) {
			for _, t := range seen.trees {
				saveLatest(t)
			}
		}
		o.trees = seen.trees
		clear(o.states)
	}
	maps.Copy(o.states, seen.states)
	for path := range seen.states {
		o.edited.Add(string(path), tree.PinEntry)
	}
	return nil
}

func (o *observer) see(ctx context.Context, s *store.Store, l look) (seen sight, err error) {
	calls := slices.DeleteFunc([]*openCall{l.begins, l.ends}, func(c *openCall) bool { return c == nil })
	changed := map[string]tree.Change{}
	if l.scan {
		calls = append(calls, o.open...)
		if err := o.scan(ctx, s, calls, &seen, changed); err != nil {
			return seen, err
		}
	}
	seen.states = map[tree.Name]tree.State{}
	for _, c := range calls {
		for _, name := range c.Watched {
			path := string(name)
			if seen.states[name], err = tree.Capture(s, path); err != nil {
				return seen, err
			}
			delete(changed, path)
			if before, ok := o.view(s, path); ok && before != seen.states[name] {
				changed[path] = tree.Change{Path: path, Before: before, After: seen.states[name]}
			}
		}
	}
	seen.changes = slices.Collect(maps.Values(changed))
	tree.Sort(seen.changes)
	if c := o.scanningCall(l.ends); c != nil {
		seen.arrived = o.arrivals(s, c, seen.changes)
	}
	for _, t := range o.trees {
		if err := t.Recall(ctx, s, seen.changes); err != nil {
			return seen, err
		}
	}
	return seen, nil
}

func (o *observer) scan(ctx context.Context, s *store.Store, calls []*openCall, seen *sight, changed map[string]tree.Change) error {
	scan := tree.Scan{Pins: maps.Clone(o.edited), Sticky: o.scanningCall(nil) != nil}
	for _, c := range calls {
		scan.OwnCopies = scan.OwnCopies || c.threatensGit
		for path, pin := range c.Pins {
			scan.Pins.Add(string(path), pin)
		}
	}
	seen.trees = map[string]tree.Tree{}
	for _, root := range (workspace.Workspace{Roots: o.ws.Roots}).Trees() {
		if root == "" {
			continue
		}
		earlier, ok := o.trees[root]
		if !ok {
			earlier = latestTree(root)
		}
		now, refused, err := scan.Run(ctx, s, root, earlier)
		if err != nil {
			return err
		}
		seen.trees[root], seen.refused = now, seen.refused+refused
		changes, err := o.trees[root].Diff(s, now)
		if err != nil && !errors.Is(err, store.ErrMissing) {
			return err
		}
		for _, c := range changes {
			changed[c.Path] = c
		}
		for name, before := range o.states {
			if after, ok := now.Lookup(s, string(name)); ok {
				if changed[string(name)] = (tree.Change{Path: string(name), Before: before, After: after}); before == after {
					delete(changed, string(name))
				}
			}
		}
	}
	return nil
}

func (o *observer) view(s *store.Store, path string) (tree.State, bool) {
	if state, ok := o.states[tree.Name(path)]; ok {
		return state, true
	}
	for _, t := range o.trees {
		if state, ok := t.Lookup(s, path); ok {
			return state, true
		}
	}
	return tree.State{}, false
}

// scanningCall returns an open call that may change anything: the one that ends if that is such.
func (o *observer) scanningCall(ends *openCall) *openCall {
	for _, c := range slices.Insert(slices.Clone(o.open), 0, ends) {
		if c != nil && c.Scans {
			return c
		}
	}
	return nil
}

// blame returns the call that a change is put down to or, between calls, the last one.
func (o *observer) blame(l look, path string) (call int, how origin) {
	watcher := l.ends
	if watcher == nil || !watcher.watches(path) {
		watcher = nil
		if i := slices.IndexFunc(o.open, func(c *openCall) bool { return c.watches(path) }); i >= 0 {
			watcher = o.open[i]
		}
	}
	switch {
	case l.killed && tree.ChangedAfter(path, o.dead):
		return o.lastCall, between
	case watcher != nil && l.killed:
		return watcher.Call, presumed
	case watcher != nil:
		return watcher.Call, exact
	}
	if c := o.scanningCall(l.ends); c != nil {
		return c.Call, presumed
	}
	return o.lastCall, between
}

func (o *observer) records(l look, seen sight) (records []record) {
	for _, c := range seen.changes {
		call, how := o.blame(l, c.Path)
		if how == between && !c.Captured() {
			continue
		}
		i := slices.IndexFunc(records, func(r record) bool { return r.Call == call && r.Origin == how })
		if i < 0 {
			i, records = len(records), append(records, record{Type: typeChanges, Call: call, Origin: how})
		}
		records[i].Changes = append(records[i].Changes, change{Path: tree.Name(c.Path), Before: c.Before, After: c.After, Arrived: seen.arrived[c.Path]})
	}
	view := record{Type: typeSeen, States: seen.states, Trees: map[tree.Name]store.Hash{}}
	for root, t := range seen.trees {
		view.Trees[tree.Name(root)] = t.Hash()
	}
	switch records = append(records, view); {
	case l.begins != nil:
		records = append(records, l.begins.record)
	case l.ends != nil:
		records = append(records, record{Type: typeEnd, Call: l.ends.Call, Killed: l.killed})
	}
	return records
}

// report is silent about what builds do: making and changing ignored files, and removing their own.
func (o *observer) report(s *store.Store, l look, seen sight) {
	var gaps []gap
	if seen.refused > 0 {
		gaps = append(gaps, gap{kind: tree.NoRoom})
	}
	for _, c := range seen.changes {
		switch _, how := o.blame(l, c.Path); {
		case how == between:
		case c.After.Kind == tree.Ignored || c.After.Kind == tree.GitData:
			o.builtHere[c.Path] = o.builtHere[c.Path] || c.Before.Kind == tree.Absent
		case !c.Captured() && !o.builtHere[c.Path]:
			gaps = append(gaps, gapOf(c))
		case c.Before.HasContent() && !s.Has(c.Before.Hash, c.Before.Size):
			gaps = append(gaps, gap{c.Path, missing})
		}
	}
	if o.lost != nil {
		o.lost(gaps)
	}
}

// endKilledCalls returns a ledger's past once no call is open in it. The caller holds its lock.
func endKilledCalls(ctx context.Context, l ledger, limit int64) (*past, error) {
	p, err := l.read()
	if err != nil || len(p.open) == 0 {
		return p, err
	}
	o := newObserver(l, workspace.Workspace{Dir: p.workspace}, limit, p)
	o.states, o.trees, o.dead = p.states, map[string]tree.Tree{}, time.Now()
	if info, err := os.Stat(l.lock().Path()); err == nil {
		o.dead = info.ModTime().Add(afterlife)
	}
	for root, hash := range p.trees {
		// A root that is not there, as on a disk that is not mounted, was not emptied by the call.
		if workspace.IsFolder(string(root)) {
			o.ws.Roots, o.trees[string(root)] = append(o.ws.Roots, string(root)), tree.At(string(root), hash)
		}
	}
	for _, begin := range p.open {
		o.open = append(o.open, &openCall{record: begin})
	}
	for len(o.open) > 0 {
		if err := o.end(ctx, o.open[len(o.open)-1], true); err != nil {
			return nil, err
		}
	}
	return l.read()
}
