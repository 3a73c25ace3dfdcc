// Package match finds regular expressions in text about as fast as text can be
// read. The standard library parses and compiles them; running them is left to
// a lazy DFA, as its own engines manage only some 30 MB/s.
package match

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
)

const maxQueryBytes = 64 << 10

// Options say how a query is read.
type Options struct{ IsRegexp, CaseSensitive bool }

// A Pattern is a compiled query. It is safe for concurrent use.
type Pattern struct {
	// Multiline means that a match may span lines, so text must be given whole.
	Multiline bool
	// NeedsLF means that CRLF must be made LF first. It need not be if that makes no
	// difference, and must not be if the query spells out a carriage return.
	NeedsLF bool
	// Need is what any matching text holds.
	Need Need

	lines, forward, backward func() *program
	// sieve finds the lines that are worth a look, for a single-line pattern.
	sieve *sieve
	// marks are a few bytes that each match holds, where there is too little for a sieve.
	marks []byte
	// gate matches in every text that a multi-line pattern does, and is faster.
	gate *Pattern
}

// Compile reads a query. The syntax is RE2's, but as in ripgrep \w, \d, \s and
// \b know Unicode, and ^ and $ match at every line.
func Compile(query string, options Options) (*Pattern, error) {
	if len(query) > maxQueryBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxQueryBytes)
	}
	source, flags := strings.ReplaceAll(query, "\r\n", "\n"), syntax.Perl&^syntax.OneLine
	if !options.IsRegexp {
		source = regexp.QuoteMeta(source)
	}
	if !options.CaseSensitive {
		flags |= syntax.FoldCase
	}
	parsed, err := syntax.Parse(source, flags) // as it was written, for the message
	if err != nil {
		return nil, err
	}
	read := readSource(source)
	if read.widened != source {
		if parsed, err = syntax.Parse(read.widened, flags); err != nil {
			return nil, errTooLarge
		}
	}
	if instructions(parsed) > maxInstructions {
		return nil, errTooLarge
	}
	p := newPattern(parsed.Simplify(), read.spellsLF || contains(parsed, isAnyChar))
	p.NeedsLF = !read.spellsCR && (p.Multiline || contains(parsed, seesCR))
	return p, nil
}

const maxInstructions = 200_000

var errTooLarge = errors.New("it is too large once its repeats and classes are written out")

// instructions estimates the size of an expression's program.
func instructions(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

func newPattern(re *syntax.Regexp, multiline bool) *Pattern {
	skip := &syntax.Regexp{Op: syntax.OpStar, Flags: syntax.NonGreedy, Sub: []*syntax.Regexp{{Op: syntax.OpAnyChar}}}
	anywhere := &syntax.Regexp{Op: syntax.OpConcat, Sub: []*syntax.Regexp{skip, re}}
	p := &Pattern{
		Multiline: multiline,
		Need:      analyse(re).need(),
		lines:     sync.OnceValue(func() *program { return newProgram(anywhere, anyInLine) }),
		forward:   sync.OnceValue(func() *program { return newProgram(anywhere, preferred) }),
		backward:  sync.OnceValue(func() *program { return newProgram(reversed(re), longest) }),
	}
	literals := p.Need.oneOf()
	if !multiline {
		p.sieve, p.marks = newSieve(literals, contains(re, leavesASCII)), marksOf(literals)
	} else if len(literals) > 0 {
		either := &syntax.Regexp{Op: syntax.OpAlternate}
		for _, literal := range literals {
			either.Sub = append(either.Sub, &syntax.Regexp{Op: syntax.OpLiteral, Flags: syntax.FoldCase, Rune: []rune(literal)})
		}
		p.gate = newPattern(either, false)
	}
	return p
}

// A Span is a range of bytes.
type Span struct{ Start, End int }

// A Matcher runs a pattern for one goroutine. Once its context ends, it may stop
// short of the end of a text.
type Matcher struct {
	lines, forward, backward dfa

	sieve *sieve
	marks []byte
	gate  *Matcher
	lanes [4]lane
	found []int
}

// NewMatcher returns a matcher that has learnt nothing yet.
func (p *Pattern) NewMatcher(ctx context.Context) *Matcher {
	m := &Matcher{
		lines:    dfa{ctx: ctx, compile: p.lines},
		forward:  dfa{ctx: ctx, compile: p.forward},
		backward: dfa{ctx: ctx, compile: p.backward},
		sieve:    p.sieve,
		marks:    p.marks,
	}
	if p.gate != nil {
		m.gate = p.gate.NewMatcher(ctx)
	}
	return m
}
