package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE |
		unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	zfsMagic = 0x2fc12fc1
)

// localFileSystems are those that only this kernel writes. Others take a watch
// too, but do not report what another machine does.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

// A notifier is an inotify instance that is read only on demand. A nil one watches nothing.
type notifier struct {
	fd     int
	buffer [16 << 10]byte
}

func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &notifier{fd: fd}
}

// add returns 0 for a folder that cannot be watched.
func (n *notifier) add(dir string) int {
	var info unix.Statfs_t
	if n == nil || unix.Statfs(dir, &info) != nil || !slices.Contains(localFileSystems, uint32(info.Type)) {
		return 0
	}
	watch, _ := unix.InotifyAddWatch(n.fd, dir, events)
	return max(watch, 0)
}

func (n *notifier) remove(watch int) {
	_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // that of a deleted folder is gone already
}

// drain reports each event, and whether the kernel kept them all.
func (n *notifier) drain(report func(watch int, name string)) (complete bool) {
	for complete = true; n != nil; {
		size, err := unix.Read(n.fd, n.buffer[:])
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for rest := n.buffer[:size]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			report(int(watch), string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")))
			rest = rest[end:]
		}
	}
	return complete
}

func (n *notifier) close() {
	if n != nil {
		_ = unix.Close(n.fd)
	}
}
