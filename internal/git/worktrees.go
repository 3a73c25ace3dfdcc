package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Run runs any git command in the work tree, with git's complaint as its error. It does not
// mind a hazard, so it is for commands that start no filter or driver, or that follow
// [Repo.WithoutFilters].
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	out, err := command(ctx, r.Root, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("git: %s", bytes.TrimSpace(exit.Stderr))
	}
	return string(out), err
}

// WithoutFilters returns the options that switch off every filter of the repository's own
// config. Where the user's config has one of that name, it applies instead.
func (r Repo) WithoutFilters(ctx context.Context) (options []string, err error) {
	listing, err := r.Run(ctx, "config", "--list", "--show-scope", "-z")
	trusted := map[string]string{}
	for fields := strings.Split(listing, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		switch {
		case !slices.ContainsFunc([]string{"filter.", "lfs.", "hook."}, func(section string) bool { return strings.HasPrefix(key, section) }):
		case fields[0] != "local" && fields[0] != "worktree":
			trusted[key] = value
		case !r.isHazard(key, value) || value == trusted[key]:
		case !strings.HasPrefix(key, "filter.") || strings.Contains(key, "="):
			return nil, fmt.Errorf("this repository's config sets %s, which would start a program", key)
		default:
			options = append(options, "-c", key+"="+trusted[key], "-c", key[:strings.LastIndexByte(key, '.')]+".required=false")
		}
	}
	return options, err
}

// Watched returns the files in the index that git is not told to overlook, and for each
// whether it needs a filter that [Repo.WithoutFilters] switches off.
func (r Repo) Watched(ctx context.Context) (map[string]bool, error) {
	options, err := r.WithoutFilters(ctx)
	if err != nil {
		return nil, err
	}
	var filtered []string
	for _, option := range options {
		if name, ok := strings.CutSuffix(option, ".required=false"); ok {
			filtered = append(filtered, ":(attr:filter="+strings.TrimPrefix(name, "filter.")+")")
		}
	}
	files := map[string]bool{}
	list := func(pathspecs ...string) error {
		listing, err := r.Run(ctx, append([]string{"ls-files", "-v", "-z", "--"}, pathspecs...)...)
		for entry := range strings.SplitSeq(listing, "\x00") {
			if name, ok := strings.CutPrefix(entry, "H "); ok {
				files[name] = len(pathspecs) > 0
			}
		}
		return err
	}
	if err = list(); err == nil && len(filtered) > 0 {
		err = list(filtered...)
	}
	return files, err
}

// Recheck has the index forget the sizes and times of some files, so that git goes by their content.
func (r Repo) Recheck(ctx context.Context, names map[string]bool) error {
	options, err := r.WithoutFilters(ctx)
	listing, listErr := r.Run(ctx, "ls-files", "--stage", "-z")
	if err := errors.Join(err, listErr); err != nil {
		return err
	}
	var entries bytes.Buffer
	for entry := range strings.SplitSeq(listing, "\x00") {
		if _, name, _ := strings.Cut(entry, "\t"); names[name] {
			entries.WriteString(entry + "\x00")
		}
	}
	cmd := command(ctx, r.Root, append(options, "update-index", "-z", "--index-info")...)
	cmd.Stdin = &entries
	return cmd.Run()
}

// AddWorktree makes a work tree at path with nothing checked out, on a new branch that starts
// at a commit. Without one the branch is unborn, which git itself can do only since 2.42.
func (r Repo) AddWorktree(ctx context.Context, path, branch, commit string) (Repo, error) {
	var err error
	if commit != "" {
		_, err = r.Run(ctx, "worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, path, commit)
	} else {
		err = r.addUnborn(ctx, path, branch)
	}
	if err != nil {
		return Repo{}, err
	}
	added, ok := At(path)
	if top, _ := added.Run(ctx, "rev-parse", "--show-toplevel"); !ok || filepath.Clean(strings.TrimSuffix(top, "\n")) != path {
		return Repo{}, fmt.Errorf("git does not take %s for a work tree; see if this repository's config sets core.worktree", path)
	}
	return added, nil
}

// addUnborn starts from an empty commit, to which nothing refers afterwards.
func (r Repo) addUnborn(ctx context.Context, path, branch string) error {
	tree, err := r.Run(ctx, "mktree")
	if err != nil {
		return err
	}
	commit, err := r.Run(ctx, "-c", "user.name=cinch", "-c", "user.email=cinch@invalid", "commit-tree", "--no-gpg-sign", "-m", "empty", strings.TrimSpace(tree))
	if err != nil {
		return err
	}
	if _, err := r.Run(ctx, "-c", "core.logAllRefUpdates=false", "worktree", "add", "--quiet", "--no-checkout", "--detach", path, strings.TrimSpace(commit)); err != nil {
		return err
	}
	_, err = Repo{Root: path}.Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
	return err
}

// MergeText merges three ways, line by line. It reads no repository's config.
func MergeText(ctx context.Context, base, ours, theirs []byte) (merged []byte, clean bool, err error) {
	dir, err := os.MkdirTemp("", "cinch-merge-")
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(dir)
	for name, data := range map[string][]byte{"base": base, "ours": ours, "theirs": theirs} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, false, err
		}
	}
	cmd := command(ctx, dir, "merge-file", "--stdout", "--quiet", "ours", "base", "theirs")
	cmd.Env = append(cmd.Env, "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	merged, err = cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 { // the number of conflicts
		return nil, false, nil
	}
	return merged, err == nil, err
}
