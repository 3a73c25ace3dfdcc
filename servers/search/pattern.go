package search

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxQueryBytes = 16 << 10

// A pattern finds matches by literals that they must hold, and confirms them
// with a regular expression, which is far slower.
type pattern struct {
	expression *regexp.Regexp
	// literals are in lower case, and are sought in a lower-case copy of the text.
	literals []string
	// multiline means that the query spells out a line break.
	multiline bool
}

func compilePattern(query string, isRegexp, caseSensitive bool) (*pattern, error) {
	switch {
	case query == "":
		return nil, errors.New("query is empty")
	case len(query) > maxQueryBytes:
		return nil, fmt.Errorf("query is longer than %d bytes", maxQueryBytes)
	}
	source, flags := strings.ReplaceAll(query, "\r\n", "\n"), "(?mi)"
	if !isRegexp {
		source = regexp.QuoteMeta(source)
	}
	if caseSensitive {
		flags = "(?m)"
	}
	_, err := syntax.Parse(source, syntax.Perl) // so that the message quotes only the query
	if err != nil {
		return nil, fmt.Errorf("query: %w. The syntax is RE2, without lookaround or backreferences. For plain text, leave isRegexp off.", err)
	}
	parsed, err := syntax.Parse(flags+source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	expression, err := regexp.Compile(flags + source)
	return &pattern{expression, requiredLiterals(parsed), spellsLineBreak(parsed)}, err
}

// requiredLiterals returns ASCII texts of which every match holds one. The empty
// text stands in where nothing is known.
func requiredLiterals(re *syntax.Regexp) []string {
	const maxLiterals = 32
	shortest := func(texts []string) int {
		return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
	}
	candidates := [][]string{{""}}
	switch re.Op {
	case syntax.OpLiteral:
		for text := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool { return r > unicode.MaxASCII }) {
			candidates = append(candidates, []string{strings.ToLower(text)})
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			candidates = append(candidates, requiredLiterals(sub))
		}
	case syntax.OpAlternate:
		var all []string
		for _, sub := range re.Sub {
			all = append(all, requiredLiterals(sub)...)
		}
		if len(all) <= maxLiterals {
			candidates = append(candidates, all)
		}
	}
	return slices.MaxFunc(candidates, func(a, b []string) int { return shortest(a) - shortest(b) })
}

// A literalFinder yields where the next of several literals stands, and looks
// for each only after passing its last find.
type literalFinder struct {
	text     []byte
	literals []string
	found    []int
}

// next returns len(text) if there is none at or after from.
func (f *literalFinder) next(from int) int {
	for i, literal := range f.literals {
		if i == len(f.found) {
			f.found = append(f.found, -1)
		}
		if f.found[i] < from {
			f.found[i] = len(f.text)
			if index := bytes.Index(f.text[from:], []byte(literal)); index >= 0 {
				f.found[i] = from + index
			}
		}
	}
	return slices.Min(f.found)
}

func spellsLineBreak(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && slices.Contains(re.Rune, '\n') || re.Op == syntax.OpAnyChar || slices.ContainsFunc(re.Sub, spellsLineBreak)
}

// A span is a range of bytes.
type span struct{ start, end int }

// each calls found for the matches in text, in order, until it returns false.
// For a single-line pattern that is the first match on each line. scratch is
// a buffer to reuse.
func (p *pattern) each(text []byte, scratch *[]byte, found func(span) bool) {
	finder := literalFinder{text: text, literals: []string{""}}
	if lower, exact := lowerASCII(text, scratch); exact {
		finder = literalFinder{text: lower, literals: p.literals}
	}
	if p.multiline {
		if finder.next(0) < len(text) {
			for _, match := range p.expression.FindAllIndex(text, -1) {
				if !found(span{match[0], match[1]}) {
					return
				}
			}
		}
		return
	}
	for from := 0; from < len(text); {
		at := finder.next(from)
		if at == len(text) {
			return
		}
		line := lineAround(text, at)
		if match := p.expression.FindIndex(text[line.start:line.end]); match != nil && !found(span{line.start + match[0], line.start + match[1]}) {
			return
		}
		from = line.end + 1
	}
}

// lineAround returns the line that holds a position, without its line end.
func lineAround(text []byte, at int) span {
	line := span{bytes.LastIndexByte(text[:at], '\n') + 1, len(text)}
	if length := bytes.IndexByte(text[at:], '\n'); length >= 0 {
		line.end = at + length
	}
	return line
}

var lowerByte = func() (table [256]byte) {
	for b := range table {
		if table[b] = byte(b); b < utf8.RuneSelf {
			table[b] = byte(unicode.ToLower(rune(b)))
		}
	}
	return table
}()

// lowerASCII keeps every offset. It is not exact if text holds one of the two
// other characters that fold to ASCII: the Kelvin sign and the long s.
func lowerASCII(text []byte, scratch *[]byte) (lower []byte, exact bool) {
	*scratch = slices.Grow((*scratch)[:0], len(text))
	lower = (*scratch)[:len(text)]
	for i, b := range text {
		lower[i] = lowerByte[b]
	}
	return lower, !bytes.Contains(text, []byte("\u212a")) && !bytes.Contains(text, []byte("\u017f"))
}
