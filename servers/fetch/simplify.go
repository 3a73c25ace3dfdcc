package fetch

import (
	"bytes"
	"cmp"
	"net/url"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// maxTags counts those that are kept, and maxLinkBytes all of a page's URLs once they are absolute.
	maxTags           = 600_000
	maxLinkBytes      = 16 << 20
	maxAttributeBytes = 2000
	// maxParserSteps bounds the sum of the depths of all tags, as the parser searches the open elements for each.
	maxParserSteps = 20_000_000
)

// languageMark is the empty element that carries the classes of a code element, for its block.
const languageMark = atom.Wbr

// These attributes carry marks on blocks to [prune].
const (
	decorativeKey = "data-decorative"
	keepsLinesKey = "data-lines"
)

// A simplifier rewrites HTML, token by token, with few elements and attributes,
// absolute links, and styles that neither overlap nor hold blocks. That spares
// the parser most of a page's nodes, and leaves it no misnested style to clone
// into every later paragraph.
type simplifier struct {
	// flat turns every block into a paragraph, for a page that nests too deeply to be parsed.
	flat       bool
	page, base *url.URL
	title      string
	// refresh is the URL to which the page sends a browser on.
	refresh string

	out             bytes.Buffer
	tags, linkBytes int
	// depth counts the open blocks whose end tag is not optional.
	depth, parserSteps int
	// wanted counts the source's open elements of each style; written says which are open in out.
	wanted  [styleCount]int
	written [styleCount]bool
	href    string
	// linkIsUsed is set once the link has text, and isAnchor if it leads within the page.
	linkIsUsed, isAnchor      bool
	inHeading, inPre, inTitle bool
	// texts counts those written that are not blank.
	texts, textsBeforeBlock int
	enclosures              []enclosure
	formula                 *formula
	// controlled is the id of what the latest control opens.
	controlled string
	// skipped names the element whose content is being dropped. An inline one ends at any block.
	skipped       string
	skippedDepth  int
	skippedInline bool
	// needsTitle holds from the start of a picture without a label until its first child.
	needsTitle bool
	// inDrawing means that the skipped element is a visible SVG, and inCaption that one of its texts is open.
	inDrawing, inCaption bool
}

