package fetch

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// maxTags counts those that are kept, and maxLinkBytes all of a page's URLs once they are absolute.
	maxTags           = 500_000
	maxLinkBytes      = 16 << 20
	maxAttributeBytes = 2000
)

// A style is inline markup. Styles nest in this order.
type style int

const (
	linked style = iota
	bold
	italic
	struck
	monospaced
	styleCount
)

var styleTags = [styleCount]string{"a", "b", "i", "del", "code"}

func styleOf(tag atom.Atom) (style, bool) {
	switch tag {
	case atom.A:
		return linked, true
	case atom.B, atom.Strong:
		return bold, true
	case atom.I, atom.Em, atom.Var:
		return italic, true
	case atom.S, atom.Del, atom.Strike:
		return struck, true
	case atom.Code, atom.Tt, atom.Kbd, atom.Samp:
		return monospaced, true
	}
	return 0, false
}

func isHeading(tag atom.Atom) bool {
	return tag == atom.H1 || tag == atom.H2 || tag == atom.H3 || tag == atom.H4 || tag == atom.H5 || tag == atom.H6
}

func isBlock(tag atom.Atom) bool {
	switch tag {
	case atom.Div, atom.P, atom.Pre, atom.Blockquote, atom.Hr, atom.Ul, atom.Ol, atom.Li, atom.Dl, atom.Dt, atom.Dd,
		atom.Table, atom.Caption, atom.Thead, atom.Tbody, atom.Tfoot, atom.Tr, atom.Th, atom.Td,
		atom.Main, atom.Article, atom.Section, atom.Nav, atom.Aside, atom.Header, atom.Footer, atom.Address, atom.Center,
		atom.Figure, atom.Figcaption, atom.Details, atom.Summary, atom.Dialog, atom.Form, atom.Fieldset:
		return true
	}
	return isHeading(tag)
}

func isUnreadable(tag atom.Atom) bool {
	switch tag {
	case atom.Script, atom.Style, atom.Noscript, atom.Noembed, atom.Noframes, atom.Template, atom.Iframe,
		atom.Svg, atom.Canvas, atom.Video, atom.Audio, atom.Select, atom.Datalist, atom.Annotation:
		return true
	}
	return false
}

// A simplifier rewrites HTML, token by token, with few elements and attributes,
// absolute links, and styles that neither overlap nor hold blocks. That spares
// the parser most of a page's nodes, and leaves it no misnested style to clone
// into every later paragraph.
type simplifier struct {
	// flat turns every block into a paragraph, for a page that nests too deeply to be parsed.
	flat       bool
	page, base *url.URL
	title      string

	out             bytes.Buffer
	tags, linkBytes int
	// wanted counts the source's open elements of each style; written says which are open in out.
	wanted  [styleCount]int
	written [styleCount]bool
	href    string
	// linkIsUsed is set once the link has text, and isAnchor if it leads within the page.
	linkIsUsed, isAnchor bool
	inHeading, inTitle   bool
	// skipped names the element whose content is being dropped. An inline one ends at any block.
	skipped       string
	skippedDepth  int
	skippedInline bool
}

// attributes are those of an element that matter.
type attributes struct {
	class, id, role, link, alt, start, colspan, rowspan string
	hidden                                              bool
}

// run reports whether it got through the whole source.
func (s *simplifier) run(source string) bool {
	s.out.WriteString("<!doctype html><body>")
	for z := html.NewTokenizer(strings.NewReader(source)); s.tags < maxTags; {
		switch kind := z.Next(); kind {
		case html.ErrorToken:
			return true
		case html.TextToken:
			if s.skipped == "" {
				s.text(z.Text())
			}
		case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
			s.tag(z, kind)
		}
	}
	return false
}

