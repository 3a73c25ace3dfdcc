package tree

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"cinch/internal/workspace"
)

// A Pin has a scan capture a path even if it is ignored.
type Pin uint8

// The pins, which combine. Their numbers are stored.
const (
	// PinEntry is for a file, or a folder without its content.
	PinEntry Pin = 1 << iota
	// PinIfIgnored is for a file, or the whole of a folder that is itself ignored.
	PinIfIgnored
	// PinAll is for a file, or all that is ignored below a folder.
	PinAll
)

// Pins are by path.
type Pins map[string]Pin

// Add pins a path, and the folders that lead to it.
func (p Pins) Add(path string, pin Pin) {
	for ; p[path]&pin != pin; path, pin = filepath.Dir(path), PinEntry {
		p[path] |= pin
	}
}

// One scan captures this much of what is ignored, and any small file that is named itself.
const (
	maxIgnoredEntries = 2000
	maxIgnoredBytes   = 32 << 20
	smallFileBytes    = 1 << 20
)

type allowance struct {
	sync.Mutex
	entries, bytes int64
}

func newAllowance() *allowance { return &allowance{entries: maxIgnoredEntries, bytes: maxIgnoredBytes} }

func (a *allowance) take(entries, bytes int64) bool {
	a.Lock()
	defer a.Unlock()
	if entries > a.entries || bytes > a.bytes {
		return false
	}
	a.entries, a.bytes = a.entries-entries, a.bytes-bytes
	return true
}

// takeFolder takes all that is at a path or nothing, since half a folder is of no use.
func (a *allowance) takeFolder(path string) bool {
	var entries, bytes int64
	_ = filepath.WalkDir(path, func(_ string, e fs.DirEntry, err error) error {
		if entries++; err == nil && !e.IsDir() {
			if info, err := e.Info(); err == nil {
				bytes += info.Size()
			}
		}
		if entries > maxIgnoredEntries || bytes > maxIgnoredBytes {
			return fs.SkipAll
		}
		return nil
	})
	return a.take(entries, bytes)
}

// Gaps returns what a scan of root would not capture of a path with [PinAll].
func Gaps(ctx context.Context, root, path string) (gaps []Change) {
	allowance := newAllowance()
	visit := func(e workspace.Entry, _ error) error {
		gap := func(path string, kind Kind) { gaps = append(gaps, Change{Path: path, Before: State{Kind: kind}}) }
		info, err := os.Lstat(e.Path)
		switch {
		case err != nil:
		case e.Ignored && (e.Path != path || info.IsDir() || info.Size() > smallFileBytes) && !allowance.takeFolder(e.Path):
			gap(e.Path, Ignored)
		case info.IsDir():
			if _, err := os.Lstat(filepath.Join(e.Path, ".git")); err == nil {
				gap(filepath.Join(e.Path, ".git"), GitData)
			}
		case info.Size() > MaxFileBytes:
			gap(e.Path, Oversized)
		}
		if e.Ignored {
			return fs.SkipDir
		}
		return nil
	}
	e := topEntry(root)
	if rel, _ := workspace.Below(root, path); rel != "." {
		for name := range strings.SplitSeq(rel, "/") {
			listing, _ := e.List()
			var found bool
			if e, found = findListed(listing, name); !found {
				return nil
			}
		}
	}
	if visit(e, nil) == nil && e.Type.IsDir() {
		_ = e.Walk(ctx, visit)
	}
	return gaps
}
