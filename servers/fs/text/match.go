// Package text locates a model's quotation in a file and splices new text in
// its place. Tolerance only ever locates: no byte outside the match changes,
// and neither does a line inside it that the edit leaves as it was.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxMatches bounds the places that one edit may touch.
const MaxMatches = 100_000

// A tolerance is what may differ between a quotation and the file. Line ends always may.
type tolerance struct{ trailingBlanks, indentation, lookalikes bool }

// ladder is tried in order, and the first rung with a match decides.
var ladder = []tolerance{
	{},
	{trailingBlanks: true},
	{trailingBlanks: true, indentation: true},
	{trailingBlanks: true, lookalikes: true},
	{trailingBlanks: true, indentation: true, lookalikes: true},
}

// String names what was tolerated, or is empty for an exact match.
func (t tolerance) String() string {
	switch {
	case t.indentation && t.lookalikes:
		return "indentation and look-alike characters"
	case t.lookalikes:
		return "look-alike characters"
	case t.indentation:
		return "indentation"
	case t.trailingBlanks:
		return "trailing blanks"
	}
	return ""
}

// trim returns the bounds of the part of a line that counts.
func (t tolerance) trim(line string) (start, end int) {
	blanks := " \t"
	if t.lookalikes {
		blanks += "\u00a0"
	}
	if end = len(line); t.trailingBlanks {
		end = len(strings.TrimRight(line, blanks))
	}
	if t.indentation {
		start = end - len(strings.TrimLeft(line[:end], blanks))
	}
	return start, end
}

