package memory

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
)

// view lists a folder, or shows a note's lines.
func (s store) view(p place, lines []int) (string, error) {
	if p.isFolder() {
		return s.viewFolder(p)
	}
	first, last := 1, math.MaxInt
	if len(lines) > 0 {
		first = max(1, lines[0])
	}
	if len(lines) > 1 && lines[1] > 0 {
		last = lines[1]
	}
	if len(lines) > 2 || last < first {
		return "", errors.New("view_range is [first, last], counted from 1. A last of -1 is the end.")
	}
	n, err := load(p)
	switch total := countLines(n.text); {
	case err != nil:
		return "", cannot("read", p, err)
	case total == 0:
		return "[The note is empty.]", nil
	case first > total:
		return fmt.Sprintf("[The note has only %s.]", cli.Count(total, "line")), nil
	case n.garbled:
		return numbered(n.text, first, last, serverkit.ResultBudget) + "\n[The note is not UTF-8, so some characters are shown as \uFFFD.]", nil
	}
	return numbered(n.text, first, last, serverkit.ResultBudget), nil
}

func (s store) viewFolder(p place) (string, error) {
	entries, err := s.listAll(p)
	if len(entries) == 0 {
		return fmt.Sprintf("[No notes in %s/.]", p), err
	}
	var out strings.Builder
	for i, e := range entries {
		if out.Len() > serverkit.ResultBudget {
			fmt.Fprintf(&out, "[%d more are not shown. View a folder further down.]", len(entries)-i)
			break
		}
		fmt.Fprintln(&out, e.describe())
	}
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (e entry) describe() string {
	return fmt.Sprintf("%s (%s, %s)", e.place, cli.Count(int(e.info.Size()), "byte"), e.day())
}

func (e entry) day() string { return e.info.ModTime().Format(time.DateOnly) }

// numbered shows lines first to last of a text, within about limit bytes.
func numbered(text string, first, last, limit int) string {
	var out strings.Builder
	number := 0
	for line := range strings.Lines(terminated(text)) {
		if number++; number < first || number > last {
			continue
		}
		if out.Len() > 0 && out.Len()+len(line) > limit {
			fmt.Fprintf(&out, "[More follows: view_range [%d, -1].]", number)
			break
		}
		if len(line) > limit {
			line = fmt.Sprintf("%s\n[Line %d is cut.]\n", cli.Prefix(line, limit), number)
		}
		fmt.Fprintf(&out, "%d:%s", number, line)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
