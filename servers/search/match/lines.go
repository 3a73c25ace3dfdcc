package match

import (
	"bytes"
	"unicode/utf8"
)

// minLaneBytes is the least text that is worth a lane of its own.
const minLaneBytes = 64

// A lane is a run of the DFA over some whole lines.
type lane struct {
	at, end int
	row     move
	found   []int
}

// Lines returns where each line that holds a match ends: at its line feed, or at
// the end of the text. The result is valid until the next call.
func (m *Matcher) Lines(text []byte) []int {
	m.found = m.found[:0]
	for i := range m.lanes {
		m.lanes[i] = lane{row: m.lines.start(noRune), found: m.lanes[i].found[:0]}
	}
	if next := m.shortcut(text); next != nil {
		l := &m.lanes[0]
		for at := next(text, 0); at < len(text) && !m.lines.abandoned; at = next(text, l.end) {
			l.at, l.end = LineStart(text, at), min(LineEnd(text, at)+1, len(text))
			m.finish(text, l)
		}
		return l.found
	}
	if m.lanes[0].end = len(text); len(text) > len(m.lanes)*minLaneBytes {
		for i, at := 0, 0; at < len(text); i++ {
			end := min(LineEnd(text, at+(len(text)-at)/(len(m.lanes)-i))+1, len(text))
			m.lanes[i].at, m.lanes[i].end, at = at, end, end
		}
		m.runAbreast(text)
	}
	for i := range m.lanes {
		m.finish(text, &m.lanes[i])
		m.found = append(m.found, m.lanes[i].found...)
	}
	return m.found
}

// shortcut returns a way to the next line that can match, if there is one that beats
// reading them all.
func (m *Matcher) shortcut(text []byte) func(text []byte, at int) int {
	const leastGap = 200 // a line costs as much to visit as this many bytes do in the lanes
	if m.sieve.suits(text) {
		return m.sieve.next
	}
	for i := range m.marks {
		if bytes.Count(text, m.marks[i:i+1])*leastGap < len(text) {
			return func(text []byte, at int) int { return indexFrom(text, at, m.marks[i]) }
		}
	}
	return nil
}

// LineStart returns the start of the line that holds a position.
func LineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// LineEnd returns the first line feed from a position on, or else len(text).
func LineEnd(text []byte, at int) int { return indexFrom(text, at, '\n') }

func indexFrom(text []byte, at int, b byte) int {
	if length := bytes.IndexByte(text[at:], b); length >= 0 {
		return at + length
	}
	return len(text)
}

// runAbreast runs all lanes until one of them ends. Each step of a DFA waits for
// the load before it, so four lanes take little longer than one.
func (m *Matcher) runAbreast(text []byte) {
	l := &m.lanes
	for !m.lines.abandoned {
		n := min(l[0].end-l[0].at, l[1].end-l[1].at, l[2].end-l[2].at, l[3].end-l[3].at)
		if n <= 0 {
			return
		}
		n = stepAbreast(m.lines.table, l, text[l[0].at:][:n], text[l[1].at:][:n], text[l[2].at:][:n], text[l[3].at:][:n])
		for i := range l {
			if l[i].at += n; l[i].row&flags != 0 {
				l[i].at--
				m.settle(text, &l[i])
			}
		}
	}
}

// stepAbreast stops after the first move with a flag, and returns the bytes read.
func stepAbreast(table []move, l *[4]lane, a, b, c, d []byte) (n int) {
	rowA, rowB, rowC, rowD := l[0].row, l[1].row, l[2].row, l[3].row
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for ; uint(n) < uint(len(a)) && (rowA|rowB|rowC|rowD)&flags == 0; n++ {
		rowA, rowB, rowC, rowD = table[rowA+move(a[n])], table[rowB+move(b[n])], table[rowC+move(c[n])], table[rowD+move(d[n])]
	}
	l[0].row, l[1].row, l[2].row, l[3].row = rowA, rowB, rowC, rowD
	return n
}

// finish runs one lane to its end.
func (m *Matcher) finish(text []byte, l *lane) {
	for l.at < l.end && !m.lines.abandoned {
		table, row, at := m.lines.table, l.row, l.at
		for _, b := range text[at:l.end] {
			if row = table[row+move(b)]; row&flags != 0 {
				break
			}
			at++
		}
		if l.row, l.at = row, at; row&flags != 0 {
			m.settle(text, l)
		}
	}
	lacksLineFeed := l.end > 0 && l.at == l.end && text[l.end-1] != '\n'
	if lacksLineFeed && m.lines.step(l.row, '\n')&matched != 0 {
		l.found = append(l.found, l.end)
	}
}

// settle deals with a flagged move on the byte at l.at, and passes that byte. It
// passes the whole line, and a line feed even where there is none, if it matches.
func (m *Matcher) settle(text []byte, l *lane) {
	d := &m.lines
	for l.row&unknown != 0 {
		d.makeRoom(&m.lanes[0].row, &m.lanes[1].row, &m.lanes[2].row, &m.lanes[3].row)
		r, width := utf8.DecodeRune(text[l.at:])
		if l.row = d.step(l.row&^flags, r); l.row&matched == 0 {
			if l.at += width; l.at == l.end || text[l.at] < utf8.RuneSelf || d.abandoned {
				return
			}
			l.row |= unknown
		}
	}
	end := LineEnd(text, l.at)
	l.found, l.at, l.row = append(l.found, end), end+1, d.step(l.row&^flags, '\n')&^flags
}
