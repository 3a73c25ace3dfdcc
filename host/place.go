package host

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"cinch/host/changes"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

// locate finds the session's id, and the workspace in which it works.
func locate(o *options) (id string, ws workspace.Workspace, err error) {
	if len(o.Roots) == 0 {
		ws, err = workspace.At(".")
	} else if ws, err = workspace.Fenced(o.Roots...); err != nil {
		err = cli.Usagef("--root: %w", err)
	}
	switch {
	case err != nil:
	case o.resume != "":
		id, err = history.Find(o.resume)
	case o.isContinued:
		id, err = latestConversation(ws.Dir)
	default:
		return history.NewID(), ws, nil
	}
	if err == nil {
		err = changes.Follow(context.Background(), id, ws.Dir)
	}
	if tree, ok := changes.WorktreeOf(id); err == nil && ok {
		ws, err = standIn(ws, tree)
	}
	return id, ws, err
}

// latestConversation passes over sessions in which the main agent never ran, such as those of cinch call.
func latestConversation(dir string) (string, error) {
	for _, summary := range history.In(dir) {
		if summary.Model != "" && summary.Status != history.Damaged {
			return summary.ID, nil
		}
	}
	return "", errors.New("this workspace has no session to continue")
}

// standIn returns the workspace that takes another's place in a worktree.
func standIn(ws workspace.Workspace, tree changes.Worktree) (workspace.Workspace, error) {
	moved, err := workspace.New(tree.Dir)
	if moved.Origin = tree.Origin; len(ws.Fence) > 0 {
		moved.Fence = moved.Roots
	}
	return moved, err
}

// inWorktree returns the host that --worktree asks for, or that a fork of a session with a
// worktree needs. It comes last, so that a bad command line leaves no worktree behind.
func (h *host) inWorktree(ctx context.Context) (*host, error) {
	if h.ws.Origin != "" {
		return h, nil
	}
	var was event.Place
	if h.options.resumes() {
		was = history.PlaceOf(h.sessionID)
	}
	if !h.options.worktree && was.Origin == "" {
		return h, nil
	}
	if _, isRunning := history.Running(h.sessionID); isRunning {
		return nil, fmt.Errorf("cannot resume the session %s: %w", h.sessionID, session.ErrRunning)
	}
	tree, err := changes.ForkWorktree(ctx, h.changeOptions(), was.Workspace)
	switch {
	case !errors.Is(err, changes.ErrNoWorktree):
	case !h.options.worktree:
		cli.Notice(fmt.Sprintf("the session's worktree is gone, so it now works in %s itself; --worktree would make a new one", h.ws.Dir))
		return h, nil
	case was.Workspace != h.ws.Dir && was.Origin != h.ws.Dir && workspace.IsFolder(was.Home()):
		return nil, fmt.Errorf("the session %s belongs to another workspace; run cinch there", h.sessionID)
	default:
		tree, err = h.newWorktree(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a worktree: %w", err)
	}
	ws, err := standIn(h.ws, tree)
	if err != nil {
		return nil, fmt.Errorf("cannot set up the worktree %s: %w", tree.Path, err)
	}
	cli.Notice(fmt.Sprintf("working in %s, on the branch %s", tree.Dir, tree.Branch))
	return loadAt(h.options, h.sessionID, ws)
}

func (h *host) newWorktree(ctx context.Context) (changes.Worktree, error) {
	copies, err := h.offerCopy(ctx)
	if err != nil {
		return changes.Worktree{}, err
	}
	config, err := ignoredConfig(ctx, h.ws)
	if err != nil {
		return changes.Worktree{}, err
	}
	return changes.CreateWorktree(ctx, h.changeOptions(), copies, config...)
}

func (h *host) offerCopy(ctx context.Context) (bool, error) {
	count, err := changes.LocalChanges(ctx, h.ws)
	if err != nil {
		return false, err
	}
	what := cli.Count(count, "uncommitted file")
	switch {
	case count == 0 || h.options.leavesChanges:
		return false, nil
	case cli.IsAttended():
		answer, _ := cli.Ask(ctx, "Copy your "+what+" into the worktree? [Y/n] ")
		return !strings.HasPrefix(strings.ToLower(answer), "n"), ctx.Err()
	}
	cli.Notice("copying your " + what + " into the worktree; --leave-changes would start from HEAD alone")
	return true, nil
}

// configPlaces lists where a project keeps what steers agents.
//
//go:embed config-places.txt
var configPlaces string

// ignoredConfig finds the instructions, hooks and servers that git does not carry. A worktree
// needs them, since some of them are guards.
func ignoredConfig(ctx context.Context, from workspace.Workspace) (paths []string, err error) {
	const maxFileBytes = 1 << 20
	err = from.Folder(from.Dir).Walk(ctx, func(entry workspace.Entry, err error) error {
		name, places := from.Name(entry.Path), strings.Fields(configPlaces)
		isInside := slices.ContainsFunc(places, func(place string) bool { return name == place || strings.HasPrefix(name, place+"/") })
		leadsThere := slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place, name+"/") })
		if entry.Type.IsDir() && !isInside && !leadsThere {
			return fs.SkipDir
		}
		info, statErr := os.Lstat(entry.Path)
		if err == nil && statErr == nil && isInside && entry.Ignored && info.Mode().IsRegular() && info.Size() <= maxFileBytes {
			paths = append(paths, entry.Path)
		}
		return nil
	})
	return paths, err
}

func (h *host) changeOptions() changes.Options {
	return changes.Options{Workspace: h.ws, Session: h.sessionID, MaxBytes: h.settings.Limits.CheckpointBytes(), Notice: h.plainAgent().notify}
}
