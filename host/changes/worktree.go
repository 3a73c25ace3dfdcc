package changes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// A Worktree is a checkout of a session's own.
type Worktree struct {
	// Origin is the workspace that it was made from, and Dir the same place in the worktree.
	Origin, Dir string
	// Path is its top.
	Path, Branch string
}

// A checkout is the ledger's record of a worktree.
type checkout struct {
	// Main is the top of the checkout that it was made from.
	Main   tree.Name `json:"main"`
	Path   tree.Name `json:"path"`
	Dir    tree.Name `json:"dir"`
	Branch string    `json:"branch"`
	// Start is the commit that it began at, if there was one.
	Start string `json:"start,omitempty"`
	// Base is its tree before any work. It is not set until the worktree is made.
	Base store.Hash `json:"base,omitzero"`
	// Copied leads from the start to the base: the user's uncommitted work and ignored config.
	Copied []change `json:"copied,omitempty"`
}

// markName is that of a file among a worktree's own git data, which git removes with it.
const markName = "cinch-session"

func isMarked(gitDir string) bool {
	_, err := os.Lstat(filepath.Join(gitDir, markName))
	return err == nil
}

func (c *checkout) isMade() bool { return c.Base != store.Hash{} }

// isThere reports whether the path is still this very worktree. It may be while the main checkout is away.
func (c *checkout) isThere() bool {
	if repo, ok := git.At(string(c.Path)); ok {
		return c.isMade() && isMarked(repo.Dir)
	}
	_, err := os.Lstat(filepath.Join(string(c.Path), ".git"))
	return c.isMade() && err == nil && !workspace.IsFolder(string(c.Main))
}

func (c *checkout) base() tree.Tree { return tree.At(string(c.Path), c.Base) }

// copiedPins keep in view what the main checkout tracks, and the worktree does not yet.
func (c *checkout) copiedPins() tree.Pins {
	pins := tree.Pins{}
	for _, copied := range c.Copied {
		pins.Add(string(copied.Path), tree.PinEntry)
	}
	return pins
}

func worktreePath(l ledger) string { return filepath.Join(workspace.Real(xdg.Worktrees()), string(l)) }

// ownerOf returns the session in whose worktree a folder lies, or "".
func ownerOf(dir string) ledger {
	rel, ok := workspace.Below(worktreePath(""), dir)
	if name, _, _ := strings.Cut(rel, "/"); ok && name != "." {
		return ledger(name)
	}
	return ""
}

// WorktreeOf returns a session's worktree, if it has one now.
func WorktreeOf(session string) (Worktree, bool) {
	if l, err := ledgerOf(session); err == nil {
		if p, err := l.read(); err == nil && p.hasWorktree() {
			return p.worktree.describe(), true
		}
	}
	return Worktree{}, false
}

func (c *checkout) describe() Worktree {
	return Worktree{Origin: moved(string(c.Dir), c.Path, c.Main), Dir: string(c.Dir), Path: string(c.Path), Branch: c.Branch}
}

// tip returns the branch's last commit, or "".
func (c *checkout) tip(ctx context.Context) string {
	return git.Repo{Root: string(c.Main)}.Resolve(ctx, "refs/heads/"+c.Branch)
}

// remove deletes the worktree whatever it holds, and its branch if that is still at tip.
func (c *checkout) remove(ctx context.Context, tip string) error {
	repo, ok := git.At(string(c.Main))
	if !ok {
		return fmt.Errorf("%s is no longer a repository", c.Main)
	}
	return amongWorktrees(ctx, func() (err error) {
		if _, statErr := os.Lstat(string(c.Path)); statErr == nil {
			if _, err = repo.Run(ctx, "worktree", "remove", "--force", string(c.Path)); err != nil {
				return err
			}
		}
		_ = os.Remove(latestFile(string(c.Path)))
		if tip != "" && c.tip(ctx) == tip {
			_, err = repo.Run(ctx, "branch", "--quiet", "-D", c.Branch) // which git refuses if it is checked out elsewhere
		}
		return err
	})
}
