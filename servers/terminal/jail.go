package terminal

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/effect"
	"cinch/internal/git"
	"cinch/internal/sandbox"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// dependencyFolders are huge, and the certificates in them are public and needed.
var dependencyFolders = []string{"node_modules", "site-packages", "vendor", "target"}

func (c *command) writable() (dirs []string) {
	for _, name := range c.call.Sandbox.Writable {
		dirs = append(dirs, c.Workspace.Locate(c.Workspace.Dir, xdg.ExpandHome(name)).Real)
	}
	return dirs
}

// jail looks through the workspace for repositories, and for files to hide.
func (c *command) jail(ctx context.Context, temp string) (jail sandbox.Jail, err error) {
	jail = sandbox.Jail{Roots: c.Workspace.Roots, Writable: c.writable(), Temp: temp}
	for _, dir := range jail.Writable {
		_ = os.MkdirAll(dir, 0o700) // one that is still missing is not mounted
	}
	for _, root := range jail.Roots {
		var guarded []string
		repo, inRepo := git.Find(root)
		if inRepo {
			addRepo(&jail, repo)
		}
		err = cmp.Or(err, c.Workspace.Folder(root).Walk(ctx, func(entry workspace.Entry, _ error) error {
			switch {
			case entry.Type.IsRegular() && c.Guard.Hides(entry.Path):
				guarded = append(guarded, entry.Path)
			case entry.Type.IsDir() && entry.Excluded && slices.Contains(dependencyFolders, entry.Name()):
				return fs.SkipDir
			case entry.Type.IsDir():
				if inner, ok := git.At(entry.Path); ok {
					addRepo(&jail, inner)
				}
			}
			return nil
		}))
		var tracked []byte
		if inRepo && len(guarded) > 0 {
			tracked, _ = repo.Output(ctx, root, "ls-files", "-z") // without an answer, all are hidden
		}
		c.mask(&jail, root, guarded, "\x00"+string(tracked))
	}
	return jail, err
}

func addRepo(jail *sandbox.Jail, repo git.Repo) {
	jail.Repositories = append(jail.Repositories, filepath.Join(repo.Root, ".git"), repo.Dir, repo.Common)
	if repo.Config().HasCredentials {
		jail.Emptied = append(jail.Emptied, filepath.Join(repo.Common, "config"))
	}
}

// mask hides the guarded files, but for those that the command names and so has
// had approved. A sensitive file that git tracks stays too: its content is in
// git's objects anyway, and builds and git itself would fail without it.
func (c *command) mask(jail *sandbox.Jail, root string, guarded []string, tracked string) {
	for _, path := range guarded {
		name, _ := workspace.Below(root, path)
		named := slices.ContainsFunc(c.Effects, func(e effect.Effect) bool { return e.Kind == effect.Read && e.Path == path })
		if named || strings.Contains(tracked, "\x00"+name+"\x00") && !c.Guard.Bars(path) {
			continue
		}
		jail.Masked = append(jail.Masked, path)
		// If its folder is what marks it, that must not be renamed.
		if !c.Guard.Hides(filepath.Join(root, filepath.Base(path))) {
			for dir := filepath.Dir(path); dir != root; dir = filepath.Dir(dir) {
				jail.Pinned = append(jail.Pinned, dir)
			}
		}
	}
}
