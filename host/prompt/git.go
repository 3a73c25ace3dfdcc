package prompt

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"cinch/internal/git"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

const (
	// statusTimeout keeps a huge repository from delaying the first request.
	statusTimeout  = 250 * time.Millisecond
	maxStatusLines = 20
)

func gitState(ctx context.Context, ws workspace.Workspace, guard policy.Guard) string {
	repo, ok := git.Find(ws.Dir)
	if !ok {
		return "not a repository"
	}
	state := "on " + cmp.Or(workspace.Spell(repo.Branch()), "a detached HEAD")
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := repo.Output(ctx, ws.Dir, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--", ".")
	if err != nil {
		return state
	}
	if len(status) == 0 {
		return state + ", clean"
	}
	entries := strings.Split(strings.TrimSuffix(string(status), "\x00"), "\x00")
	for _, entry := range entries[:min(len(entries), maxStatusLines)] {
		code, path := entry[:3], filepath.Join(repo.Root, entry[3:])
		if ws.Contains(path) && !guard.Hides(path) {
			state += "\n" + code + workspace.Spell(ws.Name(path))
		}
	}
	if len(entries) > maxStatusLines {
		state += fmt.Sprintf("\n[%d more changes]", len(entries)-maxStatusLines)
	}
	return state
}
