package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"cinch/internal/xdg"
)

const (
	segmentSuffix = ".segment"
	// abandonedAfter is when a file that is still being written counts as left by a kill.
	abandonedAfter = 10 * time.Minute
)

// Folder holds a folder for each index.
func Folder() string { return filepath.Join(xdg.Cache(), "search") }

func folderFor(format, root string) string {
	return filepath.Join(Folder(), fmt.Sprintf("%016x-%s", xxhash.Sum64String(root), format))
}

// segmentNames lists the oldest first.
func segmentNames(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), segmentSuffix) && entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func markUsed(dir string) { _ = os.Chtimes(dir, time.Time{}, time.Now()) }

// makeRoom removes other indexes, the least recently used first, until size more
// bytes fit. It removes none if that would not be enough.
func makeRoom(own string, size, limit int64) bool {
	type index struct {
		dir  string
		size int64
		used time.Time
	}
	var others []index
	if size += sizeOf(own); size > limit {
		return false
	}
	entries, _ := os.ReadDir(Folder())
	for _, entry := range entries {
		dir := filepath.Join(Folder(), entry.Name())
		if info, err := entry.Info(); err == nil && dir != own {
			others = append(others, index{dir, sizeOf(dir), info.ModTime()})
		}
	}
	slices.SortFunc(others, func(a, b index) int { return b.used.Compare(a.used) })
	for _, other := range others {
		if size += other.size; size > limit {
			os.RemoveAll(other.dir)
		}
	}
	return true
}

// sizeOf also clears away abandoned files.
func sizeOf(dir string) (size int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		switch {
		case err != nil:
		case strings.HasPrefix(entry.Name(), ".") && time.Since(info.ModTime()) > abandonedAfter:
			os.Remove(filepath.Join(dir, entry.Name()))
		default:
			size += info.Size()
		}
	}
	return size
}
