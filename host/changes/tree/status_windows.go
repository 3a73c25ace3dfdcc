package tree

import (
	"io/fs"
	"os"
	"path/filepath"
)

const readFlags = os.O_RDONLY

type handle string

func openFolder(path string) (handle, error) { return handle(path), nil }

func (handle) close() {}

// lstat has no time of change to go by, so it misses a write that keeps the size and sets the time back.
func (h handle) lstat(name string) (status, error) {
	info, err := os.Lstat(filepath.Join(string(h), name))
	if err != nil {
		return status{}, err
	}
	modified := info.ModTime().UnixNano()
	return status{mode: info.Mode(), size: info.Size(), modified: modified, changed: modified}, nil
}

func keepOwner(*os.File, fs.FileInfo) {}
