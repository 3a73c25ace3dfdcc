package job

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"cinch/internal/git"
	"cinch/internal/proc"
)

// A watchedTree is the checkout, with its state before the agent. A file that only earlier
// steps of the job have changed is thus no part of the patch, and the agent's own commits do not matter.
type watchedTree struct {
	plumber
	before string
	nested []string
}

func watchTree(ctx context.Context) (*watchedTree, error) {
	t := &watchedTree{plumber: plumber{env: append(git.Guard(proc.EnvWithoutKeys()), "GIT_INDEX_FILE="+temporary("cinch-index"))}}
	t.run(ctx, "", "read-tree", "HEAD")
	t.before, t.nested = t.snapshot(ctx)
	return t, t.err
}

// snapshot stores all files that git does not ignore, and lists the nested repositories. Unlike
// `git add`, it runs no git inside those, whose config the agent may have written.
func (t *watchedTree) snapshot(ctx context.Context) (tree string, nested []string) {
	t.run(ctx, t.run(ctx, "", "diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules"), "update-index", "--force-remove", "-z", "--stdin")
	var files strings.Builder
	for _, path := range splitAtNUL(t.run(ctx, "", "ls-files", "-z", "--cached", "--others", "--exclude-standard")) {
		if strings.HasSuffix(path, "/") {
			nested = append(nested, path)
		} else {
			files.WriteString(path + "\x00")
		}
	}
	t.run(ctx, files.String(), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	return t.run(ctx, "", "write-tree"), nested
}

// patch brings the files that the agent has changed from the run's commit to their state now,
// unless that would publish one of the keys.
func (t *watchedTree) patch(ctx context.Context, keys []string) (patch []byte, leftOut []string, err error) {
	now, nested := t.snapshot(ctx)
	var touched []entry
	for _, after := range t.changes(ctx, "diff-tree", t.before, now) {
		touched = append(touched, after)
	}
	base := os.Getenv("GITHUB_SHA")
	t.run(ctx, "", "read-tree", base)
	t.stage(ctx, touched)
	after := t.run(ctx, "", "write-tree")
	patch = t.raw(ctx, maxPatchBytes, "", "diff-tree", "--patch", "--binary", base, after)
	plain := t.raw(ctx, maxOutputBytes, "", "diff-tree", "--patch", "--text", base, after)
	switch {
	case t.err != nil:
		return nil, nil, t.err
	case slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(plain, []byte(key)) }):
		return nil, nil, errors.New("they hold a model's key")
	}
	return patch, slices.DeleteFunc(nested, func(path string) bool { return slices.Contains(t.nested, path) }), nil
}
