package tree

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	anyEvents    = unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF | unix.IN_ONESHOT | unix.IN_DONT_FOLLOW
	folderEvents = anyEvents | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
	// The close is the only sign of a write through a memory map.
	fileEvents = anyEvents | unix.IN_MODIFY | unix.IN_CLOSE_WRITE

	zfsMagic = 0x2fc12fc1
)

// localFileSystems are those that only this kernel writes. Network, FUSE and
// virtual machine mounts take a watch too, but report only local writes.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

// watchesLeft starts at less than half of what all the user's programs may have
// together, so that two servers still leave some.
var watchesLeft = sync.OnceValue(func() *atomic.Int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	left := new(atomic.Int64)
	left.Store(limit * 45 / 100)
	return left
})

// A notifier is an inotify instance that is read only on demand.
type notifier struct {
	fd      int
	held    map[int]bool
	isLocal map[uint64]bool
	events  [16 << 10]byte
}

// newNotifier returns nil if the user has no instance left.
func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &notifier{fd: fd, held: map[int]bool{}, isLocal: map[uint64]bool{}}
}

// add returns 0 and no error for a path that cannot be watched.
func (n *notifier) add(path string, device uint64, isFolder bool) (watch int, err error) {
	if _, known := n.isLocal[device]; !known && isFolder {
		var info unix.Statfs_t
		n.isLocal[device] = unix.Statfs(path, &info) == nil && slices.Contains(localFileSystems, uint32(info.Type))
	}
	switch {
	case watchesLeft().Load() <= 0:
		return 0, errEnough
	case !n.isLocal[device]:
		return 0, nil
	case isFolder:
		watch, err = unix.InotifyAddWatch(n.fd, path, folderEvents)
	default:
		watch, err = unix.InotifyAddWatch(n.fd, path, fileEvents)
	}
	if errors.Is(err, unix.ENOSPC) {
		return 0, errNoRoom
	}
	if err == nil && !n.held[watch] {
		n.held[watch] = true
		watchesLeft().Add(-1)
	}
	return max(watch, 0), nil
}

func (n *notifier) remove(watch int) {
	_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // one that has fired is gone already
	delete(n.held, watch)
	watchesLeft().Add(1)
}

// drain reports each watch that has fired, and whether the kernel kept all events.
func (n *notifier) drain(fired func(watch int)) (complete bool) {
	for complete = true; ; {
		size, err := unix.Read(n.fd, n.events[:])
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for event := n.events[:size]; len(event) > 0; {
			watch, mask, nameLength := binary.NativeEndian.Uint32(event), binary.NativeEndian.Uint32(event[4:]), binary.NativeEndian.Uint32(event[12:])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			fired(int(int32(watch)))
			event = event[unix.SizeofInotifyEvent+nameLength:]
		}
	}
}

func (n *notifier) close() { _ = unix.Close(n.fd) }
