package symbols

// A tokenID is a punctuation mark's own byte, a keyword's number, or one of these.
type tokenID = byte

const (
	endOfText tokenID = iota
	lowerWord
	capitalWord
	capsWord
	dunderWord
	number
	stringLiteral
	doubleColon
	doubleEquals
	fatArrow
	thinArrow
	firstKeyword tokenID = 128
)

// A gap is what separates a token from the one before.
type gap uint8

const (
	sameLine gap = iota
	lineBreak
	// lineBetween is a comment, a directive or an empty line.
	lineBetween
)

type token struct {
	span
	// lead is where the comments directly above start, or else the token does.
	lead int32
	// next is the index of the following token, or for an opening bracket, of that after its partner.
	next int32
	// indent is that of the token's line.
	indent uint16
	id     tokenID
	gap    gap
}

// A bracket is still open. margin is the indent of the statement that opened it.
type bracket struct {
	index  int32
	margin uint16
	closer byte
}

// A lexer yields tokens whose brackets always pair, between two endOfText tokens.
type lexer struct {
	lang   *language
	text   []byte
	tokens []token
	found  []definition
	open   []bracket

	gap            gap
	lead           int32
	indent, margin uint16
	// skimFrom is the length of open from which only braces are tokens, or 0.
	skimFrom int

	heredocs []heredoc
	unclosed map[*literal]int
	conditionals

	// damaged means that brackets or strings did not pair. A second pass is
	// then repairing: it trusts indentation over brackets.
	damaged, repairing bool
}

const noLead = -1

func (l *lexer) lex(lang *language, text []byte, repairing bool) {
	clear(l.unclosed)
	*l = lexer{
		lang: lang, text: text, repairing: repairing, lead: noLead, unclosed: l.unclosed,
		tokens: append(l.tokens[:0], token{}), found: l.found[:0], open: l.open[:0],
	}
	at := 0
	if f := lang.prologue; f != nil {
		at, _ = l.close(f, 0, f.closer, 0)
	}
	for at = l.startLine(at); at < len(text); {
		if l.skimFrom > 0 {
			at = l.skim(at)
		}
		for at < len(text) && text[at] <= ' ' && text[at] != '\n' {
			at++
		}
		if at < len(text) {
			at = l.step(at)
		}
	}
	l.closeFrom(0)
	l.tokens = append(l.tokens, token{})
}

func (l *lexer) skim(at int) int {
	text, classes := l.text, &l.lang.classes
	for at < len(text) && classes[text[at]]&stopsSkim == 0 {
		at++
	}
	l.gap, l.lead = sameLine, noLead
	return at
}

// step consumes whatever starts at the offset, and returns its end.
func (l *lexer) step(at int) int {
	c := l.text[at]
	if len(l.lang.literals[c]) > 0 {
		if f, end := l.literalAt(at, 0); f != nil {
			if !f.comment {
				l.emit(stringLiteral, at, end)
			} else if l.gap != sameLine {
				l.noteComment(at, f)
			}
			return end
		}
	}
	switch {
	case l.lang.classes[c]&startsWord != 0:
		return l.word(at)
	case c == '\n':
		if len(l.heredocs) > 0 {
			if end := l.crossHeredocs(at); end > at {
				l.emit(stringLiteral, at, end)
				return end
			}
		}
		return l.startLine(at + 1)
	case c == '#' && l.lang.preprocessor && (l.gap != sameLine || l.skimFrom > 0):
		return l.directive(at)
	}
	return l.punctuation(at)
}

func (l *lexer) noteComment(at int, f *literal) {
	if l.gap = lineBetween; l.lead == noLead && !f.leading && !f.prologue {
		l.lead = int32(at)
	}
}

func (l *lexer) startLine(at int) int {
	text, indent := l.text, 0
	for ; at < len(text) && text[at] <= ' '; at++ {
		switch text[at] {
		case '\n':
			indent, l.gap, l.lead = 0, lineBetween, noLead
		case '\t':
			indent += 8 - indent%8
		default:
			indent++
		}
	}
	l.gap, l.indent = max(l.gap, lineBreak), uint16(indent)
	return at
}

func (l *lexer) word(at int) int {
	text, classes := l.text, &l.lang.classes
	end, seen := at, byteClass(0)
	for ; end < len(text) && classes[text[end]]&letter != 0; end++ {
		seen |= classes[text[end]]
	}
	id := lowerWord
	switch c := text[at]; {
	case '0' <= c && c <= '9':
		id = number
	case seen&lowerCase == 0:
		id = capsWord
	case 'A' <= c && c <= 'Z':
		id = capitalWord
	case c == '_' && text[at+1] == '_':
		id = dunderWord
	default:
		id = max(id, l.lang.keyword(text[at:end]))
	}
	l.emit(id, at, end)
	return end
}

func (l *lexer) punctuation(at int) int {
	id, end := l.text[at], at+1
	switch id {
	case '(', '[', '{':
		l.openBracket(id, at)
		return end
	case ')', ']', '}':
		l.closeBracket(id, at)
		return end
	case ':', '=', '-':
		if pair := pairID(l.text[at:min(at+2, len(l.text))]); pair != 0 {
			id, end = pair, at+2
		}
	}
	l.emit(id, at, end)
	return end
}

func pairID(pair []byte) tokenID {
	switch string(pair) {
	case "::":
		return doubleColon
	case "==":
		return doubleEquals
	case "=>":
		return fatArrow
	case "->":
		return thinArrow
	}
	return 0
}

func (l *lexer) last() *token { return &l.tokens[len(l.tokens)-1] }

func (l *lexer) emit(id tokenID, start, end int) {
	if l.dead > 0 || l.skimFrom > 0 && id != '{' && id != '}' {
		l.gap, l.lead = sameLine, noLead
		return
	}
	if l.repairing && l.gap != sameLine && !isCloser(id) {
		l.closeOutdented(id, end)
	}
	lead := int32(start)
	if l.lead != noLead {
		lead = l.lead
	}
	l.tokens = append(l.tokens, token{})
	t := l.last()
	t.start, t.end, t.lead, t.next = int32(start), int32(end), lead, int32(len(l.tokens))
	t.indent, t.id, t.gap = l.indent, id, l.gap
	l.gap, l.lead = sameLine, noLead
}