// run reports whether it got through the whole source.
func (s *simplifier) run(source string) bool {
	s.out.WriteString("<!doctype html><body>")
	for z := html.NewTokenizer(strings.NewReader(source)); s.tags < maxTags; {
		switch kind := z.Next(); kind {
		case html.ErrorToken:
			s.endInlines()
			return true
		case html.TextToken:
			if s.formula != nil {
				s.formula.text(z.Text())
			} else if s.skipped == "" || s.inCaption {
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
	if kind == html.SelfClosingTagToken || tag == atom.Noscript { // which is meant for readers like this one
		z.NextIsNotRawText()
	}
	if s.needsTitle && tag == atom.Title && kind == html.StartTagToken && z.Next() == html.TextToken {
		s.icon(string(z.Text()))
		s.needsTitle = false
		return
	}
	if s.needsTitle = false; s.skipped != "" && (!s.skippedInline || !isBlock(tag)) {
		switch {
		case s.inDrawing && string(name) == "text":
			s.inCaption = kind == html.StartTagToken
			s.say(" ")
		case string(name) == s.skipped && kind == html.StartTagToken:
			s.skippedDepth++
		case string(name) == s.skipped && kind == html.EndTagToken:
			if s.skippedDepth--; s.skippedDepth == 0 {
				s.skipped = ""
			}
		}
		return
	}
	s.skipped, s.inTitle, s.inDrawing, s.inCaption = "", false, false, false
	if s.parserSteps += s.depth; isBlock(tag) && !mayStayOpen(tag) && kind == html.EndTagToken {
		s.depth = max(0, s.depth-1)
	} else if isBlock(tag) && !mayStayOpen(tag) {
		s.depth++
	}
	var a attributes
	if hasAttributes && kind != html.EndTagToken {
		a = readAttributes(z)
	}
	// A reader can open a tab or an answer, and React streams content in hidden elements that it then moves.
	if a.role == "tabpanel" || a.id != "" && a.id == s.controlled || strings.HasPrefix(a.id, "S:") {
		a.hidden, a.decorative = false, false
	}
	s.controlled = cmp.Or(a.controls, s.controlled)
	switch {
	case s.formula != nil && tag == atom.Math:
		s.endFormula()
	case s.formula != nil && !isBlock(tag):
		s.formula.tag(string(name), kind, a)
	case kind == html.EndTagToken:
		s.end(name, tag)
	case isBlock(tag):
		s.startBlock(tag, a)
	default:
		s.start(name, tag, kind, a)
	}
}

// start takes the start tag of anything but a block.
func (s *simplifier) start(name []byte, tag atom.Atom, kind html.TokenType, a attributes) {
	isShown := !a.hidden && !a.decorative
	if tag == atom.Frame || tag == atom.Iframe {
		s.frame(a)
	} else if tag == atom.Svg && isShown {
		s.icon(a.label)
		s.inDrawing, s.needsTitle = true, a.label == "" && kind == html.StartTagToken
	}
	switch {
	case tag == atom.Input:
		s.input(a)
	case tag == atom.Meta && strings.EqualFold(a.kind, "refresh"):
		s.refresh = cmp.Or(s.refresh, s.absolute(refreshTarget(a.value)))
	case tag == atom.Br:
		s.restyle(false)
		s.writeTag("br")
	case tag == atom.Img:
		s.image(a)
	case tag == atom.Base && s.base == s.page:
		if base, err := s.page.Parse(a.link); err == nil {
			s.base = base
		}
	case kind == html.SelfClosingTagToken, isVoid(tag), tag == atom.Body, tag == atom.Html:
	case isUnreadable(tag) && !strings.HasPrefix(a.kind, "math/tex"), !isShown:
		s.skipped, s.skippedDepth, s.skippedInline = string(name), 1, !isUnreadable(tag) || tag == atom.Svg
	case tag == atom.Math:
		s.formula = &formula{alt: a.alt, open: []notation{{}}}
	default:
		s.enclose(name, tag, a)
		s.startInline(tag, a)
	}
}

func (s *simplifier) startBlock(tag atom.Atom, a attributes) {
	s.breakStyles()
	s.inHeading, s.inPre = isHeading(tag), s.inPre || tag == atom.Pre
	if s.flat {
		s.writeTag("p")
		return
	}
	mark := func(is bool) string {
		if is {
			return "true"
		}
		return ""
	}
	s.writeTag(tag.String(), "class", a.class, "id", a.id, "role", a.role, "colspan", a.colspan, "rowspan", a.rowspan,
		"start", a.start, "type", a.kind, "value", a.value, "reversed", mark(a.reversed),
		"hidden", mark(a.hidden), decorativeKey, mark(a.decorative), keepsLinesKey, mark(a.keepsLines))
}

func (s *simplifier) startInline(tag atom.Atom, a attributes) {
	switch style, isStyle := styleOf(tag); {
	case tag == atom.Title:
		s.inTitle = true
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
			s.writeTag(languageMark.String(), "class", a.class)
		}
	}
}

func (s *simplifier) end(name []byte, tag atom.Atom) {
	if style, ok := styleOf(tag); ok {
		s.wanted[style], s.isAnchor = max(0, s.wanted[style]-1), s.isAnchor && style != linked
	}
	if !isBlock(tag) {
		s.leave(name)
		return
	}
	s.breakStyles()
	if s.inHeading, s.inPre = false, s.inPre && tag != atom.Pre; s.flat {
		s.writeTag("p")
	} else {
		s.out.WriteString("</" + tag.String() + ">")
		s.tags++
	}
}

func (s *simplifier) endFormula() {
	if s.formula != nil {
		s.say(s.formula.String())
		s.formula = nil
	}
}

func (s *simplifier) endInlines() {
	for s.endFormula(); len(s.enclosures) > 0; {
		s.endEnclosure()
	}
}

// closeStyles leaves those that are wanted to be opened again by the next text.
func (s *simplifier) closeStyles() {
	wanted := s.wanted
	s.wanted = [styleCount]int{}
	s.restyle(false)
	s.wanted = wanted
}

// breakStyles ends the styles at a block's edge. A link around blocks goes to the first text in them.
func (s *simplifier) breakStyles() {
	s.endInlines()
	link := s.wanted[linked]
	s.wanted, s.textsBeforeBlock = [styleCount]int{}, s.texts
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
	if trimmed := bytes.TrimSpace(text); s.inTitle {
		s.title = cmp.Or(s.title, string(trimmed))
	} else if !s.isControl(trimmed) {
		s.write(text)
	}
}

func (s *simplifier) write(text []byte) {
	isBlank := len(bytes.TrimSpace(text)) == 0
	if s.restyle(!isBlank); !isBlank {
		s.texts++
	}
	s.writeEscaped(text)
}

func (s *simplifier) writeEscaped(text []byte) {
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
