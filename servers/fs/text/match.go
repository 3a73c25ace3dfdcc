// Package text locates a model's quotation in a file and splices new text in
// its place. Tolerance only ever locates: no byte outside the match changes,
// and neither does a line inside it that the edit leaves as it was.
package text

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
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

// A document is a text to search, which is normalized at most once for each rung.
type document struct {
	text  string
	plain map[tolerance]string
}

func newDocument(text string) *document { return &document{text, map[tolerance]string{}} }

// maxComparedBytes bounds the work on a text that nearly matches all over.
const maxComparedBytes = 64 << 20

var errTooRepetitive = errors.New("it is like too many places. Quote a line that stands out")

// find returns up to limit matches that keep accepts, from the first rung that
// has any. They are in order and may overlap.
func (d *document) find(rungs []tolerance, q quotation, limit int, keep func(match) bool) (matches []match, err error) {
	for _, t := range rungs {
		needle := t.normalize(q.text)
		if matches != nil || t != (tolerance{}) && strings.TrimSpace(needle) == "" {
			break
		}
		if _, ok := d.plain[t]; !ok {
			d.plain[t] = t.normalize(d.text)
		}
		haystack := d.plain[t]
		first := newCursor(t, d.text, haystack)
		for from, seen := 0, 0; len(matches) < limit; seen++ {
			index := strings.Index(haystack[from:], needle)
			if index < 0 {
				break
			}
			if seen == MaxMatches || seen*len(needle) > maxComparedBytes {
				return nil, errTooRepetitive
			}
			first.seek(from + index)
			if m, ok := q.matchAt(first, from+index, len(needle)); ok && keep(m) {
				matches = append(matches, m)
			}
			from += index + 1
		}
	}
	return matches, nil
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
	if !ok || insideCharacter(first.text, m.start) || t != (tolerance{}) && (insideWord(first.text, m.start) || insideWord(first.text, m.end)) {
		return m, false
	}
	if sent, short := indentOf(firstLine), first.text[first.start:m.start]; sent != "" && width(short) > 1 && isBlank(short) &&
		strings.TrimSuffix(q.text, "\n") == firstLine && !isBlank(firstLine) {
		// One line that is quoted with too little indentation matches only by accident.
		m.start, m.indents, m.indentation = first.start, &indentMap{levels: []level{{sent, short + sent}}}, true
		return m, true
	}
	if t.indentation {
		return q.withIndents(m, first.text, first.start, atLineStart && firstLine != "" || q.wholeLines)
	}
	return m, true
}

// insideCharacter guards encodings such as Shift JIS, in which the second byte of
// a character can look like a letter or a backslash.
func insideCharacter(text string, at int) bool {
	r, size := utf8.DecodeLastRuneInString(text[:at])
	return r == utf8.RuneError && size == 1 && at < len(text) && text[at] >= '@'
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
	// column and plainAt are the same place in the line, in the file and in the normalized text.
	column, plainAt int
}

func newCursor(t tolerance, text, plain string) cursor {
	c := cursor{tolerance: t, text: text, plain: plain, plainEnd: -1}
	c.seek(0)
	return c
}

// seek moves forward to a position of the normalized text.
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
		c.column, _ = c.trim(c.content)
		c.plainAt = c.plainStart
	}
	if !c.lookalikes {
		c.column, c.plainAt = c.column+at-c.plainAt, at
	}
	for c.plainAt < at {
		plain, size := plainRune(c.content[c.column:])
		c.column, c.plainAt = c.column+size, c.plainAt+len(plain)
	}
}

// lineAt returns the text from start up to and including the next line end.
func lineAt(text string, start int) string {
	if length := strings.IndexByte(text[start:], '\n'); length >= 0 {
		return text[start : start+length+1]
	}
	return text[start:]
}

// offset maps the position that was sought back to the file. It fails in the
// middle of what is one character there.
func (c cursor) offset(at int) (int, bool) { return c.start + c.column, c.plainAt == at }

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
