package fetch

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/collapse"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"cinch/internal/cli"
)

// converting bounds the pages whose trees are in memory at once.
var converting = make(chan struct{}, 2)

// toMarkdown returns the main content of a page, and whether all of the page was read.
func toMarkdown(source string, address *url.URL) (markdown string, whole bool) {
	converting <- struct{}{}
	defer func() { <-converting }()
	var s *simplifier
	var document *html.Node
	for _, flat := range []bool{false, true} {
		s = &simplifier{flat: flat, page: address, base: address}
		if whole = s.run(source); flat || s.parserSteps <= maxParserSteps {
			if document, _ = html.Parse(&s.out); document != nil { // it refuses only deep nesting
				break
			}
		}
	}
	prune(document, 0, 0)
	content := mainContent(document)
	hasTitle := dom.FindFirstNode(content, func(n *html.Node) bool { return n.DataAtom == atom.H1 }) != nil
	converted, _ := converter.NewConverter( // it fails only if it is set up wrongly
		converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(plain{}, commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false), commonmark.WithHorizontalRule("---"))),
	).ConvertNode(content)
	if markdown = string(converted); !hasTitle && s.title != "" {
		markdown = strings.TrimSpace("# " + cli.OneLine(s.title, maxHeadingBytes) + "\n\n" + markdown)
	}
	if s.refresh != "" {
		markdown = strings.TrimSpace("This page forwards to " + s.refresh + "\n\n" + markdown)
	}
	return markdown, whole
}

// plain stands in for the converter's base plugin, which writes "<" as "&lt;" and
// escapes Markdown's punctuation. A model reads the text, and must be able to quote it.
type plain struct{}

func (plain) Name() string { return "base" }

func (plain) Init(c *converter.Converter) error {
	c.Register.PreRenderer(func(_ converter.Context, root *html.Node) {
		collapse.Collapse(root, &collapse.DomFuncs{IsBlockNode: func(n *html.Node) bool { return isBlock(n.DataAtom) }})
	}, converter.PriorityLate)
	c.Register.Renderer(render, converter.PriorityEarly)
	c.Register.PostRenderer(func(_ converter.Context, text []byte) []byte { return tidyLines(text) }, converter.PriorityStandard)
	return nil
}

// render takes the elements that CommonMark has no form for, and links, whose queries the converter would re-encode.
func render(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	wrap := func(before, after string) {
		_, _ = w.WriteString(before) // it is a buffer
		ctx.RenderChildNodes(ctx, w, n)
		_, _ = w.WriteString(after)
	}
	switch tag := n.DataAtom; tag {
	case atom.A:
		var label bytes.Buffer
		ctx.RenderChildNodes(ctx, &label, n)
		before, after, _ := strings.Cut(label.String(), strings.TrimSpace(label.String()))
		_, _ = w.WriteString(before + "[" + strings.TrimSpace(label.String()) + "](" + linkEscaper.Replace(dom.GetAttributeOr(n, "href", "")) + ")" + after)
	case atom.Del:
		wrap("~~", "~~")
	case atom.Table:
		if shape := shapeOf(n); shape.isData() {
			_, _ = w.WriteString(renderTable(ctx, n, shape))
		} else {
			wrap("\n\n", "\n\n")
		}
	case atom.Pre, atom.Blockquote, atom.Hr, atom.Ul, atom.Ol:
		return converter.RenderTryNext
	default:
		if !isBlock(tag) || isHeading(tag) {
			return converter.RenderTryNext
		}
		wrap("\n\n", "\n\n")
	}
	return converter.RenderSuccess
}

var linkEscaper = strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29")

// tidyLines drops trailing spaces and repeated blank lines. The lines of a code block are still one here.
func tidyLines(text []byte) []byte {
	tidy := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		if line = bytes.TrimRight(line, " \n\u00a0"); len(line) > 0 || !bytes.HasSuffix(tidy, []byte("\n\n")) {
			tidy = append(append(tidy, line...), '\n')
		}
	}
	return bytes.TrimSpace(tidy)
}
