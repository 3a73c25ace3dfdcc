package symbols

import "bytes"

// conditionals tracks #if. Every branch is read, except under "#if 0" and after
// a branch that opened or closed brackets, which the others would do again.
type conditionals struct {
	// depths holds the number of open brackets at each enclosing #if.
	depths []int
	// dead is the length of depths from which tokens are dropped, or 0.
	dead int
}

// directive consumes the directive whose # is at the offset, and returns its end.
func (l *lexer) directive(at int) int {
	end := l.directiveEnd(at)
	verb := l.wordAfter(at+1, end)
	operand := l.wordAfter(int(verb.end), end)
	switch depth := len(l.depths); string(verb.of(l.text)) {
	case "define":
		l.define(trimmed(l.text, span{int32(at), int32(end)}), operand)
	case "if", "ifdef", "ifndef":
		if l.depths = append(l.depths, len(l.open)); l.dead == 0 && string(operand.of(l.text)) == "0" {
			l.dead = depth + 1
		}
	case "else", "elif":
		if depth > 0 && (l.dead == 0 || l.dead == depth) {
			if l.dead = 0; len(l.open) != l.depths[depth-1] {
				l.dead = depth
			}
		}
	case "endif":
		if l.depths = l.depths[:max(0, depth-1)]; l.dead == depth {
			l.dead = 0
		}
	}
	l.gap, l.lead = lineBetween, noLead
	return end
}

func (l *lexer) define(whole, name span) {
	if name.start == name.end {
		return
	}
	d := definition{span: whole, lead: whole.start, body: whole.end, name: name, kind: Macro}
	if l.lead != noLead {
		d.lead = l.lead
	}
	if rest := l.text[name.end:whole.end]; hasPrefix(rest, "(") {
		d.body = name.end + int32(bytes.IndexByte(rest, ')')) + 1
	}
	l.found = append(l.found, d)
}

// directiveEnd follows backslashes and comments onto further lines.
func (l *lexer) directiveEnd(at int) int {
	for {
		end := lineEnd(l.text, at)
		line, next := bytes.TrimSuffix(l.text[at:end], []byte{'\r'}), end+1
		if i := bytes.Index(line, []byte("/*")); i >= 0 && bytes.Count(line[:i], []byte{'"'})%2 == 0 {
			_, after := l.literalAt(at+i, 0)
			next = max(next, after)
		}
		if end == len(l.text) || next == end+1 && !bytes.HasSuffix(line, []byte{'\\'}) {
			return end
		}
		at = next
	}
}

func (l *lexer) wordAfter(at, limit int) span {
	text, classes := l.text[:limit], &l.lang.classes
	for at < len(text) && (text[at] == ' ' || text[at] == '\t') {
		at++
	}
	end := at
	for end < len(text) && classes[text[end]]&letter != 0 {
		end++
	}
	return span{int32(at), int32(end)}
}
