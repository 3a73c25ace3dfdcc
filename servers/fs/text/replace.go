package text

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cinch/internal/diff"
)

// MaxBytes is the largest text that an edit may start from or lead to.
const MaxBytes = 64 << 20

// nearbyBytes is how much of the file, on each side, shows its style of indentation.
const nearbyBytes = 4 << 10

// An Outcome is the result of an edit.
type Outcome struct {
	Text   string
	Places int
	// Tolerated names what differed from the quotation, or is empty.
	Tolerated string
}

// Replace puts replacement where old stands: at its only place, or at all of them.
func Replace(text, old, replacement string, all bool) (Outcome, error) {
	old, replacement = withLF(old), withLF(replacement)
	limit := maxListed + 1
	if all {
		limit = MaxMatches + 1
	}
	matches, err := newDocument(text).find(ladder, quotation{text: old}, limit, func(match) bool { return true })
	switch {
	case err != nil:
		return Outcome{}, err
	case len(matches) == 0:
		return replaceWithoutEdges(text, old, replacement, all)
	case len(matches) > 1 && !all:
		return Outcome{}, ambiguous(matches)
	}
	edit := newRewrite(old, replacement)
	var splices []splice
	size, end := len(text), 0
	for _, m := range matches {
		if m.start >= end {
			s := edit.at(text, m)
			splices, size, end = append(splices, s), size+len(s.text)-(s.end-s.start), m.end
		}
		if size > MaxBytes {
			return Outcome{}, fmt.Errorf("the result would be over the limit of %d MiB", MaxBytes>>20)
		}
	}
	return Outcome{applySplices(text, splices), len(splices), matches[0].String()}, nil
}

// replaceWithoutEdges tries again where a quotation's edge, not its words, is amiss.
func replaceWithoutEdges(text, old, replacement string, all bool) (Outcome, error) {
	tail := old[strings.LastIndexByte(old, '\n')+1:]
	switch {
	case tail == "" && text != "" && !strings.HasSuffix(text, "\n"):
		return onCompleteLines(text, func(text string) (Outcome, error) { return Replace(text, old, replacement, all) })
	case tail != "" && tail != old && isBlank(tail) && strings.HasSuffix(replacement, "\n"+tail): // the next line's indentation
		return Replace(text, strings.TrimSuffix(old, tail), strings.TrimSuffix(replacement, tail), all)
	}
	return Outcome{}, missing(text, old)
}

