package job

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	mdtext "github.com/yuin/goldmark/text"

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

// defused makes a title that skips no check, closes no issue and mentions nobody, even once a
// merge has made it a commit's message.
func defused(title string) string {
	title = regexp.MustCompile(`(?i)(?:@|#|\bgh-|/issues/|/pull/)\b`).ReplaceAllString(title, "$0 ")
	return strings.NewReplacer("[", "(", "]", ")").Replace(title)
}

// withoutComments drops the HTML comments that Markdown hides, which are those outside code.
func withoutComments(text string) string {
	var shown strings.Builder
	next, comment := 0, regexp.MustCompile(`(?s)<!--(?:-?>|.*?-->|(.*))`)
	for _, html := range htmlSpans(text) {
		for _, at := range comment.FindAllStringSubmatchIndex(text[html.Start:html.Stop], -1) {
			shown.WriteString(text[next : html.Start+at[0]])
			if isOpen := at[2] >= 0; isOpen { // it hides all that follows
				return shown.String()
			}
			next = html.Start + at[1]
		}
	}
	return shown.String() + text[next:]
}

// htmlSpans finds Markdown's blocks of HTML and its inline comments, in their order.
func htmlSpans(text string) (spans []mdtext.Segment) {
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(mdtext.NewReader([]byte(text)))
	_ = ast.Walk(document, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) {
		if block, ok := node.(*ast.HTMLBlock); ok && isEntering {
			lines := block.Lines()
			spans = append(spans, mdtext.NewSegment(lines.At(0).Start, max(lines.At(lines.Len()-1).Stop, block.ClosureLine.Stop)))
		} else if tag, ok := node.(*ast.RawHTML); ok && isEntering && strings.HasPrefix(text[tag.Segments.At(0).Start:], "<!--") {
			spans = append(spans, mdtext.NewSegment(tag.Segments.At(0).Start, tag.Segments.At(tag.Segments.Len()-1).Stop))
		}
		return ast.WalkContinue, nil
	})
	return spans
}
