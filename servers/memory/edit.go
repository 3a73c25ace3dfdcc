package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"cinch/internal/cli"
)

const (
	excerptContext = 2
	excerptBytes   = 1000
)

func create(p place, text string) (write, error) {
	switch {
	case text == "":
		return write{}, missing("create", "file_text")
	case p.isFolder():
		return write{}, fmt.Errorf("%s is a folder. Name a note in it.", p)
	case p.exists():
		return write{}, fmt.Errorf("%s already exists. View it, then use str_replace or insert; to start afresh, delete it first.", p)
	}
	return rewrite(blank(p), text, fmt.Sprintf("Created %s (%s).", p, cli.Count(countLines(text), "line")))
}

func replace(p place, old, replacement string) (write, error) {
	if old == "" {
		return write{}, missing("str_replace", "old_str")
	}
	n, err := load(p)
	if err != nil {
		return write{}, cannot("edit", p, err)
	}
	before, after, found := strings.Cut(n.text, old)
	line := 1 + strings.Count(before, "\n")
	switch last := strings.LastIndex(n.text, old); {
	case !found:
		return write{}, fmt.Errorf("old_str is not in %s. Quote it exactly, with its spaces and without line numbers. The note has %s:\n%s",
			p, cli.Count(countLines(n.text), "line"), numbered(n.text, 1, math.MaxInt, 2*excerptBytes))
	case last != len(before):
		return write{}, fmt.Errorf("old_str is in %s more than once: first at line %d, last at line %d. Quote more of the text around it.",
			p, line, 1+strings.Count(n.text[:last], "\n"))
	case old == replacement:
		return write{}, errors.New("This changes nothing: old_str and new_str are the same.")
	}
	text, outcome := before+replacement+after, "Edited %s.\n%s"
	if replacement == "" {
		outcome = "Removed old_str from %s, as new_str is empty.\n%s"
	}
	return rewrite(n, text, fmt.Sprintf(outcome, p, excerpt(text, line, replacement)))
}

// insert adds whole lines after a line. With none, or -1, it appends, and starts
// the note if need be: sessions can then add to one note in any order.
func insert(p place, after *int, addition string) (write, error) {
	if addition == "" {
		return write{}, missing("insert", "insert_text")
	}
	appends := after == nil || *after == -1
	n, err := load(p)
	if appends && errors.Is(err, fs.ErrNotExist) {
		return rewrite(n, terminated(addition), fmt.Sprintf("Created %s (%s).", p, cli.Count(countLines(addition), "line")))
	}
	if err != nil {
		return write{}, cannot("edit", p, err)
	}
	lines := slices.Collect(strings.Lines(terminated(n.text)))
	at, outcome := len(lines), "Appended to %s.\n%s"
	if !appends {
		if *after < 0 || *after > len(lines)+1 { // VS Code counts an empty line after the last
			return write{}, fmt.Errorf("insert_line is the line to insert after, from 0 to %d. Leave it out to append.", len(lines))
		}
		at, outcome = min(*after, at), "Edited %s.\n%s"
	}
	text := strings.Join(slices.Insert(lines, at, terminated(addition)), "")
	return rewrite(n, text, fmt.Sprintf(outcome, p, excerpt(text, at+1, addition)))
}

func excerpt(text string, line int, added string) string {
	return numbered(text, line-excerptContext, line+max(0, countLines(added)-1)+excerptContext, excerptBytes)
}

// rewrite gives a note a new text, in the encoding and line ends that it has.
func rewrite(n note, text, report string) (write, error) {
	switch {
	case n.garbled:
		return write{}, fmt.Errorf("%s is not UTF-8, so an edit would damage it. Ask the user to save it as UTF-8, or write another note.", n.place)
	case strings.Contains(text, "\x00"):
		return write{}, errors.New("A note cannot hold a NUL character.")
	case len(text) > max(maxNoteBytes, len(n.text)):
		return write{}, fmt.Errorf("%s would have %d bytes, and the limit is %d. Keep only what will matter again.", n.place, len(text), maxNoteBytes)
	}
	data := n.encode(text)
	return write{changes: []change{{note: n, text: text, data: &data}}, report: strings.TrimSuffix(report, "\n")}, nil
}

// remove deletes a note, or the notes in a folder.
func (s store) remove(p place) (write, error) {
	entries, err := s.gather("delete", p)
	w := write{report: fmt.Sprintf("Deleted %s.", summarize(p, entries))}
	for _, e := range entries {
		w.changes = append(w.changes, change{note: e.loadOrSkim()})
	}
	return w, err
}

// rename moves a note, or the notes in a folder, to any scope.
func (s store) rename(from, to place) (write, error) {
	entries, err := s.gather("rename", from)
	switch {
	case err != nil:
		return write{}, err
	case to.exists():
		return write{}, fmt.Errorf("%s already exists. new_path is the whole new name, and must be free.", to)
	case strings.HasPrefix(to.String(), from.String()+"/"):
		return write{}, fmt.Errorf("%s cannot move into itself.", from)
	}
	w := write{report: fmt.Sprintf("Renamed %s to %s.", summarize(from, entries), to)}
	for _, e := range entries {
		n, err := load(e.place)
		if err != nil {
			return write{}, cannot("rename", e.place, err)
		}
		destination, err := s.locate(to.String() + strings.TrimPrefix(e.name, from.name))
		if err != nil {
			return write{}, err
		}
		w.changes = append(w.changes, change{note: n, moveTo: &destination})
	}
	return w, nil
}

// gather lists the notes that a command acts on, of which there must be some.
func (s store) gather(verb string, p place) ([]entry, error) {
	entries, err := s.list(p)
	switch {
	case err != nil || len(entries) > 0:
		return entries, err
	case p.isFolder():
		return nil, fmt.Errorf("%s/ holds no notes.", p)
	}
	return nil, cannot(verb, p, fs.ErrNotExist)
}

func summarize(p place, entries []entry) string {
	if p.isFolder() {
		return fmt.Sprintf("%s/ (%s)", p, cli.Count(len(entries), "note"))
	}
	return p.String()
}
