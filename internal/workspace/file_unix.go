//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// writable also holds root to a file's mode: a rename would ignore it.
func writable(path string, info fs.FileInfo) bool {
	return info.Mode().Perm()&0o222 != 0 && unix.Access(path, unix.W_OK) == nil
}

// copyIdentity gives file the owner, mode and extended attributes (which
// include ACLs) of the file at path, or fails with errKeepFile.
func copyIdentity(file *os.File, path string) error {
	var old unix.Stat_t
	if err := unix.Lstat(path, &old); err != nil {
		return err
	}
	fd := int(file.Fd())
	// Changing the owner clears the setuid bits, so the mode comes after it.
	if old.Nlink > 1 || unix.Fchown(fd, int(old.Uid), int(old.Gid)) != nil ||
		unix.Fchmod(fd, uint32(old.Mode)&0o7777) != nil { //nolint:unconvert // 16 bits on macOS
		return errKeepFile
	}
	size, _ := unix.Llistxattr(path, nil)
	if size <= 0 {
		return nil
	}
	names, value := make([]byte, size), make([]byte, 64<<10)
	if _, err := unix.Llistxattr(path, names); err != nil {
		return errKeepFile
	}
	for name := range strings.SplitSeq(strings.TrimRight(string(names), "\x00"), "\x00") {
		size, err := unix.Lgetxattr(path, name, value)
		if err != nil || unix.Fsetxattr(fd, name, value[:size], 0) != nil {
			return errKeepFile
		}
	}
	return nil
}
