package fetch

import (
	"slices"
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

// A tally is how much of each kind of content lies in an element.
type tally struct{ elements, prose, linked, code, cells, headings int }

func (t tally) text() int { return t.prose + t.linked + t.code }

func tallyOf(root *html.Node) (t tally) {
	var visit func(parent *html.Node, bytes *int)
	visit = func(parent *html.Node, bytes *int) {
		for n := range parent.ChildNodes() {
			inner := bytes
			switch tag := n.DataAtom; {
			case n.Type == html.TextNode:
				for word := range strings.FieldsSeq(n.Data) {
					*bytes += len(word)
				}
				continue
			case tag == atom.A:
				inner = &t.linked
			case tag == atom.Pre:
				inner = &t.code
			case tag == atom.Th, tag == atom.Dt:
				t.cells++
			case isHeading(tag):
				t.headings++
			}
			t.elements++
			visit(n, inner)
		}
	}
	visit(root, &t.prose)
	return t
}

// mainContent narrows a document as far as it can without dropping what
// matters: to what it marks as its main part, then to the article in that.
func mainContent(document *html.Node) *html.Node {
	root := dom.FindFirstNode(document, func(n *html.Node) bool { return n.DataAtom == atom.Body })
	all := tallyOf(root)
	if marked := outermost(root, isMain); len(marked) == 1 {
		if t := tallyOf(marked[0]); t.text() > 0 && 4*(t.prose+t.code) >= all.prose+all.code {
			root.FirstChild, root.LastChild, marked[0].Parent, marked[0].PrevSibling, marked[0].NextSibling = nil, nil, nil, nil, nil
			root.AppendChild(marked[0])
			all = t
		}
	}
	all = dropNavigation(root, all)
	if all.elements > maxArticleElements || all.text() > maxArticleBytes {
		return root
	}
	parser := readability.NewParser()
	parser.KeepClasses, parser.DisableJSONLD = true, true
	article, err := parser.ParseDocument(document, nil)
	if err != nil || article.Node == nil || !tallyOf(article.Node).standsFor(all) {
		return root
	}
	return article.Node
}

// standsFor tells an article from the introduction to an index or a reference.
func (t tally) standsFor(all tally) bool {
	return t.code == all.code && t.cells == all.cells && 10*t.prose >= 7*all.prose && all.linked-t.linked <= t.prose/2
}

// dropNavigation leaves it on a page that has little else, which is an index.
func dropNavigation(root *html.Node, all tally) tally {
	navigation, text := outermost(root, isNavigation), all.text()
	for _, n := range navigation {
		text -= tallyOf(n).text()
	}
	if len(navigation) == 0 || text < 200 && text < all.text()/4 {
		return all
	}
	for _, n := range navigation {
		n.Parent.RemoveChild(n)
	}
	return tallyOf(root)
}

func isMain(n *html.Node) bool {
	return n.DataAtom == atom.Main || dom.GetAttributeOr(n, "role", "") == "main"
}

func isNavigation(n *html.Node) bool {
	return n.DataAtom == atom.Nav || n.DataAtom == atom.Footer && n.Parent.DataAtom != atom.Blockquote ||
		slices.Contains([]string{"navigation", "contentinfo", "search", "menu", "menubar"}, dom.GetAttributeOr(n, "role", ""))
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
