package search

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const itselfOrBelow = "(?:/|$)"

var errUnclosed = errors.New("has an unclosed bracket or brace")

// splitGlobs splits at the commas that are outside braces.
func splitGlobs(list string) (globs []string) {
	depth, start := 0, 0
	for i, r := range list + "," {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && (depth <= 0 || i == len(list)):
			if glob := strings.TrimSpace(list[start:i]); glob != "" {
				globs = append(globs, glob)
			}
			start = i + 1
		}
	}
	return globs
}

// translateGlob returns an expression for the rest of a path, from a slash on,
// that a glob matches. As an expression it can be run over all of a tree's names
// at once. A glob that ends in a plain name or a slash also covers what lies in a
// folder that it matches.
func translateGlob(glob string) (string, error) {
	var out strings.Builder
	depth := 0
	glob, isFolder := strings.CutSuffix(glob, "/")
	for at := 0; at < len(glob); {
		rest := glob[at:]
		_, length := utf8.DecodeRuneInString(rest)
		switch {
		case rest[0] == '*':
			startsName := at == 0 || strings.IndexByte("/{,", glob[at-1]) >= 0
			length = writeStars(&out, rest, startsName)
		case rest[0] == '?':
			out.WriteString(`[^/]`)
		case rest[0] == '[':
			if length = writeClass(&out, rest); length == 0 {
				return "", errUnclosed
			}
		case rest[0] == '{':
			depth++
			out.WriteString(`(?:`)
		case rest[0] == ',' && depth > 0:
			out.WriteString(`|`)
		case rest[0] == '}' && depth > 0:
			depth--
			out.WriteString(`)`)
		case rest[0] == '\\' && len(rest) > 1:
			_, escaped := utf8.DecodeRuneInString(rest[1:])
			length += escaped
			out.WriteString(quote(rest[1:length]))
		default:
			out.WriteString(quote(rest[:length]))
		}
		at += length
	}
	if depth > 0 {
		return "", errUnclosed
	}
	switch {
	case isFolder:
		out.WriteString("/")
	case strings.ContainsAny(glob[strings.LastIndexByte(glob, '/')+1:], "*?"):
		out.WriteString("$")
	default:
		out.WriteString(itselfOrBelow)
	}
	return "/" + out.String(), nil
}

func writeStars(out *strings.Builder, glob string, startsName bool) (length int) {
	length = len(glob) - len(strings.TrimLeft(glob, "*"))
	switch {
	case length == 1 || !startsName || length < len(glob) && strings.IndexByte("/,}", glob[length]) < 0:
		out.WriteString(`[^/]*`)
	case strings.HasPrefix(glob[length:], "/"):
		out.WriteString(`(?:.*/)?`)
		length++
	default:
		out.WriteString(`.*`)
	}
	return length
}

// writeClass lets brackets also stand for themselves, as in the folder app/[id].
// It returns 0 if they are not closed.
func writeClass(out *strings.Builder, glob string) (length int) {
	members, negated := strings.CutPrefix(glob[1:], "!")
	if !negated {
		members, negated = strings.CutPrefix(members, "^")
	}
	end := strings.IndexByte(members[min(1, len(members)):], ']') + 1
	if end == 0 {
		return 0
	}
	length = len(glob) - len(members) + end + 1
	class := "[" + quote(members[:end]) + "]"
	if negated {
		class = "[^" + quote(members[:end]) + `\x2f]`
	}
	out.WriteString(`(?:` + quote(glob[:length]))
	if _, err := syntax.Parse(class, syntax.Perl); err == nil { // [user-id] has no valid range
		out.WriteString("|" + class)
	}
	out.WriteString(")")
	return length
}

// quote spells a part of a name as [tree.Snapshot.Names] does.
func quote(name string) string {
	return regexp.QuoteMeta(strings.ReplaceAll(string([]rune(name)), "\n", "\x00"))
}
