package lsp

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"cinch/internal/workspace"
	"cinch/servers/lsp/langserver"
	"cinch/servers/lsp/watch"
)

// A census follows the files below one of the workspace's folders, and sorts
// them into projects whenever one has come or gone.
type census struct {
	*watch.Tree
	top string

	mu sync.Mutex
	// holdings are for this shape of the tree and this catalog.
	shape    int
	catalog  langserver.Catalog
	holdings []holding

	feed *watch.Feed
	// log lists the source files that have changed, in order, and again at each change.
	log []string
	// excluded remembers which files their builds leave out.
	excluded map[string]bool
}

// A holding is a project with some of its source files, in order. The list is shared.
type holding struct {
	project
	files []string
}

func (p *pool) census(ws workspace.Workspace, top string) *census {
	c, _ := p.censuses.LoadOrStore(top, sync.OnceValue(func() *census {
		tree := watch.New(ws, top)
		return &census{Tree: tree, top: top, feed: tree.Follow(func(string) bool { return true })}
	}))
	return c.(func() *census)()
}

// below returns the projects that have files below a folder, with those files.
func (c *census) below(catalog langserver.Catalog, dir string) (holdings []holding) {
	dir = strings.TrimSuffix(dir, string(filepath.Separator))
	for _, h := range c.all(catalog) {
		first, _ := slices.BinarySearch(h.files, dir+string(filepath.Separator))
		if end, _ := slices.BinarySearch(h.files, dir+string(filepath.Separator+1)); first < end {
			holdings = append(holdings, holding{h.project, h.files[first:end:end]})
		}
	}
	return holdings
}

func (c *census) all(catalog langserver.Catalog) []holding {
	c.mu.Lock()
	defer c.mu.Unlock()
	shape, changes := c.feed.TakeWithShape()
	for path := range changes {
		if delete(c.excluded, path); catalog.For(path) != nil {
			c.log = append(c.log, path)
		}
	}
	if shape == c.shape && reflect.DeepEqual(catalog, c.catalog) {
		return c.holdings
	}
	c.shape, c.catalog, c.holdings, c.excluded = shape, catalog, nil, map[string]bool{}
	locator, index := newLocator(catalog, c.top), map[[2]string]int{}
	for _, path := range c.Files() {
		p, ok := locator.projectOf(path)
		if !ok {
			continue
		}
		i, known := index[[2]string{p.Name, p.root}]
		if !known {
			i, c.holdings = len(c.holdings), append(c.holdings, holding{project: p})
			index[[2]string{p.Name, p.root}] = i
		}
		c.holdings[i].files = append(c.holdings[i].files, path)
	}
	return c.holdings
}

// unbuilt returns those of some files that their server does not check along with the project.
func (c *census) unbuilt(h holding) (paths []string) {
	if !h.isWhole() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range h.files {
		if _, known := c.excluded[path]; !known {
			c.excluded[path] = h.Excludes(h.root, path)
		}
		if c.excluded[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// changedSince returns the files that have changed since it last returned a mark, and a new mark.
func (c *census) changedSince(catalog langserver.Catalog, mark int) (changed []holding, next int) {
	all := c.all(catalog)
	c.mu.Lock()
	defer c.mu.Unlock()
	paths := slices.Compact(slices.Sorted(slices.Values(c.log[mark:])))
	for _, h := range all {
		if h.files = among(paths, h.files); len(h.files) > 0 {
			changed = append(changed, h)
		}
	}
	return changed, len(c.log)
}

// among returns the paths that are in a sorted list.
func among(paths, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(sorted, path)
		return !found
	})
}

// filesOf returns a project's source files.
func (p *pool) filesOf(ws workspace.Workspace, of project) []string {
	for _, h := range p.census(ws, of.top).all(of.catalog) {
		if h.is(of) {
			return h.files
		}
	}
	return nil
}
