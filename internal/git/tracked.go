package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const listTimeout = 30 * time.Second

// An IndexVersion tells one state of a repository's index from another. The config
// is part of it, as that decides how the index is read, and whether it can be.
type IndexVersion struct {
	info   os.FileInfo
	config Config
}

// IndexVersion returns the present one.
func (r Repo) IndexVersion() IndexVersion {
	info, _ := os.Stat(filepath.Join(r.Dir, "index"))
	return IndexVersion{info, r.Config()}
}

// Equal reports whether the index is unchanged.
func (v IndexVersion) Equal(other IndexVersion) bool {
	return sameVersion(v.info, other.info) && v.config == other.config
}

// Tracked is the paths in a repository's index.
type Tracked struct {
	version IndexVersion
	// paths is sorted, and in lower case if the repository ignores case.
	paths []string
}

// Holds reports whether git tracks a path, or anything below it. The path is
// relative to the work tree, and in lower case if the repository ignores case.
func (t Tracked) Holds(path string) bool {
	at, found := slices.BinarySearch(t.paths, path)
	if !found {
		below, _ := slices.BinarySearch(t.paths[at:], path+"/")
		found = at+below < len(t.paths) && strings.HasPrefix(t.paths[at+below], path+"/")
	}
	return found
}

// listings spares a git process for as long as the index does not change.
var listings = struct {
	sync.Mutex
	byRepo map[Repo]Tracked
}{byRepo: map[Repo]Tracked{}}

// Tracked asks git what it tracks, which starts no filter even if the config has
// a hazard. If git cannot say, nothing is tracked.
func (r Repo) Tracked() Tracked {
	tracked := Tracked{version: r.IndexVersion()}
	listings.Lock()
	defer listings.Unlock()
	if cached := listings.byRepo[r]; cached.version.Equal(tracked.version) {
		return cached
	}
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	listing, _ := command(ctx, r.Root, "ls-files", "-z").Output()
	names := string(listing)
	if tracked.version.config.IgnoreCase {
		names = strings.ToLower(names)
	}
	tracked.paths = strings.Split(strings.TrimSuffix(names, "\x00"), "\x00")
	slices.Sort(tracked.paths)
	listings.byRepo[r] = tracked
	return tracked
}
