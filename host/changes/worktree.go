package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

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
	// Removed means that it is no longer there.
	Removed bool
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
	// Base is its tree before any work, with the local changes that were Copied.
	Base   store.Hash  `json:"base"`
	Copied []tree.Name `json:"copied,omitempty"`
}

func (c *checkout) base() tree.Tree { return tree.At(string(c.Path), c.Base) }

// copiedPins keep in view what the main checkout tracks, and the worktree does not yet.
func (c *checkout) copiedPins() tree.Pins {
	pins := tree.Pins{}
	for _, path := range c.Copied {
		pins.Add(string(path), tree.PinEntry)
	}
	return pins
}

func worktreePath(l ledger) string { return filepath.Join(workspace.Real(xdg.Worktrees()), string(l)) }

// WorktreeOf returns a session's worktree, if it ever had one.
func WorktreeOf(session string) (Worktree, bool) {
	if l, err := ledgerOf(session); err == nil {
		if p, err := l.read(); err == nil && p.worktree != nil {
			return p.describeWorktree(), true
		}
	}
	return Worktree{}, false
}

func (p *past) describeWorktree() Worktree {
	c := p.worktree
	return Worktree{Origin: moved(string(c.Dir), c.Path, c.Main), Dir: string(c.Dir), Path: string(c.Path), Branch: c.Branch, Removed: !p.can(Apply)}
}

func repoOf(ws workspace.Workspace) (git.Repo, error) {
	repo, ok := git.Find(ws.Dir)
	if !ok {
		return repo, fmt.Errorf("a worktree needs a git repository, and %s is in none; run `git init`", ws.Dir)
	}
	return repo, nil
}

// LocalChanges counts the uncommitted and untracked files that a worktree would lack.
func LocalChanges(ctx context.Context, ws workspace.Workspace) (int, error) {
	repo, err := repoOf(ws)
	if err != nil {
		return 0, err
	}
	names, err := localChanges(ctx, repo)
	return len(names), err
}

func localChanges(ctx context.Context, repo git.Repo) (names []string, err error) {
	options, err := repo.WithoutFilters(ctx)
	if err != nil {
		return nil, err
	}
	status, err := repo.Run(ctx, append(options, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")...)
	for entry := range strings.SplitSeq(status, "\x00") {
		if len(entry) > 3 && !strings.HasSuffix(entry, "/") { // that is a repository of its own
			names = append(names, entry[3:])
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// CreateWorktree makes the options' session a worktree on a new branch, from the HEAD of
// their workspace. If it fails, it leaves nothing behind.
func CreateWorktree(ctx context.Context, options Options, copyLocal bool) (_ Worktree, err error) {
	l, err := ledgerOf(options.Session)
	if err != nil {
		return Worktree{}, err
	}
	repo, err := repoOf(options.Workspace)
	if err != nil {
		return Worktree{}, err
	}
	if err := os.MkdirAll(xdg.Worktrees(), 0o700); err != nil {
		return Worktree{}, err
	}
	c := &checkout{Main: tree.Name(repo.Root), Path: tree.Name(worktreePath(l)), Branch: "cinch/" + string(l), Start: repo.Resolve(ctx, "HEAD")}
	c.Dir = tree.Name(moved(options.Workspace.Dir, c.Main, c.Path))
	if _, err := os.Lstat(string(c.Path)); err == nil || repo.Resolve(ctx, "refs/heads/"+c.Branch) != "" {
		return Worktree{}, fmt.Errorf("the worktree %s or its branch %s is there already", c.Path, c.Branch)
	}
	defer func() {
		if err != nil {
			_ = c.remove(context.WithoutCancel(ctx), c.Start)
			err = fmt.Errorf("no worktree was made: %w", err)
		}
	}()
	if err := c.checkOut(ctx, repo); err != nil {
		return Worktree{}, err
	}
	if copyLocal {
		if err := c.copyLocal(ctx, repo); err != nil {
			return Worktree{}, err
		}
	}
	if err := os.MkdirAll(string(c.Dir), 0o777); err != nil {
		return Worktree{}, err
	}
	err = c.record(ctx, l, options, true)
	if full, ok := errors.AsType[errFull](err); ok {
		(&room{limit: options.MaxBytes}).make(ctx, full)
		err = c.record(ctx, l, options, false)
	}
	return (&past{worktree: c}).describeWorktree(), err
}

// amongWorktrees keeps other processes out: git fails if it meets a worktree that is half made.
func amongWorktrees(ctx context.Context, do func() error) error {
	lock := flock.New(filepath.Join(xdg.Worktrees(), ".lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	return do()
}

func (c *checkout) checkOut(ctx context.Context, repo git.Repo) error {
	var added git.Repo
	err := amongWorktrees(ctx, func() (err error) {
		added, err = repo.AddWorktree(ctx, string(c.Path), c.Branch, c.Start)
		return err
	})
	if err != nil || c.Start == "" {
		return err
	}
	options, err := added.WithoutFilters(ctx) // its own, as config can depend on the branch
	if err == nil {
		_, err = added.Run(ctx, append(options, "read-tree", "--reset", "-u", "HEAD")...)
	}
	return err
}

// copyLocal gives each changed path the state that it has in the main checkout.
func (c *checkout) copyLocal(ctx context.Context, repo git.Repo) error {
	names, err := localChanges(ctx, repo)
	if err != nil {
		return err
	}
	from, err := os.OpenRoot(repo.Root)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(string(c.Path))
	if err != nil {
		return err
	}
	defer to.Close()
	for _, name := range names {
		if (workspace.Path{Real: filepath.Join(to.Name(), name)}).Verify() == nil {
			for dir := name; to.Remove(dir) == nil; {
				dir = filepath.Dir(dir)
			}
		}
	}
	for _, name := range names {
		if err := copyEntry(from, to, name); err != nil {
			return fmt.Errorf("%s could not be copied: %w", workspace.Spell(name), workspace.Cause(err))
		}
		c.Copied = append(c.Copied, tree.Name(filepath.Join(string(c.Path), name)))
	}
	return nil
}

func copyEntry(from, to *os.Root, name string) error {
	state, target := tree.Look(filepath.Join(from.Name(), name))
	if state.Kind == tree.Absent || state.Kind == tree.Folder {
		return nil
	}
	if err := to.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if state.Kind == tree.Link {
		return to.Symlink(string(target), name)
	}
	source, info, err := workspace.Path{Real: filepath.Join(from.Name(), name)}.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.ReadFrom(source)
	return errors.Join(err, file.Chmod(info.Mode().Perm()), file.Close())
}

// record captures the base, which also serves as the session's first checkpoint.
func (c *checkout) record(ctx context.Context, l ledger, options Options, mayEvict bool) error {
	s, err := store.Open(ctx, options.MaxBytes)
	if err != nil {
		return err
	}
	defer s.Close()
	base, refused, err := tree.Scan{Pins: c.copiedPins()}.Run(ctx, s, string(c.Path), tree.Tree{})
	if err != nil {
		return err
	} else if refused > 0 && mayEvict {
		return errFull{refused}
	}
	c.Base = base.Hash()
	saveLatest(base)
	return l.append(options.Workspace.Dir, record{Type: typeWorktree, Worktree: c})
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
		if tip != "" && repo.Resolve(ctx, "refs/heads/"+c.Branch) == tip {
			_, err = repo.Run(ctx, "branch", "--quiet", "-D", c.Branch) // which git refuses if it is checked out elsewhere
		}
		return err
	})
}
