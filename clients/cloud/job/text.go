package job

import (
	"regexp"
	"strings"
	"unicode"

	"cinch/internal/cli"
)

const maxQuoteBytes, quoteColumns = 16 << 10, 100

// inert makes a line in which the runner finds no workflow command. It looks for :: at the
// start of a line, and for ##[ anywhere.
func inert(text string) string {
	line := cli.Printable(cli.OneLine(text, 1000))
	if strings.HasPrefix(line, ":") {
		line = "-" + line
	}
	return strings.ReplaceAll(line, "##[", "## [")
}

// fenced quotes text as a Markdown code block, in which it mentions nobody, closes no issue
// and loads no image. A block does not wrap its lines, so long ones are broken.
func fenced(text string) string {
	text = cli.Printable(strings.TrimSpace(text))
	if len(text) > maxQuoteBytes {
		text = cli.Prefix(text, maxQuoteBytes) + "…"
	}
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		column := 0
		for word := range strings.SplitAfterSeq(line, " ") {
			if column > 0 && column+len(word) > quoteColumns {
				out.WriteByte('\n')
				column = 0
			}
			out.WriteString(word)
			column += len(word)
		}
		out.WriteByte('\n')
	}
	// Longer runs are cut, so that the fence stays short.
	return "````text\n" + regexp.MustCompile("`{4,}").ReplaceAllString(out.String(), "```") + "````"
}

// visible drops the characters that a model reads and a browser does not show. The two
// joiners stay, since some scripts are spelt with them.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		const nonJoiner, joiner, firstTag, lastSelector = 0x200C, 0x200D, 0xE0000, 0xE01EF
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Cf, r) && r != nonJoiner && r != joiner || firstTag <= r && r <= lastSelector {
			return -1
		}
		return r
	}, text)
}

// withoutComments drops the HTML comments that Markdown hides, which are those outside code.
func withoutComments(text string) string {
	return rewrite(text, func(code string) string { return code })
}

// ownWords is a comment without its code and without what it quotes.
func ownWords(text string) string {
	return regexp.MustCompile(`(?m)^ *>.*`).ReplaceAllString(rewrite(text, func(string) string { return "_" }), "_")
}

// rewrite drops Markdown's comments, and passes its fenced blocks and code spans through a function.
func rewrite(text string, code func(string) string) string {
	const (
		comment = `<!--(?s:.*?)(?:-->|\z)`
		block   = "^ {0,3}```+[^`\n]*\n(?s:.*?)(?:^ {0,3}```|\\z)|^ {0,3}~~~(?s:.*?)(?:^ {0,3}~~~|\\z)"
		span    = "\\\\`|``[^\n]*?``|`[^`\n]+`"
	)
	return regexp.MustCompile("(?m)"+comment+"|"+block+"|"+span).ReplaceAllStringFunc(text, func(found string) string {
		switch {
		case !strings.HasPrefix(found, "<"):
			return code(found)
		case strings.HasSuffix(found, "-->"):
			return ""
		}
		// A comment that is never closed hides the rest only if it starts a line.
		start := len(text) - len(found)
		for _, opening := range regexp.MustCompile(`(?m)^ {0,3}<!--`).FindAllStringIndex(text, -1) {
			if opening[1] > start {
				return text[start:max(start, opening[0])]
			}
		}
		return found
	})
}
