package tree

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cinch/internal/inotify"
)

const (
	anyEvents    = unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF | unix.IN_ONESHOT | unix.IN_DONT_FOLLOW
	folderEvents = anyEvents | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
	// The close is the only sign of a write through a memory map.
	fileEvents = anyEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE
)

// watchesLeft starts at less than half of what all the user's programs may have
// together, so that two servers still leave some.
var watchesLeft = sync.OnceValue(func() *atomic.Int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	left := new(atomic.Int64)
	left.Store(limit * 45 / 100)
	return left
})

// A notifier takes watches, within the share of them that a server may have.
type notifier struct {
	queue   *inotify.Queue
	held    map[int]bool
	isLocal map[uint64]bool
}

// newNotifier returns nil if the user has no instance left.
func newNotifier() *notifier {
	queue := inotify.New()
	if queue == nil {
		return nil
	}
	return &notifier{queue: queue, held: map[int]bool{}, isLocal: map[uint64]bool{}}
}

// add returns 0 and no error for a path that cannot be watched.
func (n *notifier) add(path string, device uint64, isFolder bool) (watch int, err error) {
	if _, known := n.isLocal[device]; !known && isFolder {
		n.isLocal[device] = inotify.IsLocal(path)
	}
	switch {
	case watchesLeft().Load() <= 0:
		return 0, errEnough
	case !n.isLocal[device]:
		return 0, nil
	case isFolder:
		watch, err = n.queue.Add(path, folderEvents)
	default:
		watch, err = n.queue.Add(path, fileEvents)
	}
	if errors.Is(err, unix.ENOSPC) {
		return 0, errNoRoom
	}
	if err == nil && !n.held[watch] {
		n.held[watch] = true
		watchesLeft().Add(-1)
	}
	return watch, nil
}

func (n *notifier) remove(watch int) {
	n.queue.Remove(watch)
	delete(n.held, watch)
	watchesLeft().Add(1)
}

// drain reports each watch that has fired, and whether the kernel kept all events.
func (n *notifier) drain(fired func(watch int)) (complete bool) {
	return n.queue.Drain(func(watch int, _ []byte) { fired(watch) })
}

func (n *notifier) close() { n.queue.Close() }
