package job

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The identity under which GitHub shows what a workflow's token does.
const botName, botEmail = "github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com"

// commitMessage is fixed, since GitHub acts on words in one.
const commitMessage = "Apply the agent's changes\n"

// push commits a patch on top of the run's own commit, to a new branch. It works in a bare
// repository, so no file of the patch reaches the disk, where it could be run or obeyed.
// isPushed is false if no change remains.
func push(ctx context.Context, patch []byte) (isPushed bool, leftOut []string, err error) {
	base, remote := os.Getenv("GITHUB_SHA"), repositoryURL()
	p := plumber{env: pushEnv()}
	p.run(ctx, "", "init", "--quiet", "--bare")
	p.run(ctx, "", "fetch", "--quiet", "--no-tags", "--depth=1", remote, base)
	p.run(ctx, "", "read-tree", base)
	p.run(ctx, string(patch), "apply", "--cached", "--whitespace=nowarn")

	var restore []entry
	for before, after := range p.changes(ctx, "diff-index", "--cached", base) {
		if isProtected(before.path, before.mode, after.mode) {
			restore, leftOut = append(restore, before), append(leftOut, before.path)
		}
	}
	p.stage(ctx, restore)
	tree := p.run(ctx, "", "write-tree")
	if tree == p.run(ctx, "", "rev-parse", base+"^{tree}") {
		return false, leftOut, p.err
	}
	commit := p.run(ctx, commitMessage, "commit-tree", "-p", base, tree)
	p.run(ctx, "", "push", "--quiet", remote, commit+":refs/heads/"+ownBranch())
	return p.err == nil, leftOut, p.err
}

// isProtected reports whether a change could alter what the repository's automation runs, or
// bring in code that the diff does not show.
func isProtected(path string, modes ...string) bool {
	const submoduleMode = "160000"
	top, _, _ := strings.Cut(strings.ToLower(path), "/")
	return top == ".github" || top == ".gitmodules" || slices.Contains(modes, submoduleMode)
}

// pushEnv passes the token as config, which keeps it off command lines and out of git's messages.
func pushEnv() []string {
	credentials := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + os.Getenv("GITHUB_TOKEN")))
	config := [][2]string{
		{"http." + os.Getenv("GITHUB_SERVER_URL") + "/.extraHeader", "Authorization: Basic " + credentials},
		{"core.protectHFS", "true"},
		{"core.protectNTFS", "true"},
		{"user.name", botName},
		{"user.email", botEmail},
	}
	env := append(os.Environ(), "GIT_DIR="+temporary("cinch-push.git"), "GIT_TERMINAL_PROMPT=0", fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(config)))
	for i, entry := range config {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, entry[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, entry[1]))
	}
	return env
}
