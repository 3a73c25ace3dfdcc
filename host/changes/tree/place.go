package tree

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"cinch/internal/git"
	"cinch/internal/workspace"
)

// A place is a folder that a scan has come to, with what it inherits. Matching ignore rules
// costs more than all else in a scan, so a place only notes whether they are still the same.
type place struct {
	path  string
	isTop bool
	// rules, index and history change with the ignore rules, git's index, and the log of HEAD.
	rules, index, history uint64
	// named is set below a [PinAll], and paid where the allowance has covered everything.
	named, paid bool
	listing     func() (workspace.Listing, error)
}

func topPlace(root string, pins Pins) place {
	p := place{path: root, isTop: true, index: 1, listing: sync.OnceValues(topEntry(root).List)}
	for path, pin := range pins {
		p.named = p.named || pin&PinAll != 0 && workspace.Within(path, root)
	}
	if repo, ok := git.Find(root); ok && repo.Root != root {
		p.enterRepo(repo)
		for dir := root; dir != repo.Root; {
			dir = filepath.Dir(dir)
			p.addRules(filepath.Join(dir, workspace.IgnoreFileName))
		}
	}
	return p
}

func topEntry(root string) workspace.Entry {
	return workspace.Workspace{Roots: []string{root}}.Folder(root)
}

func (p place) child(name string) place {
	outer := p.listing
	p.path, p.isTop = p.join(name), false
	p.listing = sync.OnceValues(func() (workspace.Listing, error) {
		listing, _ := outer()
		if e, ok := findListed(listing, name); ok {
			return e.List()
		}
		return workspace.Listing{}, fs.ErrNotExist
	})
	return p
}

func findListed(listing workspace.Listing, name string) (workspace.Entry, bool) {
	i, ok := slices.BinarySearchFunc(listing.Entries, name, func(e workspace.Entry, name string) int { return strings.Compare(e.Name(), name) })
	if !ok {
		return workspace.Entry{}, false
	}
	return listing.Entries[i], true
}

// enter takes in the folder's own rules.
func (p *place) enter(has func(name string) bool) {
	if has(".git") {
		if repo, ok := git.At(p.path); ok {
			p.enterRepo(repo)
		}
	}
	if has(workspace.IgnoreFileName) {
		p.addRules(p.join(workspace.IgnoreFileName))
	}
}

func (p *place) enterRepo(repo git.Repo) {
	config := repo.Config()
	if config.IgnoreCase {
		p.rules++
	}
	p.addRules(config.ExcludesFile)
	p.addRules(filepath.Join(repo.Common, "info", "exclude"))
	p.index, p.history = fileVersion(filepath.Join(repo.Dir, "index")), fileVersion(filepath.Join(repo.Dir, "logs", "HEAD"))
}

func (p *place) addRules(file string) {
	data, _ := workspace.ReadFile(file, MaxFileBytes)
	p.rules = mix(p.rules, xxhash.Sum64String(file), xxhash.Sum64(data))
}

func fileVersion(path string) uint64 {
	info, err := os.Stat(path)
	if err != nil {
		return 1
	}
	return mix(uint64(info.Size()), uint64(info.ModTime().UnixNano()))
}
