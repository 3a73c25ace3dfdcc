package fetch

import (
	"slices"
	"strconv"
	"strings"

	readability "codeberg.org/readeck/go-readability/v2"
	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Readability is slow, and a page beyond these is a manual rather than an article among clutter.
const (
	maxArticleElements = 4000
	maxArticleBytes    = 200_000
)

// A tally is how much lies in an element: its text in bytes, by kind, and its
// terms, which are table headers, rows of tabs and the entries of definition lists.
type tally struct{ prose, linked, code, terms, elements int }

func (t tally) text() int { return t.prose + t.linked + t.code }

func tallyOf(roots ...*html.Node) (t tally) {
	var visit func(n *html.Node, kind *int)
	visit = func(n *html.Node, kind *int) {
		switch tag := n.DataAtom; {
		case n.Type == html.TextNode:
			for word := range strings.FieldsSeq(n.Data) {
				*kind += len(word)
			}
			return
		case tag == atom.A:
			kind = &t.linked
		case tag == atom.Pre:
			kind = &t.code
		case tag == atom.Th, tag == atom.Dt, dom.GetAttributeOr(n, "role", "") == "tablist":
			t.terms++
		}
		t.elements++
		for child := range n.ChildNodes() {
			visit(child, kind)
		}
	}
	for _, root := range roots {
		visit(root, &t.prose)
	}
	return t
}

// mainContent narrows a document as far as it can without dropping what
// matters: to what it marks as its main part, then to the article in that.
func mainContent(document *html.Node) *html.Node {
	body := dom.FindFirstNode(document, func(n *html.Node) bool { return n.DataAtom == atom.Body })
	all, isMarked := tallyOf(body), false
	if marked := outermost(body, isMain); len(marked) == 1 {
		if t := tallyOf(marked[0]); t.text() > 0 && 4*(t.text()-t.linked) >= all.text()-all.linked || 2*t.text() > all.text() {
			dom.RemoveNode(marked[0])
			body.FirstChild, body.LastChild = nil, nil
			body.AppendChild(marked[0])
			all, isMarked = t, true
		}
	}
	// Navigation stays on a page that has little else, which is an index.
	margins := outermost(body, isMargin)
	if rest := all.text() - tallyOf(margins...).text(); 2*rest > all.text() || !isMarked && rest > 200 {
		for _, n := range margins {
			dom.RemoveNode(n)
		}
		all = tallyOf(body)
	}
	if all.elements <= maxArticleElements && all.text() <= maxArticleBytes {
		if article := findArticle(document); article != nil && tallyOf(article).standsFor(all) {
			return article
		}
	}
	return body
}

// standsFor tells an article from the introduction to an index, a reference or a discussion.
func (t tally) standsFor(all tally) bool {
	return t.code == all.code && t.terms == all.terms && 3*t.prose >= 2*all.prose && all.linked-t.linked <= t.prose
}

// findArticle returns the element around all that Readability keeps. Readability's
// own copy would lack what it takes for clutter there, such as lists of links.
func findArticle(document *html.Node) (article *html.Node) {
	const numberKey = "data-n"
	var blocks []*html.Node
	for n := range document.Descendants() {
		if isBlock(n.DataAtom) {
			n.Attr, blocks = append(n.Attr, html.Attribute{Key: numberKey, Val: strconv.Itoa(len(blocks))}), append(blocks, n)
		}
	}
	found, err := readability.FromDocument(document, nil)
	if err != nil || found.Node == nil {
		return nil
	}
	for n := range found.Node.Descendants() {
		if number, err := strconv.Atoi(dom.GetAttributeOr(n, numberKey, "")); err == nil {
			article = around(article, blocks[number])
		}
	}
	return article
}

// around returns the nearest node that holds both b and a, which may be nil.
func around(a, b *html.Node) *html.Node {
	for ; a != nil; a = a.Parent {
		for n := b; n != nil; n = n.Parent {
			if n == a {
				return a
			}
		}
	}
	return b
}

func isMain(n *html.Node) bool {
	return n.DataAtom == atom.Main || dom.GetAttributeOr(n, "role", "") == "main"
}

// isMargin finds the landmarks that belong to a site rather than to its page.
// Inside content, a header, footer or aside is part of that.
func isMargin(n *html.Node) bool {
	if tag := n.DataAtom; tag != atom.Header && tag != atom.Footer && tag != atom.Aside {
		role := dom.GetAttributeOr(n, "role", "")
		return tag == atom.Nav && role != "tablist" || slices.Contains([]string{"navigation", "contentinfo", "search", "menu", "menubar"}, role)
	}
	for outer := range n.Ancestors() {
		if isMain(outer) || outer.DataAtom == atom.Article || outer.DataAtom == atom.Section || outer.DataAtom == atom.Blockquote {
			return false
		}
	}
	return dom.FindFirstNode(n, func(n *html.Node) bool { return n.DataAtom == atom.H1 || n.DataAtom == atom.Pre }) == nil
}

func outermost(parent *html.Node, matches func(*html.Node) bool) (found []*html.Node) {
	for n := range parent.ChildNodes() {
		if matches(n) {
			found = append(found, n)
		} else {
			found = append(found, outermost(n, matches)...)
		}
	}
	return found
}
