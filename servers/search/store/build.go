package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/sourcegraph/conc/pool"

	"cinch/internal/workspace"
	"cinch/servers/search/tree"
)

const (
	// noVersion marks a record whose file could not be read as it was listed.
	noVersion = 0
	// worthSaving is about what can be searched in 5 ms. Less is not saved.
	worthSaving = 16 << 20
	// maxScraps is how many small segments there may be before they are merged.
	maxScraps = 12
	lockRetry = 200 * time.Millisecond
)

// ErrFull means that an index alone would outgrow the cache.
var ErrFull = errors.New("the index has reached the size limit of the cache")

// A Job says how to bring an index up to date.
type Job struct {
	// Hides picks the files that must not be read.
	Hides func(path string) bool
	// CacheBytes limits all indexes together.
	CacheBytes int64
	// MemoryBytes is how much to keep in memory if the cache cannot be written.
	MemoryBytes int
	// Workers is all processors if it is 0.
	Workers int
	// Waiting, if set, is told that another process is at the same work.
	Waiting func()
	// Progress, if set, is told the cost that is done, and all of it.
	Progress func(done, total int64)
}

// work is the files to index, and the segments that they make needless.
type work[S any] struct {
	files    []*tree.File
	cost     int64
	replaces []*segment[S]
}

// plan takes the missing files, and those of segments that are mostly dead or
// too many. To be saved, files must also be taken from segments in memory.
func (x *Index[S]) plan(v *View[S], job Job, saved bool) (w work[S]) {
	positions := slices.Clone(v.Missing)
	scraps := len(slices.DeleteFunc(slices.Clone(v.Segments), func(b Bound[S]) bool { return b.segment.isSaved != saved || !x.isScrap(v, b) }))
	for _, b := range v.Segments {
		if saved && !b.segment.isSaved || saved == b.segment.isSaved && (b.isMostlyDead() || scraps > maxScraps && x.isScrap(v, b)) {
			positions, w.replaces = append(positions, b.Positions...), append(w.replaces, b.segment)
		}
	}
	slices.Sort(positions)
	x.mu.Lock()
	positions = slices.DeleteFunc(positions, func(at int32) bool { return at < 0 || x.failed[v.Files[at].Version] != nil })
	x.mu.Unlock()
	for _, at := range positions {
		file := &v.Files[at]
		if cost := x.format.Cost(file); cost > 0 && !job.Hides(file.Path) {
			w.files, w.cost = append(w.files, file), w.cost+cost
		}
	}
	return w
}

func (b Bound[S]) isMostlyDead() bool { return b.live*2 < len(b.Positions) }

func (x *Index[S]) isScrap(v *View[S], b Bound[S]) bool {
	lacking := x.format.SegmentCost / 8
	for i := 0; i < len(b.Positions) && lacking > 0; i++ {
		if b.Positions[i] >= 0 {
			lacking -= x.format.Cost(&v.Files[b.Positions[i]])
		}
	}
	return lacking > 0
}

// Cover returns a view that lacks no file, after indexing the missing ones in
// memory. If they would cost more than limit, it reports that the view is partial.
func (x *Index[S]) Cover(ctx context.Context, snapshot *tree.Snapshot, job Job, limit int64) (v *View[S], complete bool) {
	x.covering.Lock()
	defer x.covering.Unlock()
	if v = x.View(snapshot); len(v.Missing) == 0 {
		return v, snapshot.Versioned
	}
	if !snapshot.Versioned || x.costsMore(v, job, limit) {
		return v, false
	}
	w := x.plan(v, job, false)
	if len(w.files) == 0 {
		return v, true
	}
	err := x.build(ctx, w, job, func(data []byte) error { return x.addInMemory(data, false) })
	return x.View(snapshot), err == nil
}

func (x *Index[S]) costsMore(v *View[S], job Job, limit int64) bool {
	for _, at := range v.Missing {
		if file := &v.Files[at]; !job.Hides(file.Path) {
			if limit -= x.format.Cost(file); limit < 0 {
				return true
			}
		}
	}
	return false
}

// IsBehind reports whether [Index.Save] has work to do.
func (x *Index[S]) IsBehind(snapshot *tree.Snapshot, job Job) bool {
	return x.plan(x.View(snapshot), job, true).cost >= worthSaving
}

