package match

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A move is an entry of the transition table: the offset of a state's row in
// that table, and flags.
type move = uint32

const (
	// unknown marks a move that is not in the table: it has not been worked out
	// yet, or its byte is not ASCII. The offset is that of its own row.
	unknown move = 1 << (31 - iota)
	// matched means that a match ended just before the rune.
	matched
	// dead means that no further match can end.
	dead

	flags = unknown | matched | dead
)

const (
	rowLength = 256
	// maxDFABytes is where a DFA forgets its states and starts again.
	maxDFABytes = 8 << 20
)

// A dfa runs a program, and works out each state when it is first reached.
type dfa struct {
	ctx     context.Context
	compile func() *program
	*program

	table  []move
	states []state
	rows   map[string]move
	bytes  int
	// abandoned is set once a DFA that keeps outgrowing its memory sees ctx end.
	abandoned bool

	wideClasses classifier
	// wideClass holds 1 more than the class of each rune that has been seen, by page.
	wideClass [][]int32

	visited        []uint32
	visit          uint32
	stack, threads []uint32
}

// A state is the instructions that wait for the next rune, in order of preference.
type state struct {
	previous rune
	threads  []uint32
	// wide holds the moves on the classes of runes beyond ASCII.
	wide []move
}

// start returns the state before any rune has been read, given the one before.
func (d *dfa) start(previous rune) move {
	if d.program == nil {
		d.program, d.rows = d.compile(), map[string]move{}
		d.visited = make([]uint32, len(d.Inst))
	}
	return d.intern(d.kindOf(previous), []uint32{uint32(d.Start)})
}

func (d *dfa) intern(previous rune, threads []uint32) move {
	key := append(make([]byte, 0, 128), byte(previous))
	for _, thread := range threads {
		key = binary.AppendUvarint(key, uint64(thread))
	}
	row, known := d.rows[string(key)]
	if !known {
		row = move(len(d.table))
		d.rows[string(key)] = row
		d.states = append(d.states, state{previous: previous, threads: slices.Clone(threads)})
		d.table = slices.Grow(d.table, rowLength)[:row+rowLength]
		for i := range rowLength {
			d.table[int(row)+i] = unknown | row
		}
		d.bytes += 4*(rowLength+len(threads)) + len(key)
	}
	return row
}

// makeRoom forgets all states but the live ones, if memory is used up.
func (d *dfa) makeRoom(live ...*move) {
	if d.bytes < maxDFABytes {
		return
	}
	old := d.states
	d.table, d.states, d.bytes, d.abandoned = d.table[:0], nil, 0, d.ctx.Err() != nil
	clear(d.rows)
	for _, row := range live {
		kept := old[*row&^flags/rowLength]
		*row = d.intern(kept.previous, kept.threads) | *row&flags
	}
}

// step returns the move from a row on a rune, and remembers it.
func (d *dfa) step(row move, r rune) move {
	if r >= utf8.RuneSelf {
		return d.stepWide(row, r)
	}
	if r >= 0 && d.table[row+move(r)]&unknown == 0 {
		return d.table[row+move(r)]
	}
	next := d.workOut(row, r)
	for b, class := range &d.asciiClass {
		if r >= 0 && class == d.asciiClass[r] {
			d.table[row+move(b)] = next
		}
	}
	return next
}

func (d *dfa) stepWide(row move, r rune) move {
	const pageLength = 256
	if d.wideClass == nil {
		d.wideClass, d.wideClasses = make([][]int32, utf8.MaxRune/pageLength+1), classifier{}
	}
	page := &d.wideClass[r/pageLength]
	if *page == nil {
		*page = make([]int32, pageLength)
	}
	if (*page)[r%pageLength] == 0 {
		(*page)[r%pageLength] = int32(d.wideClasses.of(d.program, r)) + 1
	}
	class, wide := int((*page)[r%pageLength]-1), d.states[row/rowLength].wide
	if class < len(wide) && wide[class] != unknown {
		return wide[class]
	}
	for len(wide) <= class {
		wide, d.bytes = append(wide, unknown), d.bytes+4
	}
	wide[class] = d.workOut(row, r)
	d.states[row/rowLength].wide = wide
	return wide[class]
}

func (d *dfa) workOut(row move, r rune) move {
	endsLine := d.goal == anyInLine && r == '\n'
	if endsLine {
		r = noRune
	}
	var next move
	if d.advanceThreads(d.states[row/rowLength], r) {
		next = matched
	}
	switch {
	case endsLine:
		return next | d.start(noRune)
	case len(d.threads) == 0:
		next |= dead
	case d.goal != preferred: // without an order, there are fewer states
		slices.Sort(d.threads)
		d.threads = slices.Compact(d.threads)
	}
	return next | d.intern(d.kindOf(r), d.threads)
}

// advanceThreads leaves in d.threads what waits after r, and reports whether a
// match ends before it.
func (d *dfa) advanceThreads(from state, r rune) (matches bool) {
	position := syntax.EmptyOpContext(from.previous, d.kindOf(r))
	d.visit++
	d.threads, d.stack = d.threads[:0], append(d.stack[:0], from.threads...)
	slices.Reverse(d.stack)
	for len(d.stack) > 0 {
		pc := d.stack[len(d.stack)-1]
		if d.stack = d.stack[:len(d.stack)-1]; d.visited[pc] == d.visit {
			continue
		}
		d.visited[pc] = d.visit
		switch inst := &d.Inst[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstMatch:
			if matches = true; d.goal == preferred {
				return true // what is left is less preferred
			}
		case syntax.InstAlt, syntax.InstAltMatch:
			d.stack = append(d.stack, inst.Arg, inst.Out)
		case syntax.InstNop, syntax.InstCapture:
			d.stack = append(d.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^position == 0 {
				d.stack = append(d.stack, inst.Out)
			}
		default:
			if r != noRune && inst.MatchRune(r) {
				d.threads = append(d.threads, inst.Out)
			}
		}
	}
	return matches
}
