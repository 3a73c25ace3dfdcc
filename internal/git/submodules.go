package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// gitlinks spares a git process for as long as a repository's index stays the same.
var gitlinks sync.Map // Repo to cachedGitlinks

type cachedGitlinks struct {
	index os.FileInfo
	paths []string
}

// WithSubmodules returns the repository and, at any depth, the checked-out ones
// in its index. Git enters those when it compares the work tree, and obeys
// their config.
func (r Repo) WithSubmodules(ctx context.Context) ([]Repo, error) {
	paths, err := r.gitlinks(ctx)
	repos := []Repo{r}
	for _, path := range paths {
		if sub, ok := At(filepath.Join(r.Root, path)); ok && err == nil && len(sub.Root) > len(r.Root) {
			var inner []Repo
			inner, err = sub.WithSubmodules(ctx)
			repos = append(repos, inner...)
		}
	}
	return repos, err
}

func (r Repo) gitlinks(ctx context.Context) ([]string, error) {
	index, _ := os.Stat(filepath.Join(r.Dir, "index"))
	if cached, ok := gitlinks.Load(r); ok && sameVersion(cached.(cachedGitlinks).index, index) {
		return cached.(cachedGitlinks).paths, nil
	}
	listing, err := r.Output(ctx, r.Root, "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	var paths []string
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		if strings.HasPrefix(entry, "160000 ") {
			_, path, _ := strings.Cut(entry, "\t")
			paths = append(paths, path)
		}
	}
	gitlinks.Store(r, cachedGitlinks{index, paths})
	return paths, nil
}
