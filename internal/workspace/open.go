package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Errors that callers act on.
var (
	// ErrChanged means that the disk is no longer as it was when a plan was made.
	ErrChanged = errors.New("it changed while the call was waiting")
	// ErrFolder means that a file was wanted.
	ErrFolder = errors.New("it is a folder")
)

// Open opens a regular file for reading. It never blocks, and it fails if a
// link has taken the place of any part of the path since that was resolved.
func (p Path) Open() (file *os.File, info fs.FileInfo, err error) {
	const attempts = 20 // another writer may replace the file between the look and the open
	for range attempts {
		if file, info, err = p.open(); !errors.Is(err, ErrChanged) {
			break
		}
	}
	return file, info, err
}

func (p Path) open() (*os.File, fs.FileInfo, error) {
	if err := p.Verify(); err != nil {
		return nil, nil, err
	}
	info, err := os.Lstat(p.Real)
	if err != nil {
		return nil, nil, err
	}
	if err := checkRegular(info); err != nil { // merely opening a device can act on it
		return nil, nil, err
	}
	root, err := os.OpenRoot(anchor(p))
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	name, _ := Below(root.Name(), p.Real)
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	opened, err := file.Stat()
	if err != nil || !os.SameFile(info, opened) {
		file.Close()
		return nil, nil, ErrChanged
	}
	return file, opened, nil
}

// Verify fails with ErrChanged if the folders on the way to the path now
// include a link.
func (p Path) Verify() error {
	if dir := filepath.Dir(p.Real); Real(dir) != dir {
		return ErrChanged
	}
	return nil
}

func checkRegular(info fs.FileInfo) error {
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		return ErrFolder
	case mode&fs.ModeSymlink != 0:
		return errors.New("it is a link that loops, or that has just been made")
	case mode&fs.ModeNamedPipe != 0:
		return errors.New("it is a named pipe (FIFO), not a regular file")
	}
	return errors.New("it is a device or socket, not a regular file")
}

// anchor returns the folder for an [os.Root] that reaches all the paths and,
// if they share a workspace root, nothing outside that.
func anchor(paths ...Path) string {
	dir := paths[0].root
	if dir == "" {
		dir = filepath.Dir(paths[0].Real)
	}
	for _, path := range paths {
		for dir != filepath.Dir(dir) && !Within(dir, path.Real) {
			dir = filepath.Dir(dir)
		}
	}
	for dir != paths[0].root && dir != filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// A Snapshot is an entry as a plan saw it.
type Snapshot struct {
	Info fs.FileInfo
	// Data is the content, if Loaded.
	Data   string
	Loaded bool
}

// Load reads a whole regular file of at most limit bytes.
func (p Path) Load(limit int64) (*Snapshot, error) {
	file, info, err := p.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readAll(file, info.Size(), limit)
	return &Snapshot{info, data, true}, err
}

// holds reports whether the file's content is data, and keeps no copy of it.
func (p Path) holds(data string) bool {
	file, _, err := p.Open()
	if err != nil {
		return false
	}
	defer file.Close()
	for buffer := make([]byte, min(len(data)+1, chunkBytes)); ; {
		n, err := file.Read(buffer)
		if err != nil || n > len(data) || string(buffer[:n]) != data[:n] {
			return err == io.EOF && data == ""
		}
		data = data[n:]
	}
}

// ReadFile reads a regular file of at most limit bytes, by a path that needs
// no confining. Unlike [os.ReadFile] it does not block on a pipe.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if err := checkRegular(info); err != nil {
		return nil, err
	}
	text, err := readAll(file, info.Size(), limit)
	return []byte(text), err
}

const chunkBytes = 64 << 10

func readAll(file *os.File, size, limit int64) (string, error) {
	if size <= limit {
		var text strings.Builder
		text.Grow(int(size))
		if size, err := io.CopyBuffer(&text, io.LimitReader(file, limit+1), make([]byte, min(size+512, chunkBytes))); err != nil || size <= limit {
			return text.String(), err
		}
	}
	return "", tooLarge(limit)
}

func tooLarge(limit int64) error { return fmt.Errorf("it is over the size limit of %d MiB", limit>>20) }

// Cause strips the operation and path from a system error, for a message that
// names the file in its own way.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
