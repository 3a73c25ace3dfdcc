package match

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Need is a condition on the literals in a text: a literal, or all or any of
// its parts. Every text meets the zero Need.
type Need struct {
	// Literal lies within one line, and each of its runes has been through [Fold].
	Literal string
	Any     bool
	Parts   []Need
}

// Fold maps the runes that differ only in case to one of them.
func Fold(r rune) rune {
	least := r
	if r >= utf8.RuneSelf {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
	}
	if 'A' <= least && least <= 'Z' {
		return least + 'a' - 'A'
	}
	return least
}

const (
	maxSpellings     = 32
	maxSpellingBytes = 256
	maxClassMembers  = 4
)

// A summary is the few texts that an expression can match or, if they are too
// many, what each of them needs.
type summary struct {
	spellings []string
	otherwise Need
}

func (s summary) need() Need {
	if s.spellings == nil {
		return s.otherwise
	}
	either := Need{Any: true}
	for _, spelling := range s.spellings {
		var all Need
		for line := range strings.SplitSeq(spelling, "\n") {
			all.Parts = append(all.Parts, Need{Literal: line})
		}
		either.Parts = append(either.Parts, all)
	}
	return either
}

func analyse(re *syntax.Regexp) summary {
	switch re.Op {
	case syntax.OpLiteral:
		return summary{spellings: []string{strings.Map(Fold, string(re.Rune))}}
	case syntax.OpCharClass:
		return summary{spellings: classMembers(re.Rune)}
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return summary{spellings: []string{""}}
	case syntax.OpCapture:
		return analyse(re.Sub[0])
	case syntax.OpPlus:
		return summary{otherwise: analyse(re.Sub[0]).need()}
	case syntax.OpQuest:
		return analyseAlternatives([]*syntax.Regexp{re.Sub[0], {Op: syntax.OpEmptyMatch}}, nil)
	case syntax.OpAlternate:
		return analyseAlternatives(re.Sub, nil)
	case syntax.OpConcat:
		return analyseSequence(re.Sub)
	}
	return summary{}
}

// classMembers returns nil for a class that is empty or large.
func classMembers(ranges []rune) (members []string) {
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if member := string(Fold(r)); !slices.Contains(members, member) {
				members = append(members, member)
			}
			if len(members) > maxClassMembers {
				return nil
			}
		}
	}
	return members
}

// analyseAlternatives puts prefix back before each alternative. The parser
// factors it out, and so leaves pieces that are too short to be of use.
func analyseAlternatives(subs []*syntax.Regexp, prefix *syntax.Regexp) summary {
	either, spellings, allSpelled := Need{Any: true}, []string(nil), true
	for _, sub := range subs {
		var s summary
		if prefix != nil {
			s = analyseSequence([]*syntax.Regexp{prefix, sub})
		} else {
			s = analyse(sub)
		}
		either.Parts = append(either.Parts, s.need())
		spellings, allSpelled = append(spellings, s.spellings...), allSpelled && s.spellings != nil
	}
	if allSpelled && len(spellings) <= maxSpellings {
		return summary{spellings: spellings}
	}
	return summary{otherwise: either}
}

func analyseSequence(subs []*syntax.Regexp) summary {
	var all Need
	run := summary{spellings: []string{""}}
	for subs = flatten(subs); len(subs) > 0; subs = subs[1:] {
		var next summary
		if len(subs) > 1 && subs[0].Op == syntax.OpLiteral && subs[1].Op == syntax.OpAlternate {
			next, subs = analyseAlternatives(subs[1].Sub, subs[0]), subs[1:]
		} else {
			next = analyse(subs[0])
		}
		switch {
		case next.spellings == nil:
			all.Parts, run.spellings = append(all.Parts, run.need(), next.otherwise), []string{""}
		case len(run.spellings)*len(next.spellings) > maxSpellings || len(run.spellings[0]) > maxSpellingBytes:
			all.Parts, run = append(all.Parts, run.need()), next
		default:
			run.spellings = product(run.spellings, next.spellings)
		}
	}
	if all.Parts == nil {
		return run
	}
	all.Parts = append(all.Parts, run.need())
	return summary{otherwise: all}
}

// flatten opens nested sequences and groups, and joins literals that meet.
func flatten(subs []*syntax.Regexp) (flat []*syntax.Regexp) {
	var add func(*syntax.Regexp)
	add = func(re *syntax.Regexp) {
		last := len(flat) - 1
		switch {
		case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture:
			for _, sub := range re.Sub {
				add(sub)
			}
		case re.Op != syntax.OpLiteral:
			flat = append(flat, re)
		case last >= 0 && flat[last].Op == syntax.OpLiteral:
			flat[last].Rune = append(flat[last].Rune, re.Rune...)
		default:
			flat = append(flat, &syntax.Regexp{Op: syntax.OpLiteral, Rune: slices.Clone(re.Rune)})
		}
	}
	add(&syntax.Regexp{Op: syntax.OpConcat, Sub: subs})
	return flat
}

func product(heads, tails []string) (joined []string) {
	for _, head := range heads {
		for _, tail := range tails {
			joined = append(joined, head+tail)
		}
	}
	return joined
}

// oneOf returns literals of which a text that meets the need holds at least one,
// byte for byte but for the case of ASCII letters. It prefers long ones, and
// returns nil if there are none.
func (n Need) oneOf() (literals []string) {
	for piece := range strings.FieldsFuncSeq(n.Literal, hasOtherBytes) {
		if len(piece) > shortest(literals) {
			literals = []string{piece}
		}
	}
	for _, part := range n.Parts {
		switch found := part.oneOf(); {
		case n.Any && found == nil:
			return nil
		case n.Any:
			literals = append(literals, found...)
		case shortest(found) > shortest(literals):
			literals = found
		}
	}
	return literals
}

// hasOtherBytes reports whether a folded rune may stand for other bytes than its own.
func hasOtherBytes(r rune) bool {
	return r >= utf8.RuneSelf && (r == utf8.RuneError || unicode.SimpleFold(r) != r)
}

func shortest(literals []string) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b string) int { return len(a) - len(b) }))
}
