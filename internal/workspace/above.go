package workspace

import (
	"path/filepath"

	"cinch/internal/git"
	"cinch/internal/xdg"
)

// Above lists the folders above a real one in its repository, the nearest first. A
// repository of dotfiles does not make the home folder a part of the project.
func Above(dir string) (dirs []string) {
	repo, ok := git.Find(dir)
	if !ok || repo.Root == dir || Within(repo.Root, Real(xdg.Home())) {
		return nil
	}
	for dir != repo.Root && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}
