package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
// their workspace. It is given copies of the ignored files, and perhaps of the local changes.
// If it fails, it leaves nothing behind.
func CreateWorktree(ctx context.Context, options Options, copyLocal bool, ignored ...string) (Worktree, error) {
	repo, err := repoOf(options.Workspace)
	if err != nil {
		return Worktree{}, err
	}
	c := &checkout{Main: tree.Name(repo.Root), Start: repo.Resolve(ctx, "HEAD")}
	return c.create(ctx, options, func() error {
		names, err := localChanges(ctx, repo)
		if err != nil {
			return err
		}
		converted, err := c.matchBytes(ctx, repo, names)
		if err != nil {
			return err
		} else if !copyLocal {
			names = slices.DeleteFunc(names, func(name string) bool { return !converted[name] })
		}
		for _, path := range ignored {
			if name, ok := workspace.Below(repo.Root, path); ok && !slices.Contains(names, name) && c.isPlain(name) {
				names = append(names, name)
			}
		}
		if err := c.copyIn(ctx, options, names); err != nil {
			return err
		}
		err = c.captureBase(ctx, options, true)
		if full, ok := errors.AsType[errFull](err); ok {
			(&room{limit: options.MaxBytes}).make(ctx, full)
			err = c.captureBase(ctx, options, false)
		}
		return err
	})
}

// ErrNoWorktree means that a folder is in no session's worktree.
var ErrNoWorktree = errors.New("there is no such worktree")

// ForkWorktree makes the options' session a worktree with the base and the files of the one
// that holds dir. It fails with [ErrNoWorktree] if that is gone.
func ForkWorktree(ctx context.Context, options Options, dir string) (Worktree, error) {
	original, err := open(ctx, options, ownerOf(dir))
	if err != nil || !original.hasWorktree() {
		return Worktree{}, cmp.Or(err, ErrNoWorktree)
	}
	w := original.worktree
	c := &checkout{Main: w.Main, Start: w.Start}
	options.Workspace.Dir = w.describe().Origin
	return c.create(ctx, options, func() error {
		s, err := store.Open(ctx, options.MaxBytes)
		if err != nil {
			return err
		}
		defer s.Close()
		theirs, _, err := original.worktreeChanges(ctx, s)
		if err != nil {
			return err
		}
		fresh, _, err := tree.Scan{}.Run(ctx, s, string(c.Path), tree.Tree{})
		if err != nil {
			return err
		}
		changes, err := fresh.Diff(s, tree.At(fresh.Root, theirs.Hash()))
		changes = slices.DeleteFunc(changes, func(c tree.Change) bool { return !c.Captured() })
		tree.Sort(changes)
		for path, failure := range tree.Write(ctx, s, changes, nil) {
			err = fmt.Errorf("%s could not be copied: %w", workspace.Spell(path), failure)
		}
		tidied := original.tidied()
		for _, copied := range w.Copied {
			copied.Tidied = tidied[string(copied.Path)]
			copied.Path = tree.Name(moved(string(copied.Path), w.Path, c.Path))
			c.Copied = append(c.Copied, copied)
		}
		c.Base = w.Base
		return errors.Join(err, os.MkdirAll(string(c.Dir), 0o777))
	})
}