// onCompleteLines lets a quotation of whole lines match a last line that has no
// line end, and leaves the file without one.
func onCompleteLines(text string, edit func(string) (Outcome, error)) (Outcome, error) {
	lineEnd := lastLineEnd(text)
	if strings.HasSuffix(text, "\r") { // that CR is content, and must not become half a line end
		lineEnd = "\r\n"
	}
	outcome, err := edit(text + lineEnd)
	outcome.Text, _ = cutLineEnd(outcome.Text)
	return outcome, err
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// ErrAmbiguous marks a quotation that stands in several places.
var ErrAmbiguous = errors.New("it matches several places")

const maxListed = 20

func ambiguous(matches []match) error {
	var lines []string
	for _, m := range matches[:min(len(matches), maxListed)] {
		lines = append(lines, strconv.Itoa(m.line))
	}
	if len(matches) > maxListed {
		lines = append(lines, "and more")
	}
	return fmt.Errorf("%w, at lines %s", ErrAmbiguous, strings.Join(lines, ", "))
}

// A rewrite is the model's change, line by line.
type rewrite struct {
	sent, changed string
	old           []string
	lines         []newLine
}

type newLine struct {
	text string
	// old is the index of the line that it keeps or takes the place of, or -1.
	old  int
	kept bool
}

func newRewrite(old, replacement string) rewrite {
	before, after := strings.Split(old, "\n"), strings.Split(replacement, "\n")
	r := rewrite{sent: replacement + "\n" + old, changed: replacement, old: before}
	oldIndex := 0
	keepUntil := func(end int) {
		for ; oldIndex < end; oldIndex++ {
			r.lines = append(r.lines, newLine{before[oldIndex], oldIndex, true})
		}
	}
	for _, d := range diff.Lines(before, after) {
		keepUntil(d.Start)
		for i, line := range after[d.ReplStart:d.ReplEnd] {
			partner := d.Start + i
			if partner >= d.End {
				partner = -1
			}
			r.lines = append(r.lines, newLine{line, partner, false})
		}
		oldIndex = d.End
	}
	keepUntil(len(before))
	return r
}

type splice struct {
	start, end int
	text       string
}

// at works the change out for one match. Kept lines keep their bytes, and new
// lines take the file's indentation and the line end of their neighbours.
func (r rewrite) at(text string, m match) splice {
	span := text[m.start:m.end]
	if m.indentation && withLF(span) == r.changed {
		return splice{m.start, m.start, ""} // it only indents, and has been done
	}
	if above := strings.TrimRight(text[:m.start], " \t"); len(r.lines) == 1 && r.lines[0].text == "" && strings.HasSuffix(span, "\n") &&
		(above == "" || strings.HasSuffix(above, "\n")) {
		return splice{len(above), m.end, ""} // whole lines go, and their indentation with them
	}
	found := strings.SplitAfter(span, "\n")
	headless := m.indents != nil && m.indents.headless
	reindent := m.indents.translator(r.sent, text[max(0, m.start-nearbyBytes):min(len(text), m.end+nearbyBytes)])
	var out strings.Builder
	lineEnd := m.lineEnd
	for i, line := range r.lines {
		content := line.text
		if m.lookalikes && line.old >= 0 && !line.kept {
			spelled, _ := cutLineEnd(found[line.old])
			content = keepSpelling(r.old[line.old], content, spelled)
		}
		if !headless || i > 0 {
			content = reindent(content)
		}
		if line.old >= 0 {
			oldContent, oldLineEnd := cutLineEnd(found[line.old])
			if line.kept && (!headless || (i == 0) == (line.old == 0)) {
				content = oldContent
			}
			if oldLineEnd != "" {
				lineEnd = oldLineEnd
			}
		}
		if out.WriteString(content); i < len(r.lines)-1 {
			out.WriteString(lineEnd)
		}
	}
	// Without its unchanged ends, a splice does not collide with a neighbour's context.
	prefix, suffix := commonEnds(span, out.String())
	return splice{m.start + prefix, m.end - suffix, out.String()[prefix : out.Len()-suffix]}
}

// commonEnds measures the whole lines with which two texts both begin and end.
func commonEnds(a, b string) (prefix, suffix int) {
	const block = 1024 // compared at memcmp's speed
	shorter := min(len(a), len(b))
	for prefix+block <= shorter && a[prefix:prefix+block] == b[prefix:prefix+block] {
		prefix += block
	}
	for prefix < shorter && a[prefix] == b[prefix] {
		prefix++
	}
	prefix = strings.LastIndexByte(a[:prefix], '\n') + 1
	a, b, shorter = a[prefix:], b[prefix:], shorter-prefix
	for suffix+block <= shorter && a[len(a)-suffix-block:len(a)-suffix] == b[len(b)-suffix-block:len(b)-suffix] {
		suffix += block
	}
	for suffix < shorter && a[len(a)-suffix-1] == b[len(b)-suffix-1] {
		suffix++
	}
	startsLine := func(text string) bool { return suffix == len(text) || text[len(text)-suffix-1] == '\n' }
	if !startsLine(a) || !startsLine(b) {
		suffix -= len(lineAt(a, len(a)-suffix))
	}
	return prefix, suffix
}

// applySplices takes splices that are in order and do not overlap.
func applySplices(text string, splices []splice) string {
	parts := make([]string, 0, 2*len(splices)+1)
	done := 0
	for _, s := range splices {
		parts, done = append(parts, text[done:s.start], s.text), s.end
	}
	return strings.Join(append(parts, text[done:]), "")
}

func sortSplices(splices []splice) (overlap bool) {
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	for i := 1; i < len(splices); i++ {
		if splices[i].start < splices[i-1].end {
			return true
		}
	}
	return false
}
