package text

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"cinch/internal/cli"
)

const (
	contextLines     = 3
	maxExcerptColumn = 500
)

// A LineRange runs from its first line to its last, counted from 1.
type LineRange struct{ First, Last int }

// Diff returns the unified diff between two texts, and the lines of after
// that it changes.
func Diff(oldName, newName, before, after string) (unified string, changed []LineRange) {
	prefix, suffix := commonEnds(before, after)
	edits := udiff.Lines(before[prefix:len(before)-suffix], after[prefix:len(after)-suffix])
	line, done := 1, 0
	for i := range edits {
		e := &edits[i]
		e.Start, e.End = e.Start+prefix, e.End+prefix
		line += strings.Count(before[done:e.Start], "\n")
		changed = append(changed, LineRange{line, line + strings.Count(strings.TrimSuffix(e.New, "\n"), "\n")})
		line, done = line+strings.Count(e.New, "\n"), e.End
	}
	unified, err := udiff.ToUnified(oldName, newName, before, edits, contextLines)
	if err != nil {
		panic(err) // the edits were computed from this very text
	}
	return unified, changed
}

// Excerpt numbers the lines in the ranges, which are in order, up to a limit.
func Excerpt(text string, ranges []LineRange, limit int) string {
	var out []string
	number, shown := 0, 0
	for line := range strings.Lines(text) {
		number++
		for len(ranges) > 0 && ranges[0].Last < number {
			ranges = ranges[1:]
		}
		if len(ranges) == 0 {
			break
		}
		if number < ranges[0].First {
			continue
		}
		if len(out) >= limit {
			out = append(out, fmt.Sprintf("[More follows from line %d.]", number))
			break
		}
		if shown > 0 && shown < number-1 {
			out = append(out, "")
		}
		line, _ = cutLineEnd(line)
		if clipped := cli.Prefix(line, maxExcerptColumn); len(clipped) < len(line) {
			line = clipped + " [...]"
		}
		out, shown = append(out, fmt.Sprintf("%d:%s", number, line)), number
	}
	return strings.Join(out, "\n")
}
