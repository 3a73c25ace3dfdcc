package tree

import "golang.org/x/sys/unix"

func birth(path string) (nanoseconds int64, ok bool) {
	var info unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &info)
	return info.Btime.Sec*1e9 + int64(info.Btime.Nsec), err == nil && info.Mask&unix.STATX_BTIME != 0
}
