package changes

import (
	"os"
	"path/filepath"
	"slices"

	"cinch/host/changes/tree"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/git"
	"cinch/internal/workspace"
)

const maxLabelBytes = 200

// An openCall is a call that has begun, with the record that says so.
type openCall struct {
	record
	// threatensGit means that it names the repository's data, so nothing may be on loan from there.
	threatensGit bool
}

func newCall(ws workspace.Workspace, call Call) *openCall {
	c := &openCall{record: record{
		Type: typeBegin, Request: call.Request, Label: cli.OneLine(call.Label, maxLabelBytes),
		Scans: needsScan(call.Effects), Pins: map[tree.Name]tree.Pin{},
	}}
	for _, e := range call.Effects {
		switch {
		case e.Script != nil:
			c.Tidies = c.Tidies || slices.ContainsFunc(e.Script.Commands, tidies)
		case e.Path == "" || e.Reach != "" || e.Kind != effect.Write && !e.Presumed:
		case c.Scans && e.Presumed:
			c.Pins[tree.Name(e.Path)] |= tree.PinIfIgnored
		case c.Scans:
			c.Pins[tree.Name(e.Path)] |= tree.PinAll
			if e.Change == effect.Delete || e.Change == effect.Move {
				repo, ok := git.Find(ws.Dir)
				c.threatensGit = c.threatensGit || tree.InGitData(e.Path) || ok && workspace.Within(e.Path, repo.Common)
			}
		case !tree.InGitData(e.Path):
			c.watch(e.Path)
		}
	}
	// Only a scan finds the other names of an edited file.
	c.Scans = c.Scans || slices.ContainsFunc(c.Watched, func(path tree.Name) bool { return tree.HasTwins(string(path)) })
	slices.Sort(c.Watched)
	c.Watched = slices.Compact(c.Watched)
	return c
}

// tidies reports whether a command has git throw away changes to files.
func tidies(c effect.Command) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(c.Words, func(word string) bool { return slices.Contains(words, word) })
	}
	if c.ReadOnly || len(c.Words) == 0 || filepath.Base(c.Words[0]) != "git" {
		return false
	}
	return has("clean", "stash") || has("reset") && has("--hard", "--merge", "--keep") ||
		has("restore") && (!has("--staged", "-S") || has("--worktree", "-W")) ||
		has("checkout", "switch") && (!has("-b", "-c") || has("-f", "--force", "--discard-changes") || c.Words[1] == "-c")
}

func needsScan(effects []effect.Effect) bool {
	return slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == effect.Exec || e.Kind == effect.Opaque })
}

// watch includes the folders that an edit will make on its way.
func (c *openCall) watch(path string) {
	for {
		c.Watched = append(c.Watched, tree.Name(path))
		parent := filepath.Dir(path)
		if _, err := os.Lstat(parent); err == nil || parent == path {
			return
		}
		path = parent
	}
}

func (c *openCall) watches(path string) bool {
	_, found := slices.BinarySearch(c.Watched, tree.Name(path))
	return found || c.Scans && slices.ContainsFunc(c.Watched, func(name tree.Name) bool { return areTwins(string(name), path) })
}

func areTwins(path, other string) bool {
	a, errA := os.Lstat(path)
	b, errB := os.Lstat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}
