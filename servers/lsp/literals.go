package lsp

import (
	"context"
	"slices"
	"strings"

	"cinch/servers/lsp/langserver"
)

const quotes = "\"'`"

// withholdLiterals takes the strings of guarded files out of the messages about
// other files, where they appear as constants and literal types. A server cannot
// be kept from reading such a file without finding errors in all that use it.
func (v *view) withholdLiterals(c *census, p project, diagnostics map[string][]langserver.Diagnostic) {
	if !v.guard.HasRules() {
		return
	}
	foreign := func(path, message string) []string {
		return slices.DeleteFunc(quotedIn(message), func(literal string) bool { return strings.Contains(v.text(path).Content, literal) })
	}
	var literals []string
	for path, list := range diagnostics {
		for _, d := range list {
			literals = append(literals, foreign(path, d.Message)...)
		}
	}
	if literals = distinct(literals); len(literals) == 0 {
		return
	}
	guarded := slices.DeleteFunc(c.AllFiles(), func(path string) bool { return !p.Watches(path) || !v.guard.Bars(path) || v.named[path] })
	secrets := strings.Split(strings.Join(skim(context.Background(), guarded, func(_, content string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(literals), func(literal string) bool { return !holdsLiteral(content, literal) }), "\x00")
	}), "\x00"), "\x00")
	for path, list := range diagnostics {
		diagnostics[path] = slices.Clone(list) // the server keeps its own
		for i, d := range list {
			for _, literal := range foreign(path, d.Message) {
				if slices.Contains(secrets, literal) {
					diagnostics[path][i].Message = strings.ReplaceAll(diagnostics[path][i].Message, literal, "(withheld)")
				}
			}
		}
	}
}

// quotedIn returns whatever stands between two like quotes, which may be nested.
func quotedIn(message string) (spans []string) {
	for _, quote := range quotes {
		if parts := strings.Split(message, string(quote)); len(parts) > 2 {
			spans = append(spans, parts[1:len(parts)-1]...)
		}
	}
	return slices.DeleteFunc(spans, func(span string) bool { return !strings.ContainsFunc(span, isNamePart) })
}

// holdsLiteral goes by the start of one that a server has shortened or escaped.
func holdsLiteral(content, literal string) bool {
	start := literal
	for _, mark := range []string{"…", "...", `\`} {
		start, _, _ = strings.Cut(start, mark)
	}
	return start != "" && strings.ContainsFunc(quotes, func(quote rune) bool {
		return strings.Contains(content, string(quote)+literal+string(quote)) || start != literal && strings.Contains(content, string(quote)+start)
	})
}
