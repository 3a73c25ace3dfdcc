// Package store keeps an index of a tree's files, in whatever format.
//
// An index is a set of segments that never change. Each has a record for some
// files, under their versions, so a record either describes a file as it is now
// or is not found at all: an index can be incomplete, but not out of date. Any
// number of processes can therefore share one folder of segments.
package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cinch/servers/search/tree"
)

// A Format is one kind of index. S is a segment of it, once opened.
type Format[S any] struct {
	// Name must change with the layout, and with what the layout means.
	Name string
	// Cost estimates the work of indexing a file, in bytes. It is 0 for one that is left out.
	Cost func(*tree.File) int64
	// SegmentCost is how much goes into one segment.
	SegmentCost int64
	NewBuilder  func() Builder
	Open        func(Parts) (S, error)
}

// A Builder makes one segment.
type Builder interface {
	// Add makes the next record, even if it fails.
	Add(*tree.Reader, *tree.File) error
	Parts() [][]byte
}

// An Index is safe for concurrent use.
type Index[S any] struct {
	format Format[S]
	dir    string
	// covering lets one query at a time index what it lacks.
	covering sync.Mutex

	mu       sync.Mutex
	isLoaded bool
	segments []*segment[S]
	places   map[uint64]Place
	// failed holds the versions that could not be read.
	failed map[uint64]error
	view   *View[S]
}

type segment[S any] struct {
	content S
	// name is that of its file. One without is only in memory.
	name string
	// isSaved is also set for one that is in memory because it could not be written.
	isSaved bool
	// data is all of one that is in memory.
	data     []byte
	versions []uint64
}

// A Place is where a file's record is. Segment is -1 if it has none.
type Place struct{ Segment, Record int32 }

// A View is an index as it applies to one snapshot. It never changes.
type View[S any] struct {
	*tree.Snapshot
	Segments []Bound[S]
	// Places has an entry for each of the snapshot's files.
	Places []Place
	// Missing lists the positions of the regular files that have no record.
	Missing []int32
}

// Bound is a segment, and the position of each record's file in a snapshot. That
// is -1 for a file that has changed or gone.
type Bound[S any] struct {
	Content   S
	Positions []int32
	live      int
	segment   *segment[S]
}

// New returns the index of the tree below root. It reads nothing yet.
func New[S any](format Format[S], root string) *Index[S] {
	return &Index[S]{format: format, dir: folderFor(format.Name, root), places: map[uint64]Place{}, failed: map[uint64]error{}}
}

// IsEmpty reports whether there is no segment, here or in the cache.
func (x *Index[S]) IsEmpty() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.loadOnce()
	return len(x.segments) == 0
}

// View finds the records of a snapshot's files.
func (x *Index[S]) View(snapshot *tree.Snapshot) *View[S] {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.loadOnce(); x.view != nil && x.view.Snapshot == snapshot {
		return x.view
	}
	v := &View[S]{Snapshot: snapshot, Places: make([]Place, len(snapshot.Files))}
	for _, s := range x.segments {
		v.Segments = append(v.Segments, Bound[S]{Content: s.content, Positions: slices.Repeat([]int32{-1}, len(s.versions)), segment: s})
	}
	for i := range snapshot.Files {
		file := &snapshot.Files[i]
		if place, found := x.find(snapshot, i); found {
			v.Places[i], v.Segments[place.Segment].Positions[place.Record] = place, int32(i)
			v.Segments[place.Segment].live++
		} else if v.Places[i].Segment = -1; file.Type.IsRegular() {
			v.Missing = append(v.Missing, int32(i))
		}
	}
	x.view = v
	return v
}

// find first tries where the file stood in the last view, counting from either end.
// After one edit that saves nearly all the lookups, which miss the processor's cache.
func (x *Index[S]) find(snapshot *tree.Snapshot, i int) (place Place, found bool) {
	version := snapshot.Files[i].Version
	if last := x.view; last != nil {
		for _, at := range [...]int{i, i + len(last.Files) - len(snapshot.Files)} {
			if at >= 0 && at < len(last.Files) && last.Files[at].Version == version && last.Places[at].Segment >= 0 {
				return last.Places[at], snapshot.Versioned
			}
		}
	}
	place, found = x.places[version]
	return place, found && snapshot.Versioned
}

// Unreadable yields the files that a view lacks because they could not be read. Unless
// that was for lack of permission, they will be tried again.
func (x *Index[S]) Unreadable(v *View[S], yield func(position int32, err error)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, at := range v.Missing {
		if err := x.failed[v.Files[at].Version]; err != nil {
			if yield(at, err); !errors.Is(err, fs.ErrPermission) {
				delete(x.failed, v.Files[at].Version)
			}
		}
	}
}

// Discard removes a segment that has proved damaged. Its files count as missing.
func (x *Index[S]) Discard(damaged Bound[S]) { x.drop([]*segment[S]{damaged.segment}) }

func (x *Index[S]) loadOnce() {
	if !x.isLoaded {
		x.load()
		markUsed(x.dir)
	}
}

// load opens the segments that are new in the folder, and forgets those that are
// gone from it. A segment's file is closed once no view refers to it.
func (x *Index[S]) load() {
	x.isLoaded = true
	names := segmentNames(x.dir)
	x.forget(func(s *segment[S]) bool { return s.name != "" && !slices.Contains(names, s.name) })
	for _, name := range names {
		if slices.ContainsFunc(x.segments, func(s *segment[S]) bool { return s.name == name }) {
			continue
		}
		if err := x.addFile(name); err == ErrCorrupt {
			os.Remove(filepath.Join(x.dir, name))
		}
	}
}

func (x *Index[S]) addFile(name string) error {
	file, err := os.Open(filepath.Join(x.dir, name))
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		err = x.add(&segment[S]{name: name, isSaved: true}, file, size)
	}
	if err != nil {
		file.Close()
	}
	return err
}

func (x *Index[S]) addInMemory(data []byte, isSaved bool) error {
	return x.add(&segment[S]{data: data, isSaved: isSaved}, bytes.NewReader(data), int64(len(data)))
}

func (x *Index[S]) add(s *segment[S], data io.ReaderAt, size int64) error {
	parts, versions, err := decode(x.format.Name, data, size)
	if err != nil {
		return err
	}
	if s.content, err = x.format.Open(parts); err == nil {
		s.versions, x.segments = versions, append(x.segments, s)
		x.place(len(x.segments) - 1)
	}
	return err
}

// place lets a later segment's records stand for an earlier one's.
func (x *Index[S]) place(segment int) {
	for record, version := range x.segments[segment].versions {
		x.places[version] = Place{int32(segment), int32(record)}
	}
	delete(x.places, noVersion)
	x.view = nil
}

func (x *Index[S]) forget(unwanted func(*segment[S]) bool) {
	if !slices.ContainsFunc(x.segments, unwanted) {
		return
	}
	x.segments, x.view = slices.DeleteFunc(x.segments, unwanted), nil
	clear(x.places)
	for i := range x.segments {
		x.place(i)
	}
}

func (x *Index[S]) drop(segments []*segment[S]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.forget(func(s *segment[S]) bool { return slices.Contains(segments, s) })
	for _, s := range segments {
		if s.name != "" {
			os.Remove(filepath.Join(x.dir, s.name))
		}
	}
}

// SavedBytes returns the size of the index in the cache.
func (x *Index[S]) SavedBytes() int64 { return sizeOf(x.dir) }
