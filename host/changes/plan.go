package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/cli"
)

// A Plan is an undo, a redo, an apply or a discard that has not been carried out. Making one changes no file.
type Plan struct {
	// Request is the Seq of the earliest request whose changes an undo takes back, or 0.
	Request int
	// Note is that of the undo which a redo takes back.
	Note int

	history *History
	title   string
	moves   map[string]*move
	// left has the reason for each path that is left alone.
	left map[string]string
	gaps []gap
	// hasLosses means that one of the gaps is more than a build's or git's own data.
	hasLosses bool
	// lines are listed after the moves, and remarks at the end.
	lines, remarks []string

	// before is recorded ahead of the writes, so that what they replace is never unaccounted for.
	// A plan without it writes nothing.
	before func(note int, changes []tree.Change) []record
	// after follows them, when those that failed are among the left. It may add remarks.
	after func(ctx context.Context, note int, made []tree.Change) error
}

// A move is a change that a plan will make.
type move struct {
	tree.Change
	remark string
	// isEdit means that only the edit tools have written the file.
	isEdit bool
	// data is the new content, if the store may lack it.
	data []byte
}

func (h *History) newPlan(title string) *Plan {
	return &Plan{history: h, title: title, moves: map[string]*move{}, left: map[string]string{}}
}

// Writes is how many paths the plan changes.
func (p *Plan) Writes() int { return len(p.moves) }

// Left is how many paths it leaves alone, because of a conflict or a failure.
func (p *Plan) Left() int { return len(p.left) }

// Fails reports whether there is something to do, and the plan does none of it.
func (p *Plan) Fails() bool { return len(p.moves) == 0 && (len(p.left) > 0 || p.hasLosses) }

// IsExact reports whether an undo takes back only what the edit tools wrote, and all of that.
func (p *Plan) IsExact() bool {
	return len(p.left) == 0 && !p.hasLosses && !slices.ContainsFunc(slices.Collect(maps.Values(p.moves)), func(m *move) bool { return !m.isEdit })
}

func (p *Plan) leave(path, reason string) {
	delete(p.moves, path)
	p.left[path] = reason
}

// propose adds a move, unless it is none or cannot be made.
func (p *Plan) propose(s *store.Store, m move) {
	switch {
	case !m.Captured():
		p.leave(m.Path, gapOf(m.Change).reason())
	case m.Before == m.After:
	case m.After.HasContent() && m.data == nil && !s.Has(m.After.Hash, m.After.Size):
		p.leave(m.Path, gap{kind: missing}.reason())
	default:
		p.moves[m.Path] = &m
	}
}

const notEmpty = "the folder holds other files"

// fit makes the moves agree with one another and with the folders on disk. paths are all that
// were considered, and folderAt gives the state in which to make a folder that is needed.
func (p *Plan) fit(paths iter.Seq[string], folderAt func(path string) tree.State) {
	p.leaveAliases(paths)
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(p.moves))) {
		if m := p.moves[path]; m.Before.Kind == tree.Folder && m.After.Kind != tree.Folder && !p.empties(path) {
			p.leave(path, notEmpty)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.moves)) {
		if p.moves[path].After.Kind != tree.Absent && !p.needFolder(filepath.Dir(path), folderAt) {
			p.leave(path, "a file or link has taken the place of its folder")
		}
	}
}

// leaveAliases is for file systems that ignore case. There, after a rename from a to A, both
// names seem to exist, and removing the one that should not would lose the file.
func (p *Plan) leaveAliases(paths iter.Seq[string]) {
	byFolded := map[string]string{}
	for path := range paths {
		folded := strings.ToLower(norm.NFC.String(path))
		if other, ok := byFolded[folded]; ok && areTwins(path, other) {
			const reason = "it was renamed to a name that this file system takes for the same"
			p.leave(path, reason)
			p.leave(other, reason)
		}
		byFolded[folded] = path
	}
}

func (p *Plan) empties(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		m := p.moves[filepath.Join(dir, entry.Name())]
		return m == nil || m.After.Kind != tree.Absent
	})
}

func (p *Plan) needFolder(dir string, folderAt func(string) tree.State) bool {
	if m := p.moves[dir]; m != nil {
		return m.After.Kind == tree.Folder
	}
	if now, _ := tree.Look(dir); now.Kind != tree.Absent || dir == filepath.Dir(dir) {
		return now.Kind == tree.Folder
	}
	if !p.needFolder(filepath.Dir(dir), folderAt) {
		return false
	}
	state := folderAt(dir)
	if state.Kind != tree.Folder {
		state = tree.State{Kind: tree.Folder, Mode: 0o755}
	}
	p.moves[dir] = &move{Change: tree.Change{Path: dir, After: state}}
	return true
}

