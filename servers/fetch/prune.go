package fetch

import (
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Extraction reads a text once for each element around it, and conversion
// copies it once for each list, quotation or heading.
const (
	maxDepth   = 48
	maxIndents = 10
)

// prune drops what is hidden, leaves each code block with just its text and
// language, and flattens what is nested too deeply.
func prune(parent *html.Node, depth, indents int) {
	for _, n := range dom.AllChildNodes(parent) {
		if has(n, keepsLinesKey) && depth < maxDepth {
			keepLines(n)
		}
		switch tag := n.DataAtom; {
		case !isBlock(tag) && tag != languageMark && n.FirstChild == nil:
		case (tag == atom.Td || tag == atom.Th) && has(n, decorativeKey) && !has(n, "hidden"): // it still takes up its column
			n.FirstChild, n.LastChild = nil, nil
		case isHidden(n), tag == languageMark:
			parent.RemoveChild(n)
		case tag == atom.Pre:
			n.Attr = []html.Attribute{{Key: "class", Val: "language-" + languageOf(n)}}
			flatten(n)
		case depth >= maxDepth || indents > maxIndents:
			flatten(n)
		case tag == atom.Ul, tag == atom.Ol, tag == atom.Blockquote, isHeading(tag):
			if prune(n, depth+1, indents+1); tag == atom.Ol {
				spellNumbers(n)
			}
		default:
			prune(n, depth+1, indents)
		}
	}
}

func has(n *html.Node, key string) bool {
	_, ok := dom.GetAttribute(n, key)
	return ok
}

// isHidden spares the page behind a dialog, which is marked as if it were decoration.
func isHidden(n *html.Node) bool {
	isPage := func(n *html.Node) bool { return isMain(n) || n.DataAtom == atom.H1 }
	return has(n, "hidden") || has(n, decorativeKey) && !isPage(n) && dom.FindFirstNode(n, isPage) == nil
}

// keepLines makes a code block of the lines in an element whose style keeps
// white space. Text with links and without indentation is prose.
func keepLines(n *html.Node) {
	var hasLines, isIndented, hasLinks bool
	for inner := range n.Descendants() {
		switch tag := inner.DataAtom; {
		case inner.Type == html.TextNode:
			hasLines = hasLines || strings.Contains(inner.Data, "\n")
			isIndented = isIndented || strings.Contains(inner.Data, "  ") || strings.Contains(inner.Data, "\t")
		case tag == atom.Div, tag == atom.Br:
			hasLines = true
		case tag == atom.A:
			hasLinks = true
		case isBlock(tag):
			return
		}
	}
	if hasLines && (isIndented || !hasLinks) && n.DataAtom != atom.Pre && !isHeading(n.DataAtom) {
		pre := &html.Node{Type: html.ElementNode, Data: "pre", DataAtom: atom.Pre}
		for _, child := range dom.AllChildNodes(n) {
			n.RemoveChild(child)
			pre.AppendChild(child)
		}
		n.AppendChild(pre)
	}
}

// flatten replaces what is in an element with its text, in which blocks are lines.
func flatten(element *html.Node) {
	var text []byte
	endLine := func(n *html.Node) {
		if (isBlock(n.DataAtom) || n.DataAtom == languageMark) && len(text) > 0 && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
	}
	var collect func(*html.Node)
	collect = func(parent *html.Node) {
		for n := range parent.ChildNodes() {
			if has(n, "hidden") || has(n, decorativeKey) {
				continue
			}
			if n.Type == html.TextNode {
				text = append(text, n.Data...)
			} else if n.DataAtom == atom.Br {
				text = append(text, '\n')
			}
			endLine(n)
			collect(n)
			endLine(n)
		}
	}
	collect(element)
	element.FirstChild, element.LastChild = nil, nil
	element.AppendChild(&html.Node{Type: html.TextNode, Data: string(text)})
}

// languageOf looks at the classes in and around a code block, where highlighters put it.
func languageOf(pre *html.Node) string {
	mark := dom.FindFirstNode(pre, func(n *html.Node) bool { return n.DataAtom == languageMark })
	for _, n := range []*html.Node{mark, pre, pre.Parent, pre.Parent.Parent} {
		if n == nil {
			continue
		}
		for class := range strings.FieldsSeq(dom.GetAttributeOr(n, "class", "")) {
			for _, prefix := range []string{"language-", "lang-", "highlight-source-", "highlight-"} {
				if language, ok := strings.CutPrefix(class, prefix); ok && len(language) <= 20 && !strings.Contains(language, "`") {
					return language
				}
			}
		}
	}
	return ""
}
