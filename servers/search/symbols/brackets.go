package symbols

func isOpener(id tokenID) bool { return id == '(' || id == '[' || id == '{' }
func isCloser(id tokenID) bool { return id == ')' || id == ']' || id == '}' }

func closerOf(opener byte) byte {
	if opener == '(' {
		return ')'
	}
	return opener + ']' - '['
}

func (l *lexer) openBracket(id tokenID, at int) {
	before := l.last().id
	if l.emit(id, at, at+1); l.dead > 0 {
		return
	}
	l.open = append(l.open, bracket{int32(len(l.tokens) - 1), l.margin, closerOf(id)})
	if id == '{' && l.lang.skimsBodies && !l.repairing && l.skimFrom == 0 && (before == ')' || before == '=') {
		l.skimFrom = len(l.open)
	}
}

// closeBracket drops a bracket that closes none of the innermost few.
func (l *lexer) closeBracket(id tokenID, at int) {
	if l.dead > 0 {
		return
	}
	byIndent := l.repairing && l.gap != sameLine && id == '}'
	if byIndent {
		l.closeIndented(int(l.indent) + 1)
	}
	for i := len(l.open) - 1; i >= max(0, len(l.open)-3); i-- {
		if b := l.open[i]; b.closer == id && (!byIndent || b.margin == l.indent) {
			l.closeFrom(i + 1)
			l.emit(id, at, at+1)
			l.pop()
			return
		}
	}
	l.damaged = true
}

func (l *lexer) pop() {
	b := l.open[len(l.open)-1]
	l.tokens[b.index].next, l.margin = int32(len(l.tokens)), b.margin
	if l.open = l.open[:len(l.open)-1]; len(l.open) < l.skimFrom {
		l.skimFrom = 0
	}
}

// closeFrom supplies the partners of all but the outermost keep brackets.
func (l *lexer) closeFrom(keep int) {
	for len(l.open) > keep {
		end := l.last().end
		l.tokens = append(l.tokens, token{
			span: span{end, end}, lead: end, next: int32(len(l.tokens) + 1), id: l.open[len(l.open)-1].closer,
		})
		l.pop()
		l.damaged = true
	}
}

// closeOutdented closes the brackets that a line is not indented within, given its first token.
func (l *lexer) closeOutdented(id tokenID, end int) {
	isLabel := hasPrefix(l.text[end:], ":") && !hasPrefix(l.text[end:], "::") && l.lang.layout == "semicolons"
	if isLabel || id == '#' || l.lang.continues.has(id) || l.last().id == ',' && l.indent > l.margin {
		return
	}
	l.closeIndented(int(l.indent))
	l.margin = l.indent
}

func (l *lexer) closeIndented(margin int) {
	keep := len(l.open)
	for keep > 0 && int(l.open[keep-1].margin) >= margin {
		keep--
	}
	l.closeFrom(keep)
}
