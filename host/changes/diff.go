package changes

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/diff"
	"cinch/internal/effect"
	"cinch/internal/git"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// A File is the net change to one file or link.
type File struct {
	// Name is as git would give it: from the top of the repository, else from the workspace.
	Name string `json:"name"`
	// Change is create, change or delete.
	Change effect.Change `json:"change"`
	// Presumed means that it changed during a command.
	Presumed bool `json:"presumed,omitempty"`
	// Diff is in git's format, and holds the file's bytes as they are. If it is empty, Omitted says why.
	Diff    string `json:"diff,omitempty"`
	Omitted string `json:"omitted,omitempty"`
}

// Files returns the session's net changes, or those in some paths. For a session with a
// worktree they are all that has changed there, even once it is gone. A guard, if given, withholds content.
func (h *History) Files(ctx context.Context, guard *policy.Guard, paths ...string) (files []File, err error) {
	s, err := store.Open(ctx, h.options.MaxBytes)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	changes, isPresumed := h.net(), map[string]bool{}
	top := workspace.Workspace{Dir: h.workspace}
	if repo, ok := git.Find(h.workspace); ok {
		top.Dir = repo.Root
	}
	if h.hasWorktree() {
		top.Dir = string(h.worktree.Path)
		if _, changes, err = h.worktreeChanges(ctx, s); err != nil {
			return nil, err
		}
	} else {
		if h.worktree != nil && h.options.Notice != nil && slices.ContainsFunc(h.items, func(it *item) bool { return it.isGone }) {
			h.options.Notice("the session's worktree is gone; this shows the work that it held, applied or not")
		}
		for _, it := range h.items {
			isPresumed[it.Path] = isPresumed[it.Path] || it.origin == presumed && it.status != takenBack
		}
	}
	within := h.limit(paths)
	for _, c := range changes {
		if c = withoutFolders(c); !within.holds(c.Path) || !isWork(c) {
			continue
		}
		file := File{Name: top.Name(c.Path), Change: effect.Edit, Presumed: isPresumed[c.Path]}
		if c.Before.Kind == tree.Absent {
			file.Change = effect.Create
		} else if c.After.Kind == tree.Absent {
			file.Change = effect.Delete
		}
		if guard != nil && h.hides(guard, c.Path) {
			file.Omitted = "hidden"
		} else {
			file.Diff, file.Omitted = unified(s, file.Name, c)
		}
		files = append(files, file)
	}
	return files, nil
}

func (h *History) hides(guard *policy.Guard, path string) bool {
	w := h.worktree
	return guard.Hides(path) || w != nil && (guard.Hides(moved(path, w.Path, w.Main)) || guard.Hides(moved(path, w.Main, w.Path)))
}

// net joins, for each path, the changes that the session made and that are still in force.
// Those of a worktree that is gone stand in the main checkout, in the place of their applies.
func (p *past) net() []tree.Change {
	byPath, inWorktree := map[string]tree.Change{}, map[string]bool{}
	for _, it := range p.items {
		if it.isGone && it.origin != between && it.status != takenBack {
			inWorktree[moved(it.Path, p.worktree.Path, p.worktree.Main)] = true
		}
	}
	for _, it := range p.items {
		c := it.Change
		if it.isGone {
			c.Path = moved(c.Path, p.worktree.Path, p.worktree.Main)
		}
		if it.origin != between && it.status != takenBack && !it.isMark() && (!it.step.isApply || !inWorktree[c.Path]) {
			if first, ok := byPath[c.Path]; ok {
				c.Before = first.Before
			}
			byPath[c.Path] = c
		}
	}
	changes := onlyWork(slices.Collect(maps.Values(byPath)))
	tree.Sort(changes)
	return changes
}

// onlyWork also leaves out folders.
func onlyWork(changes []tree.Change) []tree.Change {
	return slices.DeleteFunc(changes, func(c tree.Change) bool { return !isWork(withoutFolders(c)) })
}

// isWork leaves out what is no change, and what builds and git do to their own files.
func isWork(c tree.Change) bool {
	kinds := []tree.Kind{c.Before.Kind, c.After.Kind}
	return (c.Before != c.After || !c.Captured()) && !slices.Contains(kinds, tree.Ignored) && !slices.Contains(kinds, tree.GitData)
}

// withoutFolders sees a change as git does.
func withoutFolders(c tree.Change) tree.Change {
	for _, state := range []*tree.State{&c.Before, &c.After} {
		if state.Kind == tree.Folder {
			*state = tree.State{}
		}
	}
	return c
}

// Patch joins files into one diff for `git apply`. Those without a diff are named in
// comments at the top. It holds raw bytes, so pass it through cli.Printable for a terminal.
func Patch(files []File) string {
	var comments, diffs strings.Builder
	for _, file := range files {
		if diffs.WriteString(file.Diff); file.Diff == "" {
			fmt.Fprintf(&comments, "# %s %s (%s)\n", file.Change, quote(file.Name), file.Omitted)
		}
	}
	return comments.String() + diffs.String()
}

func unified(s *store.Store, name string, c tree.Change) (diff, omitted string) {
	if !c.Captured() {
		return "", gapOf(c).reason()
	}
	var texts [2]string
	for i, state := range []tree.State{c.Before, c.After} {
		if !state.HasContent() || c.Before.Hash == c.After.Hash && c.Before.Kind == c.After.Kind {
			continue
		}
		data, err := s.Get(state.Hash)
		if err != nil {
			return "", gap{kind: missing}.reason()
		}
		if texts[i] = string(data); isBinary(data) {
			return "", "binary"
		}
	}
	before, after := gitMode(c.Before), gitMode(c.After)
	switch {
	case c.Before.HasContent() && c.After.HasContent() && c.Before.Kind != c.After.Kind:
		return section(name, before, "", texts[0], "") + section(name, "", after, "", texts[1]), ""
	case before == after && texts[0] == texts[1]:
		return "", fmt.Sprintf("mode %o to %o", c.Before.Mode.Perm(), c.After.Mode.Perm())
	}
	return section(name, before, after, texts[0], texts[1]), ""
}

func isBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), workspace.SniffBytes)], 0) >= 0
}

func gitMode(state tree.State) string {
	switch {
	case state.Kind == tree.Absent:
		return ""
	case state.Kind == tree.Link:
		return "120000"
	case state.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func section(name, oldMode, newMode, before, after string) string {
	from, to := quote("a/"+name), quote("b/"+name)
	header := fmt.Sprintf("diff --git %s %s\n", from, to)
	if strings.Contains(name, " ") { // a tab tells patch where the name ends
		from, to = from+"\t", to+"\t"
	}
	switch {
	case oldMode == "":
		header, from = header+"new file mode "+newMode+"\n", "/dev/null"
	case newMode == "":
		header, to = header+"deleted file mode "+oldMode+"\n", "/dev/null"
	case oldMode != newMode:
		header += "old mode " + oldMode + "\nnew mode " + newMode + "\n"
	}
	return header + diff.Unified(from, to, before, after)
}

// quote writes a name as git does: in C's way, if it holds anything but plain ASCII.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			quoted.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}
