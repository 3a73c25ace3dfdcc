package symbols

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
)

// A scanner tries, wherever a statement may start, the rules of the context there.
type scanner struct {
	matcher
	scopes []scope
	// lead is where the attributes start that come before the token at attributed.
	lead, attributed int32
	// inner is a token at which a rule has asked for another statement.
	inner int32
}

// A scope is a definition or a pair of brackets that the scanner is within.
type scope struct {
	// Statements start from the token at from, and end before that at end.
	from, end int32
	context   string
	rules     *node
	// depth counts the definitions around the scope, and itself if it is one.
	depth        int
	isDefinition bool
}

var scanners = sync.Pool{New: func() any {
	s := &scanner{}
	s.unclosed = map[*literal]int{}
	return s
}}

func (s *scanner) release() {
	s.text = nil
	scanners.Put(s)
}

// scan returns definitions that are valid until the scanner is released.
func (s *scanner) scan(lang *language, text []byte) []definition {
	if s.lex(lang, text, false); s.damaged {
		s.lex(lang, text, true)
	}
	macros, end := len(s.found), int32(len(s.tokens)-1)
	s.scopes = append(s.scopes[:0], scope{end: end, context: "top", rules: lang.rules["top"]})
	s.fuel, s.attributed, s.inner = maxFuel, 0, 0
	s.walk(end)
	if macros > 0 && macros < len(s.found) {
		slices.SortFunc(s.found, func(a, b definition) int {
			return cmp.Compare(int64(a.start)<<32|int64(a.name.start), int64(b.start)<<32|int64(b.name.start))
		})
	}
	return s.found
}

func (s *scanner) walk(end int32) {
	local, list := s.lang.rules["local"], s.lang.rules["list"]
	for at, fuelled := int32(1), int32(0); at < end; at++ {
		for s.scope().end <= at {
			s.scopes = s.scopes[:len(s.scopes)-1]
		}
		t, in := &s.tokens[at], s.scope()
		if at == s.inner || at >= in.from && in.rules != nil && s.mayStart(at) {
			s.fuel, fuelled = min(maxFuel, s.fuel+fuelPerToken*int(at-fuelled)), at
			if s.skipAttribute(at) {
				at = s.after - 1
				continue
			}
			s.statement(at)
			in = s.scope()
		}
		switch {
		case !isOpener(t.id) || t.next == at+2:
		case in.isDefinition && t.next == in.end && (t.id == '{' || in.from > in.end):
			s.scopes = append(s.scopes, scope{at, t.next, in.context, in.rules, in.depth, false})
		case t.id == '{':
			s.scopes = append(s.scopes, scope{at, t.next, "local", local, in.depth, false})
		default:
			s.scopes = append(s.scopes, scope{at, t.next, "list", list, in.depth, false})
		}
	}
}

func (s *scanner) scope() *scope { return &s.scopes[len(s.scopes)-1] }

func (s *scanner) mayStart(at int32) bool {
	switch s.tokens[at-1].id {
	case ';', '{', '}':
		return true
	case ',', '(':
		if s.commasSeparate() {
			return true
		}
	}
	return s.tokens[at].gap != sameLine || at == s.attributed
}

func (s *scanner) commasSeparate() bool { return s.lang.commas || s.scope().context == "list" }

func (s *scanner) skipAttribute(at int32) bool {
	if s.match(s.lang.attribute, at) == nil {
		return false
	}
	s.lead, s.attributed = s.leadOf(at), s.after
	return true
}

func (s *scanner) leadOf(at int32) int32 {
	if at == s.attributed {
		return s.lead
	}
	return s.tokens[at].lead
}

// statement records what the statement at a token defines, and enters its scope.
func (s *scanner) statement(at int32) {
	in := s.scope()
	rules := in.rules
	if at == s.inner {
		rules = s.scopes[len(s.scopes)-2].rules
	}
	rule := s.match(rules, at)
	if rule == nil || in.depth >= maxDepth || at == s.inner && s.repeatsName(rule.kind) {
		return
	}
	end := s.statementEnd(rule.kind)
	entered := scope{from: end, end: end, context: "local", depth: in.depth + 1, isDefinition: true}
	switch named := s.record(rule.kind, end); {
	case !named:
		entered.context, entered.from = string(rule.kind), end+1
	case rule.kind == Module:
		entered.context = "top"
	case rule.kind.hasMembers():
		entered.context = "members"
	}
	if s.lang.layout == "indents" {
		entered.from = s.after
	}
	entered.rules = s.lang.rules[entered.context]
	s.scopes = append(s.scopes, entered)
}

// repeatsName reports a function expression that has the name it is assigned to.
func (s *scanner) repeatsName(kind Kind) bool {
	name := slices.IndexFunc(s.marks, func(m mark) bool { return m.op == opName })
	return kind.IsCallable() && name >= 0 && bytes.Equal(s.captured(name).of(s.text), s.found[len(s.found)-1].name.of(s.text))
}

// statementEnd returns the token after the statement whose head was just matched.
func (s *scanner) statementEnd(kind Kind) int32 {
	at, limit := s.after, s.scope().end
	isBlock := s.lang.layout == "indents" && !kind.isValue()
	if last := s.tokens[at-1].id; !isBlock && (last == ';' || last == '}') {
		return at
	}
	commas := !isBlock && s.commasSeparate()
	for angles := 0; at < limit; at = s.tokens[at].next {
		switch t := &s.tokens[at]; {
		case s.lang.ends.has(t.id) && t.gap != sameLine && t.indent == s.tokens[s.first].indent:
			return at + 1
		case isCloser(t.id) || s.startsStatement(t) || t.id == ',' && commas && angles == 0:
			return at
		case t.id == ';' && !isBlock:
			return at + 1
		case t.id == '<' && s.tokens[at-1].end == t.start:
			angles++
		case t.id == '>' && angles > 0:
			angles--
		}
	}
	return at
}

// record adds a definition for each name that the match captured, and reports whether there was one.
func (s *scanner) record(kind Kind, end int32) bool {
	d := definition{span: s.spanOf(s.first, end), lead: s.leadOf(s.first), kind: kind}
	d.body = d.end
	for i, m := range s.marks {
		switch m.op {
		case opOwner:
			d.owner = s.captured(i)
		case opBody:
			d.body = s.spanOf(s.first, m.at).end
		case opDeclared:
			d.declaration = true
		case opInner:
			s.inner = m.at
		}
	}
	if kind == Function && (d.owner != span{} || s.scope().context == "members") {
		d.kind = Method
	}
	before := len(s.found)
	for i, m := range s.marks {
		if m.op == opName {
			d.name = s.captured(i)
			if kind.isValue() && d.name.end < d.body {
				d.body = int32(lineEnd(s.text[:d.body], int(d.name.end)))
			}
			s.found = append(s.found, d)
		}
	}
	return len(s.found) > before
}

func (s *scanner) spanOf(first, after int32) span {
	return span{s.tokens[first].start, s.tokens[after-1].end}
}

// captured returns the text from a mark to the next, less any quotes.
func (s *scanner) captured(mark int) span {
	name := s.spanOf(s.marks[mark].at, s.marks[mark+1].at)
	if strings.IndexByte("\"'`", s.text[name.start]) >= 0 {
		if bare := trimmed(s.text, span{name.start + 1, name.end - 1}); bare.start < bare.end {
			return bare
		}
	}
	return name
}
