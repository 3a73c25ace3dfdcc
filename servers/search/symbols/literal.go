package symbols

import (
	"bytes"
	"regexp"
	"strings"
)

// A literal is one form of comment or string. languages.txt explains the flags.
type literal struct {
	// prefix starts every opener. opener is nil if that is all of it.
	prefix       string
	opener       *regexp.Regexp
	closer, hole []byte
	// stops marks the bytes, besides the closer's first, that mean something inside.
	stops [256]bool

	comment, multiline, raw, nests, regex, heredoc, doubled bool
	operand, apart, leading, prologue, code, toEOL          bool
}

// maxOpener bounds the text that an opener's expression sees.
const maxOpener = 64

func (lang *language) addLiteral(comment bool, opener, closer string, flags []string) {
	f := &literal{comment: comment, raw: comment, toEOL: closer == "EOL"}
	prefix, complete := regexp.MustCompile(opener).LiteralPrefix()
	if f.prefix = prefix; !complete {
		f.opener = regexp.MustCompile("^" + opener)
	}
	if closer != "NONE" {
		f.closer = []byte(closer)
	}
	named := map[string]*bool{
		"multiline": &f.multiline, "raw": &f.raw, "nests": &f.nests, "regex": &f.regex, "heredoc": &f.heredoc,
		"doubled": &f.doubled,
		"operand": &f.operand, "apart": &f.apart, "leading": &f.leading, "prologue": &f.prologue, "code": &f.code,
	}
	for _, flag := range flags {
		if hole, ok := strings.CutPrefix(flag, "hole="); ok {
			f.hole = []byte(hole)
		} else {
			*named[flag] = true
		}
	}
	f.stops['\n'], f.stops['\\'], f.stops['['] = true, !f.raw, f.regex
	if f.hole != nil {
		f.stops[f.hole[0]] = true
	}
	if f.prologue {
		lang.prologue = f
	}
	lang.literals[prefix[0]] = append(lang.literals[prefix[0]], f)
}

// literalAt returns the comment or string that starts at the offset, and its
// end. One that is never closed is none, so that it hides nothing after it.
func (l *lexer) literalAt(at, depth int) (*literal, int) {
	for _, f := range l.lang.literals[l.text[at]] {
		if !hasPrefix(l.text[at:], f.prefix) || !l.allows(f, at) || depth > 0 && f.comment {
			continue
		}
		from, closer := at+len(f.prefix), f.closer
		if f.opener != nil {
			window := l.text[at:min(at+maxOpener, len(l.text))]
			match := f.opener.FindSubmatchIndex(window)
			if match == nil {
				continue
			}
			from, closer = at+match[1], f.opener.Expand(nil, closer, window, match)
		}
		if f.code {
			break
		}
		if end, closed := l.close(f, from, closer, depth); closed {
			return f, end
		}
	}
	return nil, at
}

func (l *lexer) allows(f *literal, at int) bool {
	if at == 0 || !f.leading && !f.apart && !f.operand {
		return true
	}
	if f.leading {
		return l.gap != sameLine
	}
	before := at - 1
	for f.operand && before > 0 && l.text[before] == ' ' {
		before--
	}
	if l.lang.classes[l.text[before]]&letter == 0 {
		return f.apart || strings.IndexByte(`)]}"'<`, l.text[before]) < 0
	}
	if last := l.last(); int(last.end) == before+1 && firstKeyword <= last.id && last.id < l.lang.firstSoft {
		return true
	}
	// As in "split /,/", where division would be spaced evenly.
	return before < at-1 && at+1 < len(l.text) && strings.IndexByte(" \r\n=>", l.text[at+1]) < 0
}

