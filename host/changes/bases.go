package changes

import (
	"bytes"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/git"
)

// upstream is what the worktree has taken in of the main checkout's later commits, by a merge
// or a rebase. That is not the session's work.
type upstream struct {
	// commit is the latest that both have, if that is not the start.
	commit string
	// states are by path in the main checkout. Of a mode, only the bits to run a file count.
	states map[string]tree.State
}

func (c *checkout) upstream(ctx context.Context, s *store.Store, changes []tree.Change) (u upstream, err error) {
	main, _ := git.At(string(c.Main))
	own, _ := git.At(string(c.Path))
	if c.Start == "" {
		return u, nil
	}
	commit := main.MergeBase(ctx, "HEAD", own.Resolve(ctx, "HEAD"))
	if commit == "" || commit == c.Start || main.MergeBase(ctx, commit, c.Start) != c.Start {
		return u, nil
	}
	entries, err := main.Changed(ctx, c.Start, commit)
	if err != nil {
		return u, err
	}
	u = upstream{commit, map[string]tree.State{}}
	byBlob := map[string][]string{}
	for _, change := range changes {
		name, _ := filepath.Rel(string(c.Path), change.Path)
		if e, ok := entries[filepath.ToSlash(name)]; ok {
			path := moved(change.Path, c.Path, c.Main)
			switch u.states[path] = (tree.State{}); e.Mode {
			case "120000":
				u.states[path], byBlob[e.ID] = tree.State{Kind: tree.Link}, append(byBlob[e.ID], path)
			case "100755":
				u.states[path], byBlob[e.ID] = tree.State{Kind: tree.File, Mode: runBits}, append(byBlob[e.ID], path)
			case "100644":
				u.states[path], byBlob[e.ID] = tree.State{Kind: tree.File}, append(byBlob[e.ID], path)
			}
			for dir := filepath.Dir(path); e.Mode != "000000" && dir != string(c.Main); dir = filepath.Dir(dir) {
				u.states[dir] = tree.State{Kind: tree.Folder}
			}
		}
	}
	return u, main.ReadBlobs(ctx, slices.Collect(maps.Keys(byBlob)), func(data []byte) error {
		hash := store.Sum(data)
		for _, path := range byBlob[git.BlobID(commit, data)] {
			state := u.states[path]
			state.Hash, state.Size = hash, int64(len(data))
			u.states[path] = state
		}
		return s.Put(hash, data)
	})
}

const runBits = 0o111

// rebase starts a change at the upstream version, if the worktree's file has taken that in.
func (u upstream) rebase(ctx context.Context, s *store.Store, c tree.Change) tree.Change {
	base, ok := u.states[c.Path]
	switch {
	case !ok:
	case base.Kind == tree.Folder:
		if c.Before.Kind == tree.Absent && c.After.Kind == tree.Folder { // it is made if a file needs it
			c.Before = c.After
		}
	case !drops(ctx, s, tree.Change{Before: c.Before, After: base}, c.After):
		if base.Kind == tree.File && c.After.Kind == tree.File {
			base = asCheckedOut(s, base, c.After)
		}
		c.Before = base
	}
	return c
}

// asCheckedOut gives a file from git the line ends and the permissions of one on disk.
func asCheckedOut(s *store.Store, file, model tree.State) tree.State {
	if file.Mode&0o100 == model.Mode&0o100 {
		file.Mode = model.Mode
	} else {
		file.Mode |= model.Mode &^ runBits
	}
	text, err := s.Get(file.Hash)
	other, _ := s.Get(model.Hash)
	if text = withLineEnd(text, lineEnd(other)); err == nil && !isBinary(text) && s.Put(store.Sum(text), text) == nil {
		file.Hash, file.Size = store.Sum(text), int64(len(text))
	}
	return file
}

// drops reports whether a version lacks a change, or a part of it, and has nothing else in its place.
func drops(ctx context.Context, s *store.Store, c tree.Change, version tree.State) bool {
	same := func(a, b tree.State) bool { return sameContent(a, b) && (a.Mode^b.Mode)&0o100 == 0 }
	switch {
	case same(c.Before, c.After) || same(version, c.After):
		return false
	case same(version, c.Before):
		return true
	case c.Before.Kind != tree.File || c.After.Kind != tree.File || version.Kind != tree.File:
		return false
	}
	text, _ := s.Get(version.Hash)
	merged, conflict, err := mergeText(ctx, s, c.Before, text, c.After)
	return err == nil && conflict == "" && !bytes.Equal(withLineEnd(merged, lineEnd(text)), text)
}

// lineEnd returns nil unless all of a text's lines end alike.
func lineEnd(text []byte) []byte {
	switch lf, crlf := bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r\n")); {
	case lf > 0 && crlf == 0:
		return []byte("\n")
	case lf > 0 && crlf == lf:
		return []byte("\r\n")
	}
	return nil
}

func withLineEnd(text, want []byte) []byte {
	if was := lineEnd(text); was != nil && want != nil {
		return bytes.ReplaceAll(text, was, want)
	}
	return text
}
