package memory

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/git"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// projectFolder names the folder of a project's notes. It is a stored format.
func projectFolder(project string) string {
	label := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, filepath.Base(project))
	hash := sha256.Sum256([]byte(project))
	return fmt.Sprintf("%s-%x", cli.Prefix(label, 40), hash[:8])
}

// projectOf returns the real path that stands for all checkouts of a real
// folder's repository. That is the main checkout where there is one, so
// `git init` keeps a folder's notes.
//
// A downloaded folder can bring a .git that points anywhere. So git data that
// lies elsewhere counts only on evidence that the folder cannot bring along.
func projectOf(dir string) string {
	repo, ok := git.Find(dir)
	if !ok || repo.Root == workspace.Real(xdg.Home()) { // a repository of dotfiles holds unrelated projects
		return dir
	}
	common := workspace.Real(repo.Common)
	switch {
	case !isWorktree(repo, common) && !isSubmodule(repo, common):
		return repo.Root
	case filepath.Base(common) == ".git":
		return filepath.Dir(common)
	}
	return common
}

// isWorktree reports whether the repository at common lists the checkout as its own.
func isWorktree(repo git.Repo, common string) bool {
	entry := workspace.Real(repo.Dir)
	if _, err := os.Lstat(filepath.Join(common, "HEAD")); err != nil || filepath.Dir(entry) != filepath.Join(common, "worktrees") {
		return false
	}
	data, err := workspace.ReadFile(filepath.Join(entry, "gitdir"), maxReadBytes)
	checkout := filepath.Dir(strings.TrimSpace(string(data)))
	if !filepath.IsAbs(checkout) {
		checkout = filepath.Join(entry, checkout)
	}
	return err == nil && workspace.Real(checkout) == repo.Root
}

// isSubmodule reports whether common is kept by a project that holds the checkout.
func isSubmodule(repo git.Repo, common string) bool {
	outer, _, found := strings.Cut(common, filepath.FromSlash("/.git/modules/"))
	return found && workspace.Within(outer, repo.Root)
}
