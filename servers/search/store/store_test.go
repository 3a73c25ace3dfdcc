package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sourcegraph/conc"

	"cinch/internal/workspace"
	"cinch/servers/search/tree"
)

// copier keeps each file's text as a part.
type copier struct {
	parts [][]byte
	reads *atomic.Int32
}

func (c *copier) Add(reader *tree.Reader, file *tree.File) error {
	text, err := reader.Whole(file)
	c.parts = append(c.parts, slices.Clone(text))
	c.reads.Add(1)
	return err
}

func (c *copier) Parts() [][]byte { return c.parts }

type fixture struct {
	*testing.T
	dir    string
	tree   *tree.Tree
	format Format[Parts]
	job    Job
	reads  atomic.Int32
}

const fileCount = 40

func newFixture(t *testing.T) *fixture {
	ws, _ := workspace.New(t.TempDir())
	f := &fixture{T: t, dir: ws.Dir, tree: tree.New(ws, ws.Dir, false)}
	f.job = Job{Hides: func(path string) bool { return strings.HasSuffix(path, "secret") }, CacheBytes: 1 << 20}
	f.format = Format[Parts]{
		Name: "copy-1", SegmentCost: 32 << 20, Cost: func(*tree.File) int64 { return 2 << 20 },
		NewBuilder: func() Builder { return &copier{reads: &f.reads} }, Open: func(p Parts) (Parts, error) { return p, nil },
	}
	f.write("secret", "hunter2")
	f.writeAll("first")
	return f
}

func (f *fixture) write(name, text string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o644); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) writeAll(text string) {
	for i := range fileCount {
		f.write(fmt.Sprint(i), fmt.Sprint(text, i))
	}
}

func (f *fixture) open() *Index[Parts] { return New(f.format, f.dir) }

func (f *fixture) save() *Index[Parts] {
	index := f.open()
	if err := index.Save(f.Context(), f.tree, f.job); err != nil {
		f.Error(err)
	}
	return index
}

// right counts the records that can be read, and fails on one that is wrong.
func (f *fixture) right(index *Index[Parts]) (count int) {
	view := index.View(f.tree.Snapshot(f.Context(), tree.Versions))
	for i, place := range view.Places {
		if place.Segment >= 0 {
			got, err := view.Segments[place.Segment].Content.Read(int(place.Record), nil)
			if want, _ := os.ReadFile(view.Files[i].Path); err != nil {
				index.Discard(view.Segments[place.Segment])
			} else if count++; string(got) != string(want) {
				f.Fatalf("the index has %q for %q", got, want)
			}
		}
	}
	return count
}

func (f *fixture) segments() []string {
	found, _ := filepath.Glob(filepath.Join(f.open().dir, "*"+segmentSuffix))
	return found
}

func TestServersShareOneBuild(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f := newFixture(t)
	var servers conc.WaitGroup
	for range 3 {
		servers.Go(func() {
			if got := f.right(f.save()); got != fileCount {
				t.Errorf("%d files are indexed", got)
			}
		})
	}
	if servers.Wait(); f.reads.Load() != fileCount {
		t.Errorf("%d files were read", f.reads.Load())
	}
}

func TestDamageIsNeverBelieved(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f := newFixture(t)
	f.save()
	path := f.segments()[0]
	whole, _ := os.ReadFile(path)
	for at := 1; at < len(whole); at++ {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x10
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			_ = os.WriteFile(path, whole, 0o600)
			openedBefore := f.open()
			openedBefore.IsEmpty()
			_ = os.WriteFile(path, damaged, 0o600)
			if f.right(f.open()) == fileCount {
				t.Fatalf("damage at byte %d went unseen", at)
			}
			f.right(openedBefore)
		}
	}
	if got := f.right(f.save()); got != fileCount {
		t.Errorf("%d files are indexed after the repair", got)
	}
}

func TestAnotherFormatIsNotRead(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f := newFixture(t)
	old := f.save().dir
	f.format.Name = "copy-2"
	if err := os.Rename(old, f.open().dir); err != nil || !f.open().IsEmpty() {
		t.Fatal("it was read: ", err)
	}
}

func TestDeadRecordsAreClearedAway(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f := newFixture(t)
	size := f.save().SavedBytes()
	f.writeAll("other")
	if got := f.right(f.open()); got != 0 {
		t.Errorf("%d records outlived their files", got)
	}
	if index := f.save(); f.right(index) != fileCount || index.SavedBytes() != size {
		t.Errorf("the index went from %d to %d bytes", size, index.SavedBytes())
	}
}

func TestCacheKeepsItsLimit(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	first, second := newFixture(t), newFixture(t)
	size := first.save().SavedBytes()
	second.job.CacheBytes = size / 2
	if err := second.open().Save(t.Context(), second.tree, second.job); !errors.Is(err, ErrFull) || second.open().SavedBytes() > size/2 {
		t.Errorf("got %v", err)
	}
	first.save()
	second.job.CacheBytes = size * 3 / 2
	if second.right(second.save()) != fileCount || len(first.segments()) > 0 {
		t.Error("the older index did not make room")
	}
}

func TestCoverIndexesOnlyWhatChanged(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f := newFixture(t)
	index := f.save()
	for i := range 3 * maxScraps {
		f.write("0", fmt.Sprint("edit", i))
		before := f.reads.Load()
		view, complete := index.Cover(t.Context(), f.tree.Snapshot(t.Context(), tree.Versions), f.job, 4<<20)
		if !complete || len(view.Missing) != 1 || f.reads.Load() != before+1 || len(view.Segments) > len(f.segments())+1 {
			t.Fatalf("complete: %t, %d reads, %d segments", complete, f.reads.Load()-before, len(view.Segments))
		}
	}
	f.writeAll("other")
	if _, complete := index.Cover(t.Context(), f.tree.Snapshot(t.Context(), tree.Versions), f.job, 4<<20); complete {
		t.Error("it went over its limit")
	}
}
