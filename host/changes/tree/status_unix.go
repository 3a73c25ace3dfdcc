//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// readFlags follow no final link, and do not wait for a pipe.
const readFlags = os.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY

// A handle is an open folder. It spares the kernel a walk of the whole path for each entry.
type handle int

func openFolder(path string) (handle, error) {
	for {
		fd, err := unix.Open(path, readFlags|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return handle(fd), err
		}
	}
}

func (h handle) close() { _ = unix.Close(int(h)) }

func (h handle) lstat(name string) (status, error) {
	var info unix.Stat_t
	err := error(unix.EINTR)
	for err == unix.EINTR {
		err = unix.Fstatat(int(h), name, &info, unix.AT_SYMLINK_NOFOLLOW)
	}
	mode := fs.FileMode(info.Mode) & fs.ModePerm
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if info.Mode&(unix.S_ISVTX<<i) != 0 {
			mode |= bit
		}
	}
	return status{mode, info.Size, info.Ino, uint64(info.Nlink), info.Mtim.Nano(), info.Ctim.Nano()}, err //nolint:unconvert // its type differs by system
}

// keepOwner gives a new file the owner of another, if this process may.
func keepOwner(file *os.File, of fs.FileInfo) {
	if info, ok := of.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(info.Uid), int(info.Gid))
	}
}