// create checks the start out, and has fill do the rest and set the base. The ledger names the
// worktree from the first, so that what a kill leaves behind can be found.
func (c *checkout) create(ctx context.Context, options Options, fill func() error) (Worktree, error) {
	l, err := ledgerOf(options.Session)
	if err != nil {
		return Worktree{}, err
	}
	if err := os.MkdirAll(xdg.Worktrees(), 0o700); err != nil {
		return Worktree{}, err
	}
	clearAbandoned(ctx, options)
	lock, _, err := l.takeOver(ctx, options)
	if err != nil {
		return Worktree{}, err
	}
	defer lock.Close()
	repo, ok := git.At(string(c.Main))
	c.Path, c.Branch = tree.Name(worktreePath(l)), "cinch/"+string(l)
	c.Dir = tree.Name(moved(options.Workspace.Dir, c.Main, c.Path))
	if !ok {
		return Worktree{}, fmt.Errorf("%s is no longer a repository", c.Main)
	} else if _, err := os.Lstat(string(c.Path)); err == nil || c.tip(ctx) != "" {
		return Worktree{}, fmt.Errorf("the folder %s or the branch %s is there already", c.Path, c.Branch)
	}
	save := func() error { return l.append(options.Workspace.Dir, record{Type: typeWorktree, Worktree: c}) }
	for _, do := range []func() error{save, func() error { return c.checkOut(ctx, repo) }, fill, save} {
		if err := do(); err != nil {
			_ = c.remove(context.WithoutCancel(ctx), c.Start)
			return Worktree{}, fmt.Errorf("no worktree was made: %w", err)
		}
	}
	return c.describe(), nil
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
	if err == nil {
		err = os.WriteFile(filepath.Join(added.Dir, markName), nil, 0o666)
	}
	if err != nil || c.Start == "" {
		return err
	}
	options, err := added.WithoutFilters(ctx) // its own, as config can depend on the branch
	if err == nil {
		_, err = added.Run(ctx, append(options, "read-tree", "--reset", "-u", "HEAD")...)
	}
	return err
}

// isPlain reports whether no link is on the way to a name in the worktree.
func (c *checkout) isPlain(name string) bool {
	return workspace.Path{Real: filepath.Join(string(c.Path), name)}.Verify() == nil
}

// matchBytes copies the files that git did not write as the main checkout has them: for want
// of a filter, or with other line ends, which shows in the size. changed is sorted.
func (c *checkout) matchBytes(ctx context.Context, main git.Repo, changed []string) (copied map[string]bool, err error) {
	own, _ := git.At(string(c.Path))
	needsFilter, err := main.Watched(ctx)
	copied = map[string]bool{}
	for name, isFiltered := range needsFilter {
		if _, isChanged := slices.BinarySearch(changed, name); isFiltered || !isChanged {
			a, errA := os.Lstat(filepath.Join(main.Root, name))
			b, errB := os.Lstat(filepath.Join(own.Root, name))
			if errA == nil && errB == nil && (a.Mode() | b.Mode()).IsRegular() && (isFiltered || a.Size() != b.Size()) {
				copied[name] = true
			}
		}
	}
	if err != nil || len(copied) == 0 {
		return nil, err
	}
	return copied, cmp.Or(c.copyFiles(slices.Sorted(maps.Keys(copied))), own.Recheck(ctx, copied))
}

// copyIn records the user's uncommitted work as it copies it.
func (c *checkout) copyIn(ctx context.Context, options Options, names []string) error {
	s, err := store.Open(ctx, options.MaxBytes)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, name := range names {
		path := filepath.Join(string(c.Path), name)
		before, err := tree.Capture(s, path)
		if err != nil {
			return err
		}
		c.Copied = append(c.Copied, change{Path: tree.Name(path), Before: before})
	}
	return c.copyFiles(names)
}

// copyFiles gives each name the state that it has in the main checkout.
func (c *checkout) copyFiles(names []string) error {
	from, err := os.OpenRoot(string(c.Main))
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
		if c.isPlain(name) {
			for dir := name; to.Remove(dir) == nil; {
				dir = filepath.Dir(dir)
			}
		}
	}
	for _, name := range names {
		if err := copyEntry(from, to, name); err != nil {
			return fmt.Errorf("%s could not be copied: %w", workspace.Spell(name), workspace.Cause(err))
		}
	}
	return os.MkdirAll(string(c.Dir), 0o777)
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

// captureBase also serves as the session's first checkpoint.
func (c *checkout) captureBase(ctx context.Context, options Options, mayEvict bool) error {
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
	for i, copied := range c.Copied {
		c.Copied[i].After, _ = base.Lookup(s, string(copied.Path))
	}
	return nil
}
