// Package git runs git on nobody's approval. A repository's config can make
// even `git status` start programs, so each way to do that is either switched
// off here or reported as a hazard, for the caller to ask or to skip.
package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Repo is a work tree and the folders that hold its git data.
type Repo struct {
	Root string
	// Dir is private to the work tree. Common is shared by all linked work trees.
	Dir, Common string
}

// Find returns the repository whose work tree holds dir.
func Find(dir string) (Repo, bool) {
	for {
		if repo, ok := At(dir); ok {
			return repo, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return Repo{}, false
		}
		dir = parent
	}
}

// At returns the repository whose work tree starts at root.
func At(root string) (Repo, bool) {
	dir := filepath.Join(root, ".git")
	if target, ok := pointer(dir, "gitdir: "); ok {
		dir = target
	}
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err != nil {
		return Repo{}, false
	}
	repo := Repo{Root: root, Dir: dir, Common: dir}
	if common, ok := pointer(filepath.Join(dir, "commondir"), ""); ok {
		repo.Common = common
	}
	return repo, true
}

// pointer reads one of git's one-line files that name a folder.
func pointer(file, prefix string) (string, bool) {
	target, ok := strings.CutPrefix(firstLine(file), prefix)
	if !ok || target == "" {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return target, true
}

func firstLine(file string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	data, _ := os.ReadFile(file)
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return string(bytes.TrimSpace(line))
}

// Branch returns the name of the current branch, or "" if HEAD is detached.
func (r Repo) Branch() string {
	if branch, ok := strings.CutPrefix(firstLine(filepath.Join(r.Dir, "HEAD")), "ref: refs/heads/"); ok {
		return branch
	}
	return ""
}

// overrides switch off the program starters that have a fixed name, and the
// ways into other repositories, whose config nobody has checked.
var overrides = [][2]string{
	{"core.fsmonitor", "false"},
	{"core.hooksPath", os.DevNull},
	{"safe.bareRepository", "explicit"},
	{"diff.submodule", "short"},
	{"status.submoduleSummary", "false"},
	{"submodule.recurse", "false"},
}

// Guard returns env with the variables that keep a reading git command from
// starting a monitor, a hook or a fetch, and from taking locks.
func Guard(env []string) []string {
	count := 0
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "GIT_CONFIG_COUNT="); ok {
			count, _ = strconv.Atoi(value)
		}
	}
	env = append(slices.Clip(env), "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	for _, override := range overrides {
		env = append(env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, override[0]),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, override[1]))
		count++
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
}

// Output runs a reading git command in dir, unless the repository has a hazard.
func (r Repo) Output(ctx context.Context, dir string, args ...string) ([]byte, error) {
	if hazard := r.Config().Hazard; hazard != "" {
		return nil, fmt.Errorf("git was not run, because %s", hazard)
	}
	return command(ctx, dir, args...).Output()
}

// InsideGitDir reports whether git, looking upwards from dir, would take some
// folder below top for a bare repository. A project can ship such a folder.
func InsideGitDir(dir, top string) bool {
	for ; dir != top && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err == nil {
			return true
		}
	}
	return false
}
