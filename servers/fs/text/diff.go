package text

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"cinch/internal/cli"
	"cinch/internal/diff"
)

// MaxDiffBytes is the most diff that one call reports. Clients refuse messages of 16 MiB.
const MaxDiffBytes = 2 << 20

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
	edits := lineEdits(before[prefix:len(before)-suffix], after[prefix:len(after)-suffix])
	// The library splits all that it is given into lines, so it gets only the part that is shown.
	start, end := prefix, prefix
	if len(edits) > 0 {
		end += edits[len(edits)-1].End
	}
	for range contextLines {
		start, end = strings.LastIndexByte(before[:max(0, start-1)], '\n')+1, end+len(lineAt(before, end))
	}
	shown, linesAbove := before[start:end], strings.Count(before[:start], "\n")
	line, done := 1+linesAbove, 0
	for i := range edits {
		e := &edits[i]
		e.Start, e.End = e.Start+prefix-start, e.End+prefix-start
		line += strings.Count(shown[done:e.Start], "\n")
		changed = append(changed, LineRange{line, line + strings.Count(strings.TrimSuffix(e.New, "\n"), "\n")})
		line, done = line+strings.Count(e.New, "\n"), e.End
	}
	shownDiff, err := udiff.ToUnifiedDiff(oldName, newName, shown, edits, contextLines)
	if err != nil {
		panic(err) // the edits were computed from this very text
	}
	for _, hunk := range shownDiff.Hunks {
		hunk.FromLine, hunk.ToLine = hunk.FromLine+linesAbove, hunk.ToLine+linesAbove
	}
	return shownDiff.String(), changed
}

// lineEdits leaves out the changes past MaxDiffBytes, which nobody is shown.
func lineEdits(before, after string) []udiff.Edit {
	if before == "" || after == "" {
		before, after = before[:min(len(before), MaxDiffBytes)], after[:min(len(after), MaxDiffBytes)]
	}
	return diff.Edits(before, after, MaxDiffBytes)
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
