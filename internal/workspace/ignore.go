package workspace

import (
	"fmt"
	"strings"
	"sync"

	gitignore "github.com/sabhiram/go-gitignore"
)

type ignoreRule struct {
	negated, folderOnly bool
	// anchored rules match the path below the file's folder, others the base name.
	anchored bool
	matches  func(string) bool
}

func parseIgnoreRules(text string) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line = trimUnescapedSpaces(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		if strings.HasPrefix(line, "#") {
			continue
		}
		var rule ignoreRule
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.folderOnly = strings.CutSuffix(line, "/")
		rule.anchored = strings.Contains(line, "/")
		if line = strings.TrimPrefix(line, "/"); line != "" {
			rule.matches = compileIgnorePattern(line)
			rules = append(rules, rule)
		}
	}
	return rules
}

func trimUnescapedSpaces(line string) string {
	end := 0
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
			end = min(i+1, len(line))
		} else if line[i] != ' ' {
			end = i + 1
		}
	}
	return line[:end]
}

// compileIgnorePattern settles most names by the pattern's literal ends, and
// compiles an expression only once a name has passed those.
func compileIgnorePattern(pattern string) func(string) bool {
	first := strings.IndexAny(pattern, `*?[\`)
	if first < 0 {
		return func(name string) bool { return name == pattern }
	}
	prefix, suffix := pattern[:first], pattern[strings.LastIndexAny(pattern, `*?]\/`)+1:]
	oneStar := pattern == prefix+"*"+suffix && !strings.Contains(pattern, "/")
	compiled := sync.OnceValue(func() *gitignore.GitIgnore {
		expression, ok := translateIgnorePattern(pattern)
		if !ok {
			return gitignore.CompileIgnoreLines()
		}
		return gitignore.CompileIgnoreLines("/" + expression + "$")
	})
	return func(name string) bool {
		if !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix) {
			return false
		}
		if oneStar && !strings.Contains(name, "/") {
			return len(name) >= len(prefix)+len(suffix)
		}
		return compiled().MatchesPath(runePerByte(name))
	}
}

// translateIgnorePattern writes a git pattern as a regular expression that
// go-gitignore passes through untouched. The library's own translation differs
// from git's for ?, classes, escapes and **, so the result must hold none of
// the characters that it rewrites: * ? . and /. Git matches nothing with a
// malformed pattern, for which ok is false.
func translateIgnorePattern(pattern string) (expression string, ok bool) {
	const anything, notSlash = `[\x{0}-\x{ff}]`, `[^\x{2f}]`
	var out strings.Builder
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '?':
			out.WriteString(notSlash)
		case '*':
			start := i
			for i+1 < len(pattern) && pattern[i+1] == '*' {
				i++
			}
			wholeSegment := i > start && (start == 0 || pattern[start-1] == '/')
			switch {
			case wholeSegment && i+1 == len(pattern):
				out.WriteString(anything + "{0,}")
			case wholeSegment && pattern[i+1] == '/':
				out.WriteString("(" + anything + `{0,}\x{2f}){0,1}`)
				i++
			default:
				out.WriteString(notSlash + "{0,}")
			}
		case '[':
			class, length := translateClass(pattern[i:])
			if length == 0 {
				return "", false
			}
			out.WriteString(class)
			i += length - 1
		case '\\':
			if i++; i == len(pattern) {
				return "", false
			}
			fallthrough
		default:
			fmt.Fprintf(&out, `\x{%x}`, pattern[i])
		}
	}
	return out.String(), true
}

// namedClasses holds the inclusive ranges of each POSIX class, as byte pairs.
var namedClasses = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
	"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
	"space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// translateClass translates the bracket expression that opens pattern. Its
// length is 0 if it is malformed or can match nothing.
func translateClass(pattern string) (class string, length int) {
	var members [256]bool
	add := func(low, high byte) {
		for b := int(low); b <= int(high); b++ {
			members[b] = true
		}
	}
	i := 1
	negated := i < len(pattern) && (pattern[i] == '!' || pattern[i] == '^')
	if negated {
		i++
	}
	literal := func() byte {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		i++
		return pattern[i-1]
	}
	for start := i; i < len(pattern) && (i == start || pattern[i] != ']'); {
		inner, _, _ := strings.Cut(pattern[i:], "]")
		if len(inner) > 2 && strings.HasPrefix(inner, "[:") && strings.HasSuffix(inner, ":") {
			ranges, known := namedClasses[inner[2:len(inner)-1]]
			if !known {
				return "", 0
			}
			for ; ranges != ""; ranges = ranges[2:] {
				add(ranges[0], ranges[1])
			}
			i += len(inner) + 1
			continue
		}
		low := literal()
		add(low, low)
		if i+1 < len(pattern) && pattern[i] == '-' && pattern[i+1] != ']' {
			i++
			add(low, literal())
		}
	}
	var set strings.Builder
	for b, member := range members {
		if member != negated && b != '/' {
			fmt.Fprintf(&set, `\x{%x}`, b)
		}
	}
	if i >= len(pattern) || set.Len() == 0 {
		return "", 0
	}
	return "[" + set.String() + "]", i + 1
}

// runePerByte lets an expression match byte by byte, as git does.
func runePerByte(name string) string {
	runes := make([]rune, len(name))
	for i := range len(name) {
		runes[i] = rune(name[i])
	}
	return string(runes)
}