// close finds the end of a literal whose content starts at from. A search that
// failed is not repeated over the same text, which keeps the time linear.
func (l *lexer) close(f *literal, from int, closer []byte, depth int) (end int, closed bool) {
	switch {
	case f.toEOL:
		return lineEnd(l.text, from), true
	case len(closer) == 0:
		return from, true
	case len(l.unclosed) > 0 && from < l.unclosed[f]:
		return from, false
	case f.heredoc:
		l.heredocs = append(l.heredocs, heredoc{f, closer})
		return from, true
	case f.raw && f.multiline && !f.nests && !f.doubled && f.hole == nil:
		if n := bytes.Index(l.text[from:], closer); n >= 0 {
			return from + n + len(closer), true
		}
		end, closed = len(l.text), f.prologue
	default:
		end, closed = l.walk(f, from, closer, depth)
	}
	if !closed {
		l.unclosed[f] = end
		l.damaged = l.damaged || f.multiline
	}
	return end, closed
}

// walk crosses content that has escapes, holes or nesting.
func (l *lexer) walk(f *literal, at int, closer []byte, depth int) (end int, closed bool) {
	text, open, nested := l.text, closer[0], 0
	var opener []byte
	if f.nests {
		open, opener = f.prefix[0], []byte(f.prefix)
	} else if i := strings.IndexByte("([{<", open); i >= 0 {
		opener, closer = closer, []byte{")]}>"[i]}
	}
	// In damaged code, a stray quote would turn the rest of the file inside out.
	multiline := f.multiline && (!l.repairing || f.prefix != `"` && f.prefix != "'")
	for ; at < len(text); at++ {
		c := text[at]
		if !f.stops[c] && c != closer[0] && c != open {
			continue
		}
		switch rest := text[at:]; {
		case f.doubled && hasPrefix(rest, `""`):
			at++
		case bytes.HasPrefix(rest, closer):
			if nested--; nested < 0 {
				return at + len(closer), true
			}
			at += len(closer) - 1
		case opener != nil && bytes.HasPrefix(rest, opener):
			nested++
			at += len(opener) - 1
		case c == '\n' && !multiline:
			return at, false
		default:
			at = l.special(f, at, depth)
		}
	}
	return len(text), false
}

// special returns the last offset of the escape, hole or character class at the offset.
func (l *lexer) special(f *literal, at, depth int) int {
	switch rest := l.text[at:]; {
	case f.hole != nil && bytes.HasPrefix(rest, f.hole) && depth < maxDepth:
		if hasPrefix(rest, "{{") {
			return at + 1
		}
		return l.crossHole(at+len(f.hole), f, depth+1)
	case f.raw:
	case hasPrefix(rest, "\\\r\n"):
		return at + 2
	case rest[0] == '\\':
		return at + 1
	case rest[0] == '[' && f.regex:
		for ; at+1 < len(l.text) && l.text[at] != ']' && l.text[at+1] != '\n'; at++ {
			if l.text[at] == '\\' && l.text[at+1] != '\r' {
				at++
			}
		}
	}
	return at
}

// crossHole returns the offset of the bracket that ends interpolated code.
func (l *lexer) crossHole(at int, f *literal, depth int) int {
	open, nested := f.hole[bytes.IndexAny(f.hole, "({")], 0
	for ; at < len(l.text); at++ {
		switch c := l.text[at]; {
		case c == open:
			nested++
		case c == closerOf(open):
			if nested--; nested < 0 {
				return at
			}
		case c == '\n' && !f.multiline:
			return at - 1
		default:
			if inner, end := l.literalAt(at, depth); inner != nil {
				at = end - 1
			}
		}
	}
	return at
}

// A heredoc has been opened, and its content starts on the next line.
type heredoc struct {
	form *literal
	tag  []byte
}

// crossHeredocs returns the end of the last closing tag, or at, a line's end, if there is none.
func (l *lexer) crossHeredocs(at int) int {
	for _, h := range l.heredocs {
		for end := at; at >= l.unclosed[h.form]; end = lineEnd(l.text, end+1) {
			if end == len(l.text) {
				l.unclosed[h.form] = end + 1
				break
			}
			rest, ok := bytes.CutPrefix(bytes.TrimLeft(l.text[end+1:], " \t"), h.tag)
			if ok && (len(rest) == 0 || strings.IndexByte("\r\n;,)]", rest[0]) >= 0) {
				at = len(l.text) - len(rest)
				break
			}
		}
	}
	l.heredocs = l.heredocs[:0]
	return at
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}
