package tree

import (
	"io"
	"io/fs"
	"os"
)

type handle struct{ file *os.File }

func open(path string) (handle, status, error) {
	file, err := os.Open(path)
	if err != nil {
		return handle{}, status{}, err
	}
	now, err := statusOf(file.Stat())
	if err != nil {
		file.Close()
	}
	return handle{file}, now, err
}

func (h handle) readAt(into []byte, offset int64) (int, error) {
	n, err := h.file.ReadAt(into, offset)
	if err == io.EOF {
		err = nil
	}
	return n, err
}

func (h handle) close() { h.file.Close() }

func lstat(path string) (status, error) { return statusOf(os.Lstat(path)) }

// statusOf has no inode or change time to go by, so a write that keeps a file's
// size and restores its time goes unseen.
func statusOf(info fs.FileInfo, err error) (status, error) {
	if err != nil {
		return status{}, err
	}
	modified := info.ModTime().UnixNano()
	return status{isRegular: info.Mode().IsRegular(), size: info.Size(), modified: modified, changed: modified}, nil
}
