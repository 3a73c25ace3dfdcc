package symbols

import (
	"slices"
	"strings"
)

type tokenSet [4]uint64

func (s *tokenSet) has(id tokenID) bool { return s[id/64]&(1<<(id%64)) != 0 }

func (s tokenSet) union(t tokenSet) tokenSet {
	return tokenSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

func (s tokenSet) complement() tokenSet { return tokenSet{^s[0], ^s[1], ^s[2], ^s[3]} }

// between includes both ends.
func between(low, high tokenID) (s tokenSet) {
	for id := int(low); id <= int(high); id++ {
		s[id/64] |= 1 << (id % 64)
	}
	return s
}

// An op is what a node of a pattern does. Those up to opPeek test the token against a set.
type op uint8

const (
	opTake op = iota
	opEnter
	opAngles
	opPeek
	opInline
	opEither
	opAccept
	// The rest only record where the match passed them.
	opName
	opOwner
	opCaptured
	opBody
	opDeclared
	opInner
)

var namedOps = map[string]op{"INLINE": opInline, "BODY": opBody, "DECLARED": opDeclared, "INNER": opInner}

var namedIDs = map[string]tokenID{
	"LOWER": lowerWord, "CAPITAL": capitalWord, "CAPS": capsWord, "DUNDER": dunderWord,
	"NUMBER": number, "STRING": stringLiteral, "()": '(', "[]": '[', "{}": '{',
}

// A node is a state of a compiled pattern.
type node struct {
	op       op
	prepared bool
	// first holds the tokens with which a match can go on from here.
	first tokenSet
	// other is tried if next fails.
	next, other *node
	kind        Kind
}

func either(preferred, other *node) *node {
	if preferred == nil {
		return other
	}
	return &node{op: opEither, next: preferred, other: other}
}

// prepare works out first for the nodes that have no set of their own.
func (n *node) prepare() {
	if n == nil || n.prepared {
		return
	}
	n.prepared, n.first = true, n.firstTokens()
	n.next.prepare()
	n.other.prepare()
}

func (n *node) firstTokens() tokenSet {
	switch {
	case n.op <= opPeek || n.op == opAccept:
		return n.first
	case n.op == opEither:
		return n.next.firstTokens().union(n.other.firstTokens())
	}
	return n.next.firstTokens()
}

// A fragment builds the nodes of part of a pattern, given what follows it.
type fragment func(next *node) *node

func (lang *language) compilePattern(kind Kind, words []string) *node {
	whole, _ := lang.parseGroup(words)
	return whole(&node{op: opAccept, first: between(0, 255), kind: kind})
}

// parseGroup stops at the word that closes the group, which leads the rest.
func (lang *language) parseGroup(words []string) (group fragment, rest []string) {
	var parts []fragment
	for len(words) > 0 && words[0][0] != ')' && words[0] != "|" {
		var part fragment
		if word := words[0]; strings.HasSuffix(word, "(") {
			part, words = lang.parseGroup(words[1:])
			part = repeat(capture(part, word), words[0][1:])
		} else {
			atom := word[:1] + strings.TrimRight(word[1:], "?*+~")
			part = repeat(lang.parseAtom(atom), word[len(atom):])
		}
		parts, words = append(parts, part), words[1:]
	}
	sequence := func(next *node) *node {
		for _, part := range slices.Backward(parts) {
			next = part(next)
		}
		return next
	}
	if len(words) == 0 || words[0] != "|" {
		return sequence, words
	}
	others, rest := lang.parseGroup(words[1:])
	return func(next *node) *node { return either(sequence(next), others(next)) }, rest
}

func capture(part fragment, opener string) fragment {
	op, ok := map[string]op{"name(": opName, "owner(": opOwner}[opener]
	if !ok {
		return part
	}
	return func(next *node) *node { return &node{op: op, next: part(&node{op: opCaptured, next: next})} }
}

func repeat(part fragment, suffix string) fragment {
	return func(next *node) *node {
		switch suffix {
		case "":
			return part(next)
		case "?":
			return either(part(next), next)
		}
		loop := &node{op: opEither, other: next}
		loop.next = part(loop)
		switch suffix {
		case "+":
			return loop.next
		case "~":
			loop.next, loop.other = loop.other, loop.next
		}
		return loop
	}
}

func (lang *language) parseAtom(word string) fragment {
	if words, ok := lang.defines[word]; ok {
		part, _ := lang.parseGroup(words)
		return part
	}
	var n node
	switch op, named := namedOps[word]; {
	case named:
		n.op = op
	case word == "<>":
		n.op, n.first = opAngles, between('<', '<')
	case word == "'('" || word == "'['":
		n.op, n.first = opEnter, between(word[1], word[1])
	case word[0] == '!':
		n.op, n.first = opPeek, lang.setOf(word[1:]).complement()
	default:
		n.first = lang.setOf(word)
	}
	return func(next *node) *node { return &node{op: n.op, first: n.first, next: next} }
}

func (lang *language) setOf(word string) (set tokenSet) {
	if word[0] == '^' {
		return lang.setOf(word[1:] + "|)|]|}").union(between(endOfText, endOfText)).complement()
	}
	for member := range strings.SplitSeq(word, "|") {
		set = set.union(lang.member(member))
	}
	return set
}

func (lang *language) member(word string) tokenSet {
	id := max(namedIDs[word], pairID([]byte(word)))
	switch bare := strings.Trim(word, "'"); {
	case id != 0:
	case word == "":
		return tokenSet{}
	case word == "PIPE":
		id = '|'
	case word == "SOFT":
		return between(lang.firstSoft, 255)
	case word == "RESERVED":
		return between(firstKeyword, lang.firstSoft-1)
	case lang.defines[word] != nil:
		return lang.setOf(lang.defines[word][0])
	case len(bare) == 1:
		id = bare[0]
	case 'a' <= word[0] && word[0] <= 'z':
		id = lang.intern(word)
	default:
		panic("symbols: unknown token " + word)
	}
	return between(id, id)
}