func (s *simplifier) tag(z *html.Tokenizer, kind html.TokenType) {
	name, hasAttributes := z.TagName()
	tag := atom.Lookup(name)
	if kind == html.SelfClosingTagToken {
		z.NextIsNotRawText()
	}
	if s.skipped != "" && (!s.skippedInline || !isBlock(tag)) {
		if string(name) == s.skipped && kind == html.StartTagToken {
			s.skippedDepth++
		} else if string(name) == s.skipped && kind == html.EndTagToken {
			if s.skippedDepth--; s.skippedDepth == 0 {
				s.skipped = ""
			}
		}
		return
	}
	s.skipped, s.inTitle = "", false
	if kind == html.EndTagToken {
		s.end(tag)
		return
	}
	var a attributes
	if hasAttributes {
		a = readAttributes(z)
	}
	switch {
	case isBlock(tag):
		s.startBlock(tag, a)
	case tag == atom.Br:
		s.restyle(false)
		s.writeTag("br")
	case tag == atom.Img:
		s.image(a)
	case tag == atom.Base && s.base == s.page:
		if base, err := s.page.Parse(a.link); err == nil {
			s.base = base
		}
	case kind == html.SelfClosingTagToken, tag == atom.Input, tag == atom.Meta, tag == atom.Link, tag == atom.Wbr, tag == atom.Body, tag == atom.Html:
	case isUnreadable(tag), a.hidden, tag == atom.Button && !s.inHeading:
		s.skipped, s.skippedDepth, s.skippedInline = string(name), 1, !isUnreadable(tag)
	default:
		s.startInline(tag, a)
	}
}

func readAttributes(z *html.Tokenizer) (a attributes) {
	for more := true; more; {
		var key, value []byte
		if key, value, more = z.TagAttr(); len(value) > maxAttributeBytes {
			continue
		}
		switch string(key) {
		case "class":
			a.class = string(value)
		case "id":
			a.id = string(value)
		case "role":
			a.role = string(value)
		case "href", "src":
			a.link = string(bytes.TrimSpace(value))
		case "alt":
			a.alt = strings.Join(strings.Fields(string(value)), " ")
		case "start":
			a.start = string(value)
		case "colspan":
			a.colspan = string(value)
		case "rowspan":
			a.rowspan = string(value)
		case "hidden":
			a.hidden = a.hidden || string(value) != "until-found"
		case "aria-hidden":
			a.hidden = a.hidden || string(value) == "true"
		case "data-nosnippet": // with an address of its own, a line number
			a.hidden = a.hidden || strings.HasPrefix(a.link, "#")
		case "style":
			a.hidden = a.hidden || bytes.Contains(bytes.ReplaceAll(value, []byte(" "), nil), []byte("display:none"))
		}
	}
	for class := range strings.FieldsSeq(a.class) {
		a.hidden = a.hidden || slices.Contains(clutterClasses, class)
	}
	// A reader can open a tab, and React streams content in hidden elements that it then moves.
	a.hidden = a.hidden && a.role != "tabpanel" && !strings.HasPrefix(a.id, "S:")
	return a
}

// clutterClasses mark line numbers and controls in common documentation generators.
var clutterClasses = []string{"lineno", "linenos", "lnt", "headerlink", "mw-editsection", "hideme", "tooltip"}

func (s *simplifier) startBlock(tag atom.Atom, a attributes) {
	s.breakStyles()
	s.inHeading = isHeading(tag)
	if s.flat {
		s.writeTag("p")
		return
	}
	hidden := ""
	if a.hidden {
		hidden = "hidden"
	}
	s.writeTag(tag.String(), "class", a.class, "id", a.id, "role", a.role, "hidden", hidden, "start", a.start, "colspan", a.colspan, "rowspan", a.rowspan)
}

func (s *simplifier) startInline(tag atom.Atom, a attributes) {
	switch style, isStyle := styleOf(tag); {
	case tag == atom.Title:
		s.inTitle = true
	case tag == atom.Sup:
		s.out.WriteByte('^')
	case tag == atom.A:
		s.wanted[linked] = 0
		s.restyle(false)
		s.href, s.linkIsUsed, s.isAnchor = s.absolute(a.link), false, strings.HasPrefix(a.link, "#")
		if s.href != "" {
			s.wanted[linked] = 1
		}
	case isStyle:
		if s.wanted[style]++; style == monospaced && strings.Contains(a.class, "lang") {
			s.restyle(false)
			s.writeTag("wbr", "class", a.class) // for the code block that this may be in
		}
	}
}

