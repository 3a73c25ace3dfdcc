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
}

// A holding is a project with some of its source files, in order. The list is shared.
type holding struct {
	project
	files []string
}

func (p *pool) census(ws workspace.Workspace, top string) *census {
	c, _ := p.censuses.LoadOrStore(top, sync.OnceValue(func() *census { return &census{Tree: watch.New(ws, top), top: top} }))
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
	shape := c.Shape()
	if shape == c.shape && reflect.DeepEqual(catalog, c.catalog) {
		return c.holdings
	}
	c.shape, c.catalog, c.holdings = shape, catalog, nil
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

// filesOf returns a project's source files.
func (p *pool) filesOf(ws workspace.Workspace, of project) []string {
	for _, h := range p.census(ws, of.top).all(of.catalog) {
		if h.is(of) {
			return h.files
		}
	}
	return nil
}
