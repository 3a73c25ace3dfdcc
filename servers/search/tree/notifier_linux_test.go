package tree

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func newWatched(t *testing.T, script string) *subject {
	isolate(t)
	s := newSubject(t)
	t.Cleanup(s.Close)
	s.sh(script)
	s.settle(t)
	return s
}

func TestAQuietTreeIsNotPolled(t *testing.T) {
	s := newWatched(t, furnish)
	if len(s.watches.nodes) == 0 {
		t.Skip("the temporary folder is not on a local file system")
	}
	before := s.Snapshot(t.Context(), Versions)
	if s.Snapshot(t.Context(), Versions) != before || len(s.polled) > 1 {
		t.Errorf("%d nodes are polled", len(s.polled))
	}
}

func TestSeesAMappedWriteOnceItIsClosed(t *testing.T) {
	s := newWatched(t, "echo 000 >f")
	file, err := os.OpenFile(filepath.Join(s.dir, "f"), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	mapped[0] = '1'
	clear(s.contents) // nothing is promised while the map is open
	s.settle(t)
	mapped[1] = '2' // the page is dirty already, so the file's times stay as they are
	_ = unix.Munmap(mapped)
	file.Close()
	s.check(t)
}

func TestSurvivesAnOverflow(t *testing.T) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	queue, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if queue > 50_000 {
		t.Skip("the queue is too long to fill")
	}
	s := newWatched(t, fmt.Sprintf("seq %d | xargs touch", queue*2/3)) // a watch that fires queues two events
	s.sh("echo 1 | tee * >/dev/null")
	s.check(t)
	s.settle(t)
	s.sh("echo 2 >1")
	s.check(t)
}

func TestPollsWhatItHasNoWatchesFor(t *testing.T) {
	left := watchesLeft().Swap(3)
	t.Cleanup(func() { watchesLeft().Add(left - 3) })
	s := newWatched(t, furnish)
	if len(s.watches.nodes) > 3 {
		t.Fatalf("it took %d watches", len(s.watches.nodes))
	}
	s.sh("for f in f a/f a/a/f b/f b/new a/b/new; do echo 111 >$f; done")
	s.check(t)
}