func (s *simplifier) end(tag atom.Atom) {
	if style, ok := styleOf(tag); ok {
		s.wanted[style], s.isAnchor = max(0, s.wanted[style]-1), s.isAnchor && style != linked
	} else if isBlock(tag) {
		s.breakStyles()
		if s.inHeading = false; s.flat {
			s.writeTag("p")
		} else {
			s.out.WriteString("</" + tag.String() + ">")
		}
		if tag == atom.P { // without a start tag it makes an element too
			s.tags++
		}
	}
}

// breakStyles ends the styles at a block's edge. A link around blocks goes to the first text in them.
func (s *simplifier) breakStyles() {
	link := s.wanted[linked]
	s.wanted = [styleCount]int{}
	if s.restyle(false); !s.linkIsUsed {
		s.wanted[linked] = link
	}
}

// restyle closes the styles that are no longer wanted and, before content, opens those that are.
func (s *simplifier) restyle(open bool) {
	if s.written[monospaced] && s.wanted[monospaced] > 0 && (!s.written[linked] || s.wanted[linked] > 0) {
		return // Markdown has no styles inside code
	}
	first := linked
	for first < styleCount && (s.written[first] == (s.wanted[first] > 0) || !open && !s.written[first]) {
		first++
	}
	for style := styleCount - 1; style >= first; style-- {
		if s.written[style] {
			s.out.WriteString("</" + styleTags[style] + ">")
			s.written[style] = false
		}
	}
	for style := first; open && style < styleCount; style++ {
		if s.written[style] = s.wanted[style] > 0; s.written[style] && style == linked {
			s.writeTag("a", "href", s.href)
			if s.linkIsUsed { // each line of a link repeats its URL
				s.wanted[linked], s.linkBytes = min(1, max(0, maxLinkBytes-s.linkBytes)), s.linkBytes+len(s.href)
			}
			s.linkIsUsed = true
		} else if s.written[style] {
			s.writeTag(styleTags[style])
		}
	}
}

func (s *simplifier) text(text []byte) {
	trimmed := bytes.TrimSpace(text)
	switch {
	case s.inTitle:
		if s.title == "" {
			s.title = string(trimmed)
		}
		return
	case s.isAnchor && slices.Contains([]string{"#", "¶", "§", "🔗", "\u200b"}, string(trimmed)):
		return
	}
	s.restyle(len(trimmed) > 0)
	for {
		at := bytes.IndexAny(text, "<&")
		if at < 0 {
			s.out.Write(text)
			return
		}
		s.out.Write(text[:at])
		s.out.WriteString(html.EscapeString(string(text[at])))
		text = text[at+1:]
	}
}

// image keeps only an image that is described, since a model reads nothing else of it.
func (s *simplifier) image(a attributes) {
	if a.alt == "" {
		return
	}
	if source := s.absolute(a.link); source == "" {
		s.text([]byte(a.alt))
	} else {
		s.restyle(true)
		s.writeTag("img", "src", source, "alt", a.alt)
	}
}

// absolute is empty for a link that leads to no other page.
func (s *simplifier) absolute(link string) string {
	if link == "" || link[0] == '#' || s.linkBytes > maxLinkBytes {
		return ""
	}
	u, err := s.base.Parse(link)
	if err != nil || u.Scheme == "javascript" || u.Scheme == "data" || u.Fragment != "" && u.Host == s.page.Host && u.RequestURI() == s.page.RequestURI() {
		return ""
	}
	link = u.String()
	s.linkBytes += len(link)
	return link
}

// writeTag takes keys and values in turn, and leaves out the empty ones.
func (s *simplifier) writeTag(name string, attributes ...string) {
	s.tags++
	s.out.WriteString("<" + name)
	for i := 0; i+1 < len(attributes); i += 2 {
		if attributes[i+1] != "" {
			s.out.WriteString(" " + attributes[i] + `="`)
			s.out.WriteString(html.EscapeString(attributes[i+1]))
			s.out.WriteByte('"')
		}
	}
	s.out.WriteByte('>')
}
