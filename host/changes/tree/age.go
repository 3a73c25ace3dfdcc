package tree

import (
	"path/filepath"
	"time"
)

func statusOf(path string) (s status) {
	if dir, err := openFolder(filepath.Dir(path)); err == nil {
		defer dir.close()
		s, _ = dir.lstat(filepath.Base(path))
	}
	return s
}

// HasTwins reports whether a file has further names, as hard links give it.
func HasTwins(path string) bool {
	s := statusOf(path)
	return s.mode.IsRegular() && s.links > 1
}

// ChangedAfter reports whether what is at a path was made, moved or changed after a time.
func ChangedAfter(path string, t time.Time) bool { return statusOf(path).changed > t.UnixNano() }

// WrittenBefore reports whether the content at a path is surely older than a time.
func WrittenBefore(path string, t time.Time) bool { return isBefore(statusOf(path).modified, t) }

// MadeBefore tells a file that was there at a time from a later copy that has its times.
// Where the system cannot, it goes by the content.
func MadeBefore(path string, t time.Time) bool {
	if born, ok := birth(path); ok {
		return isBefore(born, t)
	}
	return WrittenBefore(path, t)
}

// isBefore allows for the coarse clock of a file system.
func isBefore(fileTime int64, t time.Time) bool {
	tick := 25 * time.Millisecond
	if fileTime%int64(10*time.Millisecond) == 0 { // FAT counts in steps of two seconds
		tick += 2 * time.Second
	}
	return fileTime <= t.Add(-tick).UnixNano()
}