// Apply carries the plan out, once. It first stores all that it replaces, and leaves alone
// what has changed since the preview. An undo or redo is recorded with note, even if it
// changes no file. The report is for a person, and does not repeat the preview.
func (p *Plan) Apply(ctx context.Context, note int) (report string, err error) {
	h := p.history
	if now, err := h.ledger.read(); err != nil {
		return "", err
	} else if now.size != h.size || len(now.open) > 0 {
		return "", errors.New("the session is at work, or has moved on since the preview; nothing was changed")
	}
	wasLeft, foretold := maps.Clone(p.left), p.remarks
	made, err := p.write(ctx, note)
	if err != nil {
		return "", fmt.Errorf("nothing was changed, since what would be replaced could not be stored: %w", err)
	}
	p.remarks = nil
	err = p.after(context.WithoutCancel(ctx), note, made)
	left := maps.Clone(p.left)
	maps.DeleteFunc(left, func(path, reason string) bool { return wasLeft[path] == reason })
	if p.before != nil {
		report = "Changed " + cli.Count(len(made), "path") + ".\n"
	}
	report += p.sayLeft(left) + sayLines(slices.DeleteFunc(p.remarks, func(remark string) bool { return slices.Contains(foretold, remark) }))
	return report, cmp.Or(err, ctx.Err())
}

func (p *Plan) write(ctx context.Context, note int) (made []tree.Change, err error) {
	if p.before == nil {
		return nil, nil
	}
	s, err := store.Open(ctx, p.history.options.MaxBytes)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	edits := map[string]bool{}
	for path, m := range p.moves {
		now, err := tree.Capture(s, path)
		if err == nil && m.data != nil {
			err = s.Put(m.After.Hash, m.data)
		}
		if err != nil {
			return nil, err
		}
		if now != m.Before {
			p.leave(path, tree.ErrChanged.Error())
		} else {
			made, edits[path] = append(made, m.Change), m.isEdit
		}
	}
	tree.Sort(made)
	if records := p.before(note, made); len(records) > 0 {
		if err := p.history.append(records...); err != nil {
			return nil, err
		}
	}
	failed := tree.Write(ctx, s, made, edits)
	for path, err := range failed {
		p.leave(path, err.Error())
	}
	return slices.DeleteFunc(made, func(c tree.Change) bool { return failed[c.Path] != nil }), nil
}

// Preview says what the plan would do, in lines that are safe for a terminal.
func (p *Plan) Preview() string {
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(p.moves)) {
		m := p.moves[path]
		name := p.history.spell(path)
		if m.After.Kind == tree.Folder || m.After.Kind == tree.Absent && m.Before.Kind == tree.Folder {
			name += "/"
		}
		line := fmt.Sprintf("  %-7s %s", m.verb(), name)
		if m.remark != "" {
			line += " (" + m.remark + ")"
		}
		lines = append(lines, line)
	}
	if lines = append(lines, p.lines...); len(lines) == 0 {
		lines = []string{"  No file changes."}
	}
	text := cli.Printable(p.title) + "\n" + sayLines(lines) + p.sayLeft(p.left)
	if len(p.gaps) > 0 {
		text += "Not covered:\n  " + strings.Join(sayGaps(p.history.options.Workspace, p.gaps), "\n  ") + "\n"
	}
	return text + sayLines(p.remarks)
}

func (m *move) verb() string {
	switch {
	case m.After.Kind == tree.Absent:
		return "remove"
	case m.Before.Kind == tree.Absent:
		return "create"
	case m.Before.Kind == m.After.Kind && m.Before.Hash == m.After.Hash:
		return "chmod"
	}
	return "change"
}

func (p *Plan) sayLeft(left map[string]string) string {
	if len(left) == 0 {
		return ""
	}
	lines := []string{"Left alone:"}
	for _, path := range slices.Sorted(maps.Keys(left)) {
		lines = append(lines, "  "+p.history.spell(path)+": "+left[path])
	}
	return sayLines(lines)
}

func sayLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return cli.Printable(strings.Join(lines, "\n")) + "\n"
}

func (h *History) spell(path string) string { return spell(h.options.Workspace, path) }
