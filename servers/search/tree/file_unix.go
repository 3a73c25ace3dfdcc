//go:build unix

package tree

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A handle is a bare descriptor. An [os.File] costs as much again as reading a
// small file does.
type handle int

// open follows no final link, and does not wait for a pipe.
func open(path string) (handle, status, error) {
	var fd int
	var info unix.Stat_t
	err := retry(func() (err error) {
		fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		return err
	})
	if err == nil {
		if err = retry(func() error { return unix.Fstat(fd, &info) }); err != nil {
			handle(fd).close()
		}
	}
	return handle(fd), statusOf(&info), err
}

func (h handle) readAt(into []byte, offset int64) (n int, err error) {
	err = retry(func() (err error) {
		n, err = unix.Pread(int(h), into, offset)
		return err
	})
	return n, err
}

func (h handle) close() { _ = unix.Close(int(h)) }

func lstat(path string) (status, error) {
	var info unix.Stat_t
	err := retry(func() error { return unix.Lstat(path, &info) })
	return statusOf(&info), err
}

func retry(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func statusOf(info *unix.Stat_t) status {
	return status{
		isRegular: info.Mode&unix.S_IFMT == unix.S_IFREG,
		device:    uint64(info.Dev), //nolint:unconvert // 32 bits on macOS
		inode:     info.Ino, size: info.Size, modified: info.Mtim.Nano(), changed: info.Ctim.Nano(),
	}
}
