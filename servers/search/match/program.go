package match

import (
	"regexp/syntax"
	"unicode/utf8"
)

// A goal is the match that a run looks for.
type goal int

const (
	anyInLine goal = iota
	// preferred is the match that Perl would choose.
	preferred
	longest
)

// noRune stands before and after a text.
const noRune = -1

// A program is an expression's instructions, and the classes of runes that they
// do not tell apart.
type program struct {
	*syntax.Prog
	goal goal
	// tests holds one of each instruction that reads a rune.
	tests []*syntax.Inst
	// asserts holds the kinds of position that any instruction asks about.
	asserts    syntax.EmptyOp
	asciiClass [utf8.RuneSelf]int
}

func newProgram(re *syntax.Regexp, goal goal) *program {
	prog, _ := syntax.Compile(re) // it never fails
	p := &program{Prog: prog, goal: goal}
	type test struct {
		class *rune
		only  rune
		flags uint32
	}
	seen := map[test]bool{}
	for i := range prog.Inst {
		inst := &prog.Inst[i]
		if inst.Op == syntax.InstEmptyWidth {
			p.asserts |= syntax.EmptyOp(inst.Arg)
		}
		if len(inst.Rune) == 0 {
			continue
		}
		key := test{only: inst.Rune[0], flags: inst.Arg}
		if len(inst.Rune) > 1 {
			key.class = &inst.Rune[0]
		}
		if !seen[key] {
			seen[key], p.tests = true, append(p.tests, inst)
		}
	}
	classes := classifier{}
	for b := range p.asciiClass {
		p.asciiClass[b] = classes.of(p, rune(b))
	}
	return p
}

// kindOf maps a rune to one that every assertion of the program treats alike.
func (p *program) kindOf(r rune) rune {
	const words = syntax.EmptyWordBoundary | syntax.EmptyNoWordBoundary
	switch {
	case (r == noRune || r == '\n') && p.asserts&^words != 0:
		return r
	case p.asserts&words != 0 && isWordRune(r):
		return 'a'
	}
	return ' '
}

// A classifier numbers classes of runes, from 0 in the order of their first use.
type classifier map[string]int

func (c classifier) of(p *program, r rune) int {
	traits := make([]byte, 0, 64)
	traits = append(traits, byte(p.kindOf(r)))
	if r == '\n' {
		traits = append(traits, '\n')
	}
	for i, test := range p.tests {
		if test.MatchRune(r) {
			traits = append(traits, byte(i), byte(i>>8), byte(i>>16))
		}
	}
	class, known := c[string(traits)]
	if !known {
		class = len(c)
		c[string(traits)] = class
	}
	return class
}