// Save indexes what the cache lacks of a tree, if that is enough to gain by.
func (x *Index[S]) Save(ctx context.Context, t *tree.Tree, job Job) error {
	_ = os.MkdirAll(x.dir, 0o700) // writing a segment reports the failure
	lock := flock.New(filepath.Join(x.dir, "lock"))
	defer lock.Close()
	if err := x.awaitLock(ctx, lock, job.Waiting); err != nil {
		return err
	}
	snapshot := t.Snapshot(ctx, tree.Versions)
	if slices.ContainsFunc(snapshot.Files, func(f tree.File) bool { return f.Unsettled }) { // their records would be of no use
		time.Sleep(tree.Tick)
		snapshot = t.Snapshot(ctx, tree.Versions)
	}
	if !snapshot.Versioned {
		return ctx.Err()
	}
	if !x.IsBehind(snapshot, job) {
		return nil
	}
	keep := func(data []byte) error {
		err := x.addToCache(data, job.CacheBytes)
		if err != nil && err != ErrFull && x.bytesInMemory()+len(data) <= job.MemoryBytes {
			return x.addInMemory(data, true)
		}
		return err
	}
	if err := x.saveAsTheyAre(x.View(snapshot), keep); err != nil {
		return err
	}
	w := x.plan(x.View(snapshot), job, true)
	// What is saved anew must not count against the limit twice.
	x.drop(slices.DeleteFunc(slices.Clone(w.replaces), func(s *segment[S]) bool { return !s.isSaved }))
	return x.build(ctx, w, job, keep)
}

// saveAsTheyAre spares building again the large segments that [Index.Cover] made.
func (x *Index[S]) saveAsTheyAre(v *View[S], keep func([]byte) error) error {
	for _, b := range v.Segments {
		if !b.segment.isSaved && !b.isMostlyDead() && !x.isScrap(v, b) {
			x.mu.Lock()
			err := keep(b.segment.data)
			if x.mu.Unlock(); err != nil {
				return err
			}
			x.drop([]*segment[S]{b.segment})
		}
	}
	return nil
}

// awaitLock takes over the segments of the process that has the lock, as they appear.
// As the lock only saves work, a file system without locks is no obstacle.
func (x *Index[S]) awaitLock(ctx context.Context, lock *flock.Flock, waiting func()) error {
	for ; ; waiting = nil {
		locked, err := lock.TryLock()
		x.mu.Lock()
		x.load()
		if x.mu.Unlock(); locked || err != nil {
			return nil
		}
		if waiting != nil {
			waiting()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockRetry):
		}
	}
}

func (x *Index[S]) bytesInMemory() (size int) {
	for _, s := range x.segments {
		size += len(s.data)
	}
	return size
}

func (x *Index[S]) addToCache(data []byte, limit int64) error {
	if !makeRoom(x.dir, int64(len(data)), limit) {
		return ErrFull
	}
	name := fmt.Sprintf("%016x-%d%s", time.Now().UnixNano(), os.Getpid(), segmentSuffix)
	if err := workspace.WritePrivate(filepath.Join(x.dir, name), data); err != nil {
		return err
	}
	return x.addFile(name)
}

// build calls keep, with the index locked, for each segment as soon as it is made.
func (x *Index[S]) build(ctx context.Context, w work[S], job Job, keep func([]byte) error) error {
	workers := job.Workers
	if workers == 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	var done atomic.Int64
	progress := func(file *tree.File) {
		if job.Progress != nil {
			job.Progress(done.Add(x.format.Cost(file)), w.cost)
		}
	}
	tasks := pool.New().WithMaxGoroutines(workers).WithContext(ctx).WithCancelOnError().WithFirstError()
	for _, files := range x.split(w, workers) {
		tasks.Go(func(ctx context.Context) error {
			data, err := x.buildSegment(ctx, files, progress)
			if err != nil {
				return err
			}
			x.mu.Lock()
			defer x.mu.Unlock()
			return keep(data)
		})
	}
	err := tasks.Wait()
	if err == nil {
		x.drop(w.replaces)
	}
	return err
}

// split makes shares of equal cost, as many for each worker.
func (x *Index[S]) split(w work[S], workers int) (shares [][]*tree.File) {
	const leastShare = 256 << 10
	rounds := (w.cost-1)/(x.format.SegmentCost*int64(workers)) + 1
	share := max(w.cost/(rounds*int64(workers))+1, leastShare)
	start, cost := 0, int64(0)
	for i, file := range w.files {
		if cost += x.format.Cost(file); cost >= share || i == len(w.files)-1 {
			shares, start, cost = append(shares, w.files[start:i+1]), i+1, 0
		}
	}
	return shares
}

func (x *Index[S]) buildSegment(ctx context.Context, files []*tree.File, progress func(*tree.File)) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var reader tree.Reader
	builder, versions := x.format.NewBuilder(), make([]uint64, len(files))
	for i, file := range files {
		switch err := builder.Add(&reader, file); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && !errors.Is(err, tree.ErrBinary):
			x.mu.Lock()
			x.failed[file.Version] = err
			x.mu.Unlock()
		case !reader.Outdated:
			versions[i] = file.Version
		}
		progress(file)
	}
	return encode(x.format.Name, builder.Parts(), versions), nil
}
