package match

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

const (
	wordSet  = `\pL\pM\p{Nd}\p{Nl}\p{Pc}`
	spaceSet = `\t-\r\x{85}\pZ`
)

// unicodeClasses holds what each Perl class stands for between brackets.
var unicodeClasses = map[byte]string{
	'd': `\p{Nd}`, 'D': `\P{Nd}`,
	'w': wordSet, 'W': `\p{No}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\pS\pZ\pC`,
	's': spaceSet, 'S': `\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\pL\pM\pN\pP\pS\p{Cf}\p{Co}\p{Cs}\p{Cn}`,
}

func isWordRune(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc)
}

// A reading is what the parser's tree no longer shows of an expression.
type reading struct {
	// widened is the expression with Unicode classes in place of Perl's.
	widened string
	// These are set by a line end that is asked for, unlike that in [^\n] or \s.
	spellsLF, spellsCR bool
}

// readSource expects an expression that parses.
func readSource(source string) (read reading) {
	var out strings.Builder
	inClass, negated := false, false
	for source != "" {
		token := nextToken(source, inClass)
		source = source[len(token):]
		switch {
		case !inClass && token[0] == '[':
			inClass, negated = true, strings.HasPrefix(token, "[^")
		case inClass && token == "]":
			inClass, negated = false, false
		case len(token) == 2 && unicodeClasses[token[1]] != "":
			token = widen(token[1], inClass)
		case !inClass && slices.Contains(wordEdges, token):
			token = `\b`
		case !negated:
			read.spellsLF, read.spellsCR = read.spellsLF || spells(token, '\n'), read.spellsCR || spells(token, '\r')
		}
		out.WriteString(token)
	}
	read.widened = out.String()
	return read
}

// wordEdges are ripgrep's and GNU grep's. RE2 would take them for plain text.
var wordEdges = []string{`\<`, `\>`, `\b{start}`, `\b{end}`}

func spells(token string, r rune) bool {
	if token[0] != '\\' || strings.IndexByte("xnr01Q\n\r", token[1]) < 0 {
		return token == string(r)
	}
	parsed, err := syntax.Parse(token, syntax.Perl)
	return err == nil && slices.Contains(parsed.Rune, r)
}

// widen keeps a class that stands alone from being folded, which would change
// nothing and take long.
func widen(class byte, inClass bool) string {
	switch {
	case inClass:
		return unicodeClasses[class]
	case class < 'a':
		return `(?-i:[^` + unicodeClasses[class+'a'-'A'] + `])`
	}
	return `(?-i:[` + unicodeClasses[class] + `])`
}

// nextToken returns an escape, a quotation, a named class, the opening of a
// class with any ] that is its first member, or else one byte.
func nextToken(source string, inClass bool) string {
	through := func(end string) string {
		if length := strings.Index(source[2:], end); length >= 0 {
			return source[:2+length+len(end)]
		}
		return source
	}
	switch {
	case strings.HasPrefix(source, `\Q`):
		return through(`\E`)
	case strings.HasPrefix(source, `\x{`), strings.HasPrefix(source, `\b{start}`), strings.HasPrefix(source, `\b{end}`):
		return through("}")
	case strings.HasPrefix(source, `\x`):
		return source[:4]
	case source[0] == '\\':
		digits := source[1:min(4, len(source))]
		return source[:1+max(1, len(digits)-len(strings.TrimLeft(digits, "01234567")))]
	case inClass && strings.HasPrefix(source, "[:") && strings.Contains(source[2:], ":]"):
		return through(":]")
	case !inClass && source[0] == '[':
		rest := strings.TrimPrefix(strings.TrimPrefix(source[1:], "^"), "]")
		return source[:len(source)-len(rest)]
	}
	return source[:1]
}

func contains(re *syntax.Regexp, is func(*syntax.Regexp) bool) bool {
	return is(re) || slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return contains(sub, is) })
}

// isAnyChar finds (?s). and [\s\S], which are written only to cross lines.
func isAnyChar(re *syntax.Regexp) bool {
	return re.Op == syntax.OpAnyChar || re.Op == syntax.OpCharClass && slices.Equal(re.Rune, []rune{0, unicode.MaxRune})
}

// seesCR errs towards yes: only plain text, and ways to combine it, cannot.
func seesCR(re *syntax.Regexp) bool {
	return len(re.Sub) == 0 && (re.Op != syntax.OpLiteral || slices.Contains(re.Rune, '\r'))
}

// leavesASCII errs towards yes.
func leavesASCII(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0 || len(re.Rune) > 0 && slices.Max(re.Rune) > unicode.MaxASCII
}

var mirrored = map[syntax.Op]syntax.Op{
	syntax.OpBeginLine: syntax.OpEndLine, syntax.OpEndLine: syntax.OpBeginLine,
	syntax.OpBeginText: syntax.OpEndText, syntax.OpEndText: syntax.OpBeginText,
}

// reversed returns an expression for the same texts, read from the end.
func reversed(re *syntax.Regexp) *syntax.Regexp {
	out := *re
	out.Sub = nil
	for _, sub := range slices.Backward(re.Sub) {
		out.Sub = append(out.Sub, reversed(sub))
	}
	if re.Op == syntax.OpLiteral {
		out.Rune = slices.Clone(re.Rune)
		slices.Reverse(out.Rune)
	}
	if op, ok := mirrored[re.Op]; ok {
		out.Op = op
	}
	return &out
}