// normalize drops what is tolerated, and keeps the number of lines.
func (t tolerance) normalize(text string) string {
	if t == (tolerance{}) {
		return withLF(text)
	}
	var out strings.Builder
	out.Grow(len(text))
	for line := range strings.Lines(text) {
		content, lineEnd := cutLineEnd(line)
		start, end := t.trim(content)
		if content = content[start:end]; t.lookalikes && !isASCII(content) {
			for rest := content; rest != ""; {
				plain, size := plainRune(rest)
				out.WriteString(plain)
				rest = rest[size:]
			}
		} else {
			out.WriteString(content)
		}
		if lineEnd != "" {
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// plainRune returns the plain spelling of text's first character, and its size.
func plainRune(text string) (plain string, size int) {
	r, size := utf8.DecodeRuneInString(text)
	switch {
	case r < utf8.RuneSelf || r == utf8.RuneError:
		return text[:size], size
	case strings.ContainsRune("‘’‚‛", r):
		return "'", size
	case strings.ContainsRune("“”„‟", r):
		return `"`, size
	case r >= '‐' && r <= '―' || r == '−':
		return "-", size
	case r == '…':
		return "...", size
	case unicode.Is(unicode.Zs, r):
		return " ", size
	}
	return norm.NFD.String(text[:size]), size
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func cutLineEnd(line string) (content, lineEnd string) {
	content, ok := strings.CutSuffix(line, "\n")
	if ok {
		content = strings.TrimSuffix(content, "\r")
	}
	return content, line[len(content):]
}

// A match is a place where a quotation stands.
type match struct {
	start, end int
	// line is the number of its first line, and lineEnd how lines end there.
	line    int
	lineEnd string
	// indents is set if indentation was tolerated.
	indents *indentMap
	tolerance
}

// A quotation is the text to find, with LF line ends.
type quotation struct {
	text string
	// wholeLines means that it starts where a line does.
	wholeLines bool
}

// find returns the matches that keep accepts, on the first rung that has any.
// They are in order and may overlap.
func (q quotation) find(text string, keep func(match) bool) ([]match, error) {
	for _, t := range ladder {
		needle, haystack := t.normalize(q.text), t.normalize(text)
		if t != (tolerance{}) && strings.TrimSpace(needle) == "" {
			break
		}
		var matches []match
		first := newCursor(t, text, haystack)
		for from, seen := 0, 0; ; seen++ {
			index := strings.Index(haystack[from:], needle)
			if index < 0 {
				break
			}
			if seen == MaxMatches {
				return nil, fmt.Errorf("it occurs more than %d times", MaxMatches)
			}
			first.seek(from + index)
			if m, ok := q.matchAt(first, from+index, len(needle)); ok && (keep == nil || keep(m)) {
				matches = append(matches, m)
			}
			from += index + 1
		}
		if len(matches) > 0 {
			return matches, nil
		}
	}
	return nil, nil
}

// matchAt maps a hit in the normalized text back to the file, and refuses one
// that only the tolerance made: blanks in the quotation still stand for the
// edge of a line, and a loose match does not begin or end inside a word.
func (q quotation) matchAt(first cursor, at, length int) (m match, ok bool) {
	t, last := first.tolerance, first
	last.seek(at + length)
	m = match{line: first.number, lineEnd: first.neighbourLineEnd(), tolerance: t}
	firstLine, _, _ := strings.Cut(q.text, "\n")
	lastLine := q.text[strings.LastIndexByte(q.text, '\n')+1:]
	bodyStart, bodyEnd := t.trim(firstLine)
	_, lastEnd := t.trim(lastLine)
	atLineStart := at == first.plainStart

	switch {
	case q.wholeLines || bodyStart > 0 || bodyEnd == 0 && firstLine != "":
		m.start, ok = first.start, atLineStart
	case firstLine == "":
		m.start, ok = first.start+len(first.content), true
	default:
		m.start, ok = first.offset(at)
	}
	switch {
	case !ok:
		return m, false
	case lastLine == "":
		m.end = last.start
	case lastEnd < len(lastLine):
		m.end, ok = last.start+len(last.content), at+length == last.plainEnd
	default:
		m.end, ok = last.offset(at + length)
	}
	if !ok || t != (tolerance{}) && (insideWord(first.text, m.start) || insideWord(first.text, m.end)) {
		return m, false
	}
	if t.indentation {
		return q.withIndents(m, first.text, first.start, atLineStart && firstLine != "" || q.wholeLines)
	}
	return m, true
}

func insideWord(text string, at int) bool {
	isWord := func(r rune, size int) bool {
		return size > 0 && (r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.M))
	}
	return isWord(utf8.DecodeLastRuneInString(text[:at])) && isWord(utf8.DecodeRuneInString(text[at:]))
}

// A cursor is a line of the file, with its place in the normalized text.
type cursor struct {
	tolerance
	text, plain          string
	number, start        int
	content, lineEnd     string
	plainStart, plainEnd int
}

func newCursor(t tolerance, text, plain string) cursor {
	c := cursor{tolerance: t, text: text, plain: plain, plainEnd: -1}
	c.seek(0)
	return c
}

// seek moves forward to the line that holds a position of the normalized text.
func (c *cursor) seek(at int) {
	if next := c.plainEnd + 1; len(c.text) == len(c.plain) && !c.lookalikes && at > next { // nothing was dropped, so jump
		skipped := c.plain[next : next+strings.LastIndexByte(c.plain[next:at], '\n')+1]
		c.number, c.start, c.plainEnd = c.number+strings.Count(skipped, "\n"), c.start+len(skipped), c.plainEnd+len(skipped)
	}
	for at > c.plainEnd {
		c.number++
		c.start += len(c.content) + len(c.lineEnd)
		c.content, c.lineEnd = cutLineEnd(lineAt(c.text, c.start))
		c.plainStart = c.plainEnd + 1
		c.plainEnd = c.plainStart + len(strings.TrimSuffix(lineAt(c.plain, c.plainStart), "\n"))
	}
}

// lineAt returns the text from start up to and including the next line end.
func lineAt(text string, start int) string {
	if length := strings.IndexByte(text[start:], '\n'); length >= 0 {
		return text[start : start+length+1]
	}
	return text[start:]
}

// offset maps a position in the cursor's line back to the file. It fails in
// the middle of what is one character there.
func (c cursor) offset(at int) (int, bool) {
	column, _ := c.trim(c.content)
	remaining := at - c.plainStart
	if !c.lookalikes {
		return c.start + column + remaining, true
	}
	for remaining > 0 {
		plain, size := plainRune(c.content[column:])
		column, remaining = column+size, remaining-len(plain)
	}
	return c.start + column, remaining == 0
}

func (c cursor) neighbourLineEnd() string {
	if c.lineEnd != "" {
		return c.lineEnd
	}
	return lastLineEnd(c.text[:c.start])
}

// lastLineEnd is how the last complete line of text ends; LF if there is none.
func lastLineEnd(text string) string {
	if strings.HasSuffix(text[:strings.LastIndexByte(text, '\n')+1], "\r\n") {
		return "\r\n"
	}
	return "\n"
}
