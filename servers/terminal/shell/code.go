package shell

import (
	"regexp"
	"strings"
	"sync"
)

// codeChecks say whether the code operand of a program only prints.
var codeChecks = map[string]func(code string) bool{
	"sed":     sedOnlyPrints,
	"awk":     awkOnlyPrints,
	"jq":      jqOnlyPrints,
	"date":    func(format string) bool { return format == "" || format[0] == '+' }, // anything else sets the clock
	"program": func(names string) bool { return !strings.Contains(names, "/") },     // only PATH is searched
}

func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	jqReachesOut      = lazyRegexp(`(^|[^.\w])(env|import|include|modulemeta)\b|\$\s*(ENV|#)|\bENV\b`)
	awkReachesOut     = lazyRegexp(`system|getline|ENVIRON|ARG[CV]|SYMTAB|PROCINFO|extension|@`)
	awkPrintRedirects = lazyRegexp(`print[^;}]*[>|]`)
	awkMayRedirect    = lazyRegexp(`(?s)print.*[>|]`)
	awkLiteral        = lazyRegexp(`^(?:"(?:[^"\\\n]|\\.)*"|/(?:[^/\[\\\n]|\\.|\[\^?[^\]\[/\\\n^][^\]\[/\\\n]*\])*/)`)
	quotedString      = lazyRegexp(`"(?:[^"\\]|\\.)*"`)
	printfAssigns     = lazyRegexp(`%[^a-zA-Z%]*[hlLjzt]*n`)
)

// awkOnlyPrints needs no parser: output is redirected only by > or | in a print
// statement, and all else that reaches out has a name.
func awkOnlyPrints(code string) bool {
	redirects := awkPrintRedirects
	bare, ok := withoutAwkLiterals(code)
	if !ok { // a ; or } may then be inside a string, and end nothing
		bare, redirects = code, awkMayRedirect
	}
	return !strings.Contains(code, "\\\n") && !awkReachesOut().MatchString(bare) && !redirects().MatchString(strings.ReplaceAll(bare, "||", ""))
}

// withoutAwkLiterals blanks strings and regular expressions. It fails where it
// cannot be sure what is one: at a comment, or at a slash that could divide and
// has a quote or another slash after it.
func withoutAwkLiterals(code string) (bare string, ok bool) {
	for {
		at := strings.IndexAny(code, `"/#`)
		if at < 0 {
			return bare + code, true
		}
		bare, code = bare+code[:at], code[at:]
		before := strings.TrimRight(bare, " \t")
		if code[0] == '/' && before != "" && !strings.ContainsAny(before[len(before)-1:], "({,;~!&|") {
			return bare + code, !strings.ContainsAny(code[1:], `"/#`)
		}
		literal := awkLiteral().FindString(code)
		if literal == "" || len(bare) > maxAwkBytes {
			return "", false
		}
		bare, code = bare+"0", code[len(literal):]
	}
}

const maxAwkBytes = 16 << 10

// jqOnlyPrints sets aside the strings that interpolate nothing.
func jqOnlyPrints(filter string) bool {
	if !strings.Contains(filter, `\(`) && !strings.Contains(filter, "#") {
		filter = quotedString().ReplaceAllString(filter, "0 ")
	}
	return !jqReachesOut().MatchString(filter)
}

// checkPrintf looks for the two ways in which printf sets a variable.
func checkPrintf(c *invocation, words []string) {
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 || strings.HasPrefix(words[0], "-v") || printfAssigns().MatchString(words[0]) {
		c.doubt("may set a variable")
	}
}

// sedOnlyPrints parses a sed script, and accepts no command that reads or
// writes a file or runs a program, nor any whose syntax differs between seds.
func sedOnlyPrints(script string) bool {
	s := &sedScanner{script}
	for {
		if s.skip(" \t\n;"); s.rest == "" {
			return true
		}
		if !s.address() || s.take(",") && !s.address() {
			return false
		}
		if s.skip(" \t!"); !s.command() {
			return false
		}
	}
}

type sedScanner struct{ rest string }

func (s *sedScanner) skip(characters string) { s.rest = strings.TrimLeft(s.rest, characters) }

func (s *sedScanner) take(prefix string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, prefix)
	return ok
}

func (s *sedScanner) address() bool {
	s.skip(" \t")
	if strings.HasPrefix(s.rest, "/") || s.take(`\`) {
		if !s.delimited(1) {
			return false
		}
		s.skip("IM")
	}
	s.skip("0123456789$+~ \t")
	return true
}

func (s *sedScanner) command() bool {
	if s.rest == "" {
		return false
	}
	command := s.rest[0]
	switch {
	case command == 's':
		if s.rest = s.rest[1:]; !s.delimited(2) {
			return false
		}
		s.skip("gpiImM0123456789")
	case command == 'y':
		if s.rest = s.rest[1:]; strings.Contains(s.rest, "[") || !s.delimited(2) {
			return false
		}
	case command == '{':
		s.rest = s.rest[1:]
		return true
	case strings.IndexByte("}pPdDnNgGhHxz=lqQ", command) >= 0:
		s.rest = s.rest[1:]
		s.skip(" 0123456789")
	case strings.IndexByte(":btT", command) >= 0:
		s.rest = s.rest[1:]
		s.skip(" ")
		s.skip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
	default:
		return false
	}
	s.skip(" \t")
	return s.rest == "" || strings.IndexByte(";\n}", s.rest[0]) >= 0
}

// delimited passes a delimiter and the parts that it closes. The first part is
// a regular expression, in whose brackets the delimiter is plain text.
func (s *sedScanner) delimited(parts int) bool {
	if s.rest == "" || !strings.ContainsAny(s.rest[:1], "/|#,:@!%_;=") {
		return false
	}
	delimiter, inRegexp := s.rest[0], true
	for i := 1; i < len(s.rest) && s.rest[i] != '\n'; i++ {
		switch c := s.rest[i]; {
		case c == '\\':
			i++
		case c == '[' && inRegexp:
			length := bracketLength(s.rest[i:])
			if length == 0 {
				return false
			}
			i += length - 1
		case c == delimiter:
			if inRegexp, parts = false, parts-1; parts == 0 {
				s.rest = s.rest[i+1:]
				return true
			}
		}
	}
	return false
}

var sedBracket = lazyRegexp(`^\[\^?\]?(?:\[:[a-z]+:\]|\\[a-z.]|[^\]\[\\\n])*\]`)

func bracketLength(text string) int {
	if strings.HasPrefix(text, "[]") || strings.HasPrefix(text, "[^]") { // there ] is a member, not the end
		if length := len(sedBracket().FindString(text)); length > strings.IndexByte(text, ']')+1 {
			return length
		}
		return 0
	}
	return len(sedBracket().FindString(text))
}
