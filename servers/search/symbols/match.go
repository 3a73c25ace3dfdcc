package symbols

// A matcher runs patterns over the tokens of one statement, by backtracking.
type matcher struct {
	lexer
	// first is the statement's first token, and after that which follows the match.
	first, after int32
	marks        []mark
	// fuel is the steps left. It accrues by the token, which keeps the time linear.
	fuel int
}

const fuelPerToken, maxFuel = 100, 10_000

// A mark is the token at which the match passed a recording node.
type mark struct {
	op op
	at int32
}

// match returns the accepting node, or nil.
func (m *matcher) match(pattern *node, first int32) *node {
	if pattern == nil || !pattern.first.has(m.tokens[first].id) {
		return nil
	}
	m.first, m.marks = first, m.marks[:0]
	return m.run(pattern, first)
}

func (m *matcher) run(n *node, at int32) *node {
	for ; at > 0 && m.fuel > 0 && n.first.has(m.tokens[at].id); n = n.next {
		m.fuel--
		switch n.op {
		case opAccept:
			m.after = at
			return n
		case opEither:
			for !n.next.first.has(m.tokens[at].id) && n.other.op == opEither {
				n = n.other
			}
			if !n.next.first.has(m.tokens[at].id) {
				return m.run(n.other, at)
			}
			marks := len(m.marks)
			if accepted := m.run(n.next, at); accepted != nil {
				return accepted
			}
			m.marks = m.marks[:marks]
			return m.run(n.other, at)
		default:
			at = m.advance(n.op, at)
		}
	}
	return nil
}

// advance returns the token that the match goes on from, or 0 if it fails.
func (m *matcher) advance(op op, at int32) int32 {
	t := &m.tokens[at]
	switch {
	case op > opAccept:
		m.marks = append(m.marks, mark{op, at})
		return at
	case op == opPeek || op == opInline && t.gap == sameLine:
		return at
	case op == opInline || t.gap != sameLine && at != m.first && m.startsStatement(t):
		return 0
	case op == opEnter:
		return at + 1
	case op == opAngles:
		return m.crossAngles(at)
	}
	return t.next
}

// startsStatement reports whether the layout sets a token apart from the current statement.
func (m *matcher) startsStatement(t *token) bool {
	if t.gap == sameLine || t.gap == lineBreak && m.lang.layout == "semicolons" {
		return false
	}
	indent := m.tokens[m.first].indent
	if t.indent < indent && m.lang.layout == "indents" && t.id != stringLiteral {
		return true
	}
	return t.indent <= indent && !m.lang.continues.has(t.id) && !isCloser(t.id)
}

// crossAngles returns the token after a list of type parameters, or 0 if it is none.
func (m *matcher) crossAngles(at int32) int32 {
	for depth := 0; m.fuel > 0; at = m.tokens[at].next {
		m.fuel--
		switch m.tokens[at].id {
		case '<':
			depth++
		case '>':
			if depth--; depth == 0 {
				return at + 1
			}
		case ';', ')', ']', '}', endOfText:
			return 0
		}
	}
	return 0
}
