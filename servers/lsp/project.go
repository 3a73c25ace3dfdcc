package lsp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cinch/internal/workspace"
	"cinch/servers/lsp/langserver"
)

// A project is the files that one language server process answers for.
type project struct {
	*langserver.Definition
	// catalog is what the definition is part of.
	catalog langserver.Catalog
	// top is the workspace's folder that holds root.
	top, root string
	// marker is the file that makes root a project's, if there is one.
	marker string
}

func (p project) is(other project) bool {
	return p.Name == other.Name && p.top == other.top && p.root == other.root
}

// isWhole reports whether the server checks all of it, and not only open files.
func (p project) isWhole() bool { return p.Diagnostics == langserver.Project && p.marker != "" }

// topOf returns the workspace's folder that holds a path.
func topOf(ws workspace.Workspace, path string) (string, error) {
	trees := ws.Trees()
	if i := slices.IndexFunc(trees, func(top string) bool { return workspace.Within(top, path) }); i >= 0 && ws.Contains(path) {
		return trees[i], nil
	}
	return "", fmt.Errorf("%s is outside the workspace, and language servers run only inside it", ws.Name(path))
}

// A locator finds the projects of files below one top, and looks at each folder once.
type locator struct {
	catalog langserver.Catalog
	top     string
	nearest map[[2]string]string
}

func newLocator(catalog langserver.Catalog, top string) *locator {
	return &locator{catalog: catalog, top: top, nearest: map[[2]string]string{}}
}

// projectOf roots a file's project at the nearest folder with the strongest marker, else at the top.
func (l *locator) projectOf(path string) (project, bool) {
	d := l.catalog.For(path)
	if d == nil {
		return project{}, false
	}
	p := project{Definition: d, catalog: l.catalog, top: l.top, root: l.top}
	for _, marker := range d.Roots {
		if root := l.holderOf(marker, filepath.Dir(path)); root != "" {
			p.root, p.marker = root, filepath.Join(root, marker)
			break
		}
	}
	return p, true
}

func (l *locator) holderOf(marker, dir string) string {
	holder, known := l.nearest[[2]string{marker, dir}]
	if known {
		return holder
	}
	if _, err := os.Lstat(filepath.Join(dir, marker)); err == nil {
		holder = dir
	} else if len(dir) > len(l.top) {
		holder = l.holderOf(marker, filepath.Dir(dir))
	}
	l.nearest[[2]string{marker, dir}] = holder
	return holder
}

func errNoServer(name string) error {
	return fmt.Errorf("no language server is set up for a file such as %s. The user can add one in cinch's lsp.json", name)
}
