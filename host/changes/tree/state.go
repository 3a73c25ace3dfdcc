// Package tree captures the state of files in a store, compares states, and writes them back.
package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"cinch/host/changes/store"
	"cinch/internal/workspace"
)

// MaxFileBytes is the size of the largest file that is captured.
const MaxFileBytes = 64 << 20

// Kind is what is at a path, or why that was not captured.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	Absent Kind = iota
	File
	Link
	Folder
	Ignored
	Oversized
	Unreadable
	NoRoom
	Special
	GitData
	Outside
)

var kindNames = [...]string{"absent", "file", "link", "folder", "ignored", "oversized", "unreadable", "no-room", "special", "git", "outside"}

// A State is all that is kept of a path. A link's content is its target.
type State struct {
	Kind Kind
	// Mode has the permissions and the setuid, setgid and sticky bits.
	Mode fs.FileMode
	Size int64
	Hash store.Hash
}

// Captured reports whether the state can be brought back. Absence can.
func (s State) Captured() bool { return s.Kind <= Folder }

// HasContent reports whether Hash names something.
func (s State) HasContent() bool { return s.Kind == File || s.Kind == Link }

// MarshalText writes the kind and, as far as they apply, the mode, size and hash.
func (s State) MarshalText() ([]byte, error) {
	switch name := kindNames[s.Kind]; {
	case s.HasContent():
		return fmt.Appendf(nil, "%s %o %d %s", name, uint32(s.Mode), s.Size, s.Hash), nil
	case s.Kind == Folder:
		return fmt.Appendf(nil, "%s %o", name, uint32(s.Mode)), nil
	default:
		return []byte(name), nil
	}
}

// UnmarshalText undoes MarshalText.
func (s *State) UnmarshalText(text []byte) error {
	fields := append(strings.Split(string(text), " "), "0", "0", "")
	kind := slices.Index(kindNames[:], fields[0])
	mode, modeErr := strconv.ParseUint(fields[1], 8, 32)
	size, sizeErr := strconv.ParseInt(fields[2], 10, 64)
	if kind < 0 || modeErr != nil || sizeErr != nil {
		return fmt.Errorf("%q is not a file's state", text)
	}
	if *s = (State{Kind: Kind(kind), Mode: fs.FileMode(mode), Size: size}); s.HasContent() {
		return s.Hash.UnmarshalText([]byte(fields[3]))
	}
	return nil
}

// A Change is one path's way from one state to another. A rename is two.
type Change struct {
	// Path is absolute, and has no link before its last element.
	Path          string
	Before, After State
}

// Captured reports whether the change can be made in both directions.
func (c Change) Captured() bool { return c.Before.Captured() && c.After.Captured() }

// Sort puts changes in order of path, and so each folder before what it holds.
func Sort(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
}

// A Name is an absolute path that survives JSON, where it is quoted if it is not UTF-8.
type Name string

// MarshalText quotes the name if need be.
func (n Name) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return []byte(n), nil
	}
	return strconv.AppendQuote(nil, string(n)), nil
}

// UnmarshalText undoes MarshalText.
func (n *Name) UnmarshalText(text []byte) (err error) {
	name := string(text)
	if strings.HasPrefix(name, `"`) {
		name, err = strconv.Unquote(name)
	}
	*n = Name(name)
	return err
}

// ByName is a map whose keys survive JSON, which would not marshal them as text by itself.
type ByName[V any] map[Name]V

// MarshalJSON quotes the keys that need it.
func (m ByName[V]) MarshalJSON() ([]byte, error) {
	plain := make(map[string]V, len(m))
	for name, value := range m {
		text, _ := name.MarshalText()
		plain[string(text)] = value
	}
	return json.Marshal(plain)
}

// InGitData reports whether a path is, or lies in, a .git.
func InGitData(path string) bool {
	return strings.Contains(strings.ToLower(filepath.ToSlash(path))+"/", "/.git/")
}

// Capture stores what is at a path now, whatever the store's limit.
func Capture(s *store.Store, path string) (State, error) {
	state, data := Look(path)
	if !state.HasContent() {
		return state, nil
	}
	return state, s.Put(state.Hash, data)
}

// Look returns what is at a path now, with its content. Behind a link there is nothing.
func Look(path string) (State, []byte) {
	info, err := os.Lstat(path)
	switch {
	case isAbsent(err) || errors.Is(err, syscall.ELOOP) || (workspace.Path{Real: path}).Verify() != nil:
		return State{}, nil
	case err != nil:
		return State{Kind: Unreadable}, nil
	}
	return read(path, info.Mode(), info.Size(), nil)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// read may return the content in buffer.
func read(path string, mode fs.FileMode, size int64, buffer []byte) (State, []byte) {
	state := State{Kind: File, Mode: mode & modeBits}
	var data []byte
	var err error
	switch {
	case mode.IsDir():
		return State{Kind: Folder, Mode: state.Mode}, nil
	case mode&fs.ModeSymlink != 0:
		var target string
		target, err = os.Readlink(path)
		state, data = State{Kind: Link}, []byte(target)
	case !mode.IsRegular():
		return State{Kind: Special}, nil
	case size > MaxFileBytes:
		return State{Kind: Oversized}, nil
	default:
		data, err = readFile(path, slices.Grow(buffer[:0], int(size)+1))
	}
	switch {
	case isAbsent(err):
		return State{}, nil
	case err != nil:
		return State{Kind: Unreadable}, nil
	case len(data) > MaxFileBytes:
		return State{Kind: Oversized}, nil
	}
	state.Size, state.Hash = int64(len(data)), store.Sum(data)
	return state, data
}

func readFile(path string, data []byte) ([]byte, error) {
	file, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for len(data) <= MaxFileBytes {
		data = slices.Grow(data, 1)
		n, err := file.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}
