package custom

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

const (
	maxHeaderBytes = 64 << 10
	// maxValueBytes bounds a front matter once its aliases are expanded.
	maxValueBytes = 4 * maxHeaderBytes
	maxNesting    = 32
)

// parts are a file's front matter and the rest.
type parts struct {
	header, body string
	// line is that of the opening dashes.
	line       int
	isUnclosed bool
	// isSettled means that more of the file would not change the header.
	isSettled bool
}

// split finds the front matter. Blank lines, an HTML comment and a code fence
// around the whole file may come before it.
func split(text string) parts {
	rest := strings.TrimLeft(text, " \t\n")
	if strings.HasPrefix(rest, "<!--") {
		_, rest, _ = strings.Cut(rest, "-->")
		rest = strings.TrimLeft(rest, " \t\n")
	}
	fence := ""
	if strings.HasPrefix(rest, "```") && !strings.HasPrefix(rest, "```y") { // that one shows YAML
		fence = rest[:len(rest)-len(strings.TrimLeft(rest, "`"))]
		_, rest, _ = strings.Cut(rest, "\n")
	}
	first, after, isWhole := strings.Cut(rest, "\n")
	if !isRule(first) {
		return parts{body: text, isSettled: isWhole}
	}
	p := parts{line: 1 + strings.Count(text[:len(text)-len(rest)], "\n")}
	end, hasKey, hasText := 0, false, false
	for line := range strings.Lines(after) {
		if isRule(line) || strings.TrimRight(line, " \t\n") == "..." {
			if p.isSettled = strings.HasSuffix(line, "\n"); hasText && !hasKey {
				return parts{body: text, isSettled: p.isSettled} // a rule in Markdown
			}
			p.header, p.body = after[:end], after[end+len(line):]
			if fence != "" {
				p.body = strings.TrimSuffix(strings.TrimRight(p.body, " \t\n"), fence)
			}
			return p
		}
		end += len(line)
		if !hasKey {
			_, _, hasKey = cutKey(strings.TrimLeft(line, " \t{"))
			hasText = hasText || !isBlank(line)
		}
	}
	p.body, p.isUnclosed = text, hasKey
	return p
}

// looseKey returns the line of a key in a text whose front matter is not opened as it should be, or 0.
func looseKey(text, key string) int {
	if !strings.Contains(text, "--") {
		return 0
	}
	found, _ := splitFields(text, 1)
	return found[key].line
}

func isRule(line string) bool {
	return strings.HasPrefix(line, "---") && strings.TrimRight(line, "- \t\n") == ""
}

// isBlank reports whether a line of YAML holds at most a comment.
func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// A field is one key of a front matter.
type field struct {
	// key is as it is written, and raw is all that follows its colon.
	key, raw string
	line     int
	// value is nil, a string, a bool, a json.Number, a []any or a map[string]any.
	value any
}

// fields are found by [foldKey]. Of two with one key, the last counts.
type fields map[string]field

// knownKeys are those whose values are read.
var knownKeys = []string{
	"name", "description", "applyto", "paths", "tools", "disallowedtools", "model", "agents", "agent", "mode",
	"handoffs", "hooks", "userinvocable", "userinvokable", "disablemodelinvocation", "infer", "readonly", "plans",
	"permissionmode", "reasoningeffort", "effort", "argumenthint",
}

// foldKey makes one key of applyTo, ApplyTo and apply-to.
func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// parseHeader reads a front matter that starts on a given line. It is YAML if
// it can be, and else each key is read by itself, so that one slip spoils no
// other. The stray line, unless it is 0, was understood as part of no key.
func parseHeader(header string, firstLine int) (_ fields, stray int) {
	if strings.Contains(header, ":\u00a0") || strings.Contains(header, "\n\u00a0") { // as pasted from a web page
		header = strings.ReplaceAll(header, "\u00a0", " ")
	}
	found, stray := splitFields(header, firstLine)
	var hard []string
	for key, f := range found {
		var ok bool
		if !slices.Contains(knownKeys, key) {
			continue
		}
		if f.value, ok = simpleValue(f.raw); !ok {
			hard = append(hard, key)
		}
		found[key] = f
	}
	if len(hard) == 0 && stray == 0 {
		return found, 0
	}
	if strict, err := parseYAML(header, firstLine); err == nil {
		for key, f := range strict {
			f.raw = found[key].raw
			strict[key] = f
		}
		return strict, 0
	}
	for _, key := range hard {
		f := found[key]
		f.value = sloppyValue(f.raw)
		found[key] = f
	}
	return found, stray
}

// cutKey splits a line, less its indent, after its key.
func cutKey(line string) (key, rest string, ok bool) {
	end := strings.IndexAny(line, ":=[")
	if end < 0 {
		return "", "", false
	}
	key, rest = unquote(strings.TrimRight(line[:end], " \t")), line[end+1:]
	if line[end] != ':' { // a slip that must not cost a list of tools its effect
		return key, strings.TrimPrefix(line[end:], "="), foldKey(key) == "tools" || foldKey(key) == "disallowedtools"
	}
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' && r != '.'
	}
	return key, rest, key != "" && !strings.ContainsFunc(key, isOdd) && !strings.HasPrefix(rest, "//")
}

// splitFields finds the top-level keys by their indent, and leaves their values unread.
func splitFields(header string, firstLine int) (found fields, stray int) {
	found = fields{}
	var current field
	var start, end, depth int
	isBlock, followsGap := false, false
	finish := func() {
		if current.key != "" {
			current.raw = header[start:end]
			found[foldKey(current.key)] = current
		}
	}
	number := firstLine
	for line := range strings.Lines(header) {
		text := strings.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		key, rest, isKey := cutKey(text)
		switch {
		// A known key that is indented by mistake must not vanish into the value above it.
		case isKey && (current.key == "" || indent <= depth || !isBlock && slices.Contains(knownKeys, foldKey(key))):
			finish()
			current, start, depth = field{key: key, line: number}, end+len(line)-len(rest), indent
			isBlock = isBlank(rest) || strings.ContainsAny(strings.TrimSpace(rest)[:1], "|>{&")
		case !isBlank(text) && (current.key == "" || followsGap && indent == 0 && !isBlock):
			finish()
			current, stray = field{}, cmp.Or(stray, number)
		}
		end, number, followsGap = end+len(line), number+1, isBlank(text)
	}
	finish()
	return found, stray
}
