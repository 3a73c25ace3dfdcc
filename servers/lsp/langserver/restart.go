package langserver

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/workspace"
)

// isOutdatedBy reports whether a changed file is part of this project's configuration or packages.
func (s *Server) isOutdatedBy(path string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	switch {
	case !isNamed(s.Restart, path):
		return false
	case dir == s.root:
		return s.RestartIf[name] == "" || s.addressedIn[name] || s.isAddressedIn(name)
	case slices.Contains(s.Roots, name):
		return false
	}
	// Packages may lie above the root, and are shared then, but not in another project.
	for ; !workspace.Within(dir, s.root); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(s.Roots, func(marker string) bool { return s.marksProject(dir, marker) }) {
			return false
		}
	}
	return true
}

// marksProject reports whether a folder has a marker, and the root no stronger one that takes the folder in.
func (s *Server) marksProject(dir, marker string) bool {
	stronger := s.Roots[:slices.Index(s.Roots, marker)]
	return holds(dir, marker) && (!workspace.Within(s.root, dir) || !slices.ContainsFunc(stronger, func(name string) bool { return holds(s.root, name) }))
}

func holds(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func (s *Server) isAddressedIn(name string) bool {
	text, err := ReadText(workspace.Real(filepath.Join(s.root, name)))
	return err == nil && strings.Contains(text.Content, s.RestartIf[name])
}
