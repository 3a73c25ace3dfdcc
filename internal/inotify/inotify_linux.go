package inotify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// IsLocal reports whether only this kernel writes a path's file system. Network, FUSE and
// virtual machine mounts take a watch too, but report only local writes.
func IsLocal(path string) bool {
	const zfsMagic = 0x2fc12fc1
	local := []uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
	}
	var info unix.Statfs_t
	return unix.Statfs(path, &info) == nil && slices.Contains(local, uint32(info.Type))
}

// A Queue is one instance.
type Queue struct {
	fd     int
	buffer [16 << 10]byte
}

// New returns nil if the user has no instance left.
func New() *Queue {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &Queue{fd: fd}
}

// Add returns the watch's number, which is 0 if it fails.
func (q *Queue) Add(path string, events uint32) (watch int, err error) {
	watch, err = unix.InotifyAddWatch(q.fd, path, events)
	return max(watch, 0), err
}

// Remove ends a watch, which may be gone already.
func (q *Queue) Remove(watch int) { _, _ = unix.InotifyRmWatch(q.fd, uint32(watch)) }

// Drain reports each event, and whether the kernel kept them all. A name is good only during its report.
func (q *Queue) Drain(report func(watch int, name []byte)) (complete bool) {
	for complete = true; ; {
		size, err := unix.Read(q.fd, q.buffer[:])
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for rest := q.buffer[:size]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			complete = complete && mask&unix.IN_Q_OVERFLOW == 0
			report(int(watch), bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			rest = rest[end:]
		}
	}
}

// Close ends all watches.
func (q *Queue) Close() { _ = unix.Close(q.fd) }
