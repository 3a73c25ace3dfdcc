package match

import (
	"iter"
	"unicode/utf8"
)

// All yields the matches in a text as Perl would choose them, in order and
// without overlap. They may span lines, whatever [Pattern.Multiline] says.
func (m *Matcher) All(text []byte) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		if m.gate != nil && len(m.gate.Lines(text)) == 0 {
			return
		}
		for from, lastEnd := 0, -1; from <= len(text) && m.forward.ctx.Err() == nil; {
			end := m.forward.findEnd(text, from)
			if end < 0 {
				return
			}
			found := Span{m.backward.findStart(text, from, end), end}
			if end > lastEnd && !yield(found) {
				return
			}
			if lastEnd, from = end, end; found.Start == end {
				_, width := utf8.DecodeRune(text[end:])
				from += max(width, 1)
			}
		}
	}
}

// findEnd returns where the first match from a position on ends, or -1.
func (d *dfa) findEnd(text []byte, at int) (end int) {
	previous, _ := runeBefore(text, at)
	end = -1
	for row := d.start(previous); !d.abandoned; {
		for table := d.table; at < len(text) && table[row+move(text[at])]&flags == 0; at++ {
			row = table[row+move(text[at])]
		}
		r, width := runeAfter(text, at)
		d.makeRoom(&row)
		if row = d.step(row, r); row&matched != 0 {
			end = at
		}
		if row&dead != 0 {
			return end
		}
		row, at = row&^flags, at+width
	}
	return -1
}

// findStart returns the earliest start, not before from, of a match that ends at
// a position.
func (d *dfa) findStart(text []byte, from, at int) (start int) {
	previous, _ := runeAfter(text, at)
	start = at
	for row := d.start(previous); at >= from && row&dead == 0 && !d.abandoned; {
		r, width := runeBefore(text, at)
		d.makeRoom(&row)
		if row = d.step(row&^flags, r); row&matched != 0 {
			start = at
		}
		at -= width
	}
	return start
}

func runeBefore(text []byte, at int) (r rune, width int) {
	if at == 0 {
		return noRune, 0
	}
	return utf8.DecodeLastRune(text[:at])
}

func runeAfter(text []byte, at int) (r rune, width int) {
	if at == len(text) {
		return noRune, 0
	}
	return utf8.DecodeRune(text[at:])
}
