package fetch

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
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
		atom.Figure, atom.Figcaption, atom.Details, atom.Summary, atom.Dialog, atom.Form, atom.Fieldset, atom.Legend, atom.Hgroup:
		return true
	}
	return isHeading(tag)
}

func isVoid(tag atom.Atom) bool {
	switch tag {
	case atom.Area, atom.Base, atom.Col, atom.Embed, atom.Input, atom.Link, atom.Meta, atom.Source, atom.Track, atom.Wbr:
		return true
	}
	return false
}

func mayStayOpen(tag atom.Atom) bool {
	switch tag {
	case atom.P, atom.Hr, atom.Li, atom.Dt, atom.Dd, atom.Caption, atom.Thead, atom.Tbody, atom.Tfoot, atom.Tr, atom.Th, atom.Td:
		return true
	}
	return false
}

func isUnreadable(tag atom.Atom) bool {
	switch tag {
	case atom.Script, atom.Style, atom.Noembed, atom.Noframes, atom.Template, atom.Iframe,
		atom.Svg, atom.Canvas, atom.Video, atom.Audio, atom.Select, atom.Datalist:
		return true
	}
	return false
}

// attributes are those of an element that matter.
type attributes struct {
	class, id, role, link, alt, label, controls string
	// kind is a type, an encoding or the header that a meta element stands for.
	kind, value, start, colspan, rowspan string
	// decorative is for what is hidden only from screen readers.
	hidden, decorative, keepsLines, checked, reversed bool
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
		case "href":
			a.link = string(bytes.TrimSpace(value))
		case "src":
			a.link = cmp.Or(a.link, string(bytes.TrimSpace(value)))
		case "aria-label":
			a.label = string(value)
		case "title":
			a.label = cmp.Or(a.label, string(value))
		case "aria-controls":
			a.controls = string(value)
		case "type", "encoding", "http-equiv":
			a.kind = string(value)
		case "value", "content":
			a.value = string(value)
		case "checked":
			a.checked = true
		case "reversed":
			a.reversed = true
		case "alt", "alttext":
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
			a.decorative = string(value) == "true"
		case "data-nosnippet": // with an address of its own, a line number
			a.hidden = a.hidden || strings.HasPrefix(a.link, "#")
		case "style":
			style := bytes.ReplaceAll(value, []byte(" "), nil)
			a.hidden, a.keepsLines = a.hidden || bytes.Contains(style, []byte("display:none")), bytes.Contains(style, []byte("white-space:pre"))
		}
	}
	for class := range strings.FieldsSeq(a.class) {
		a.hidden = a.hidden || slices.Contains(clutterClasses, class)
	}
	return a
}

// clutterClasses mark line numbers and controls in common documentation generators.
var clutterClasses = []string{"lineno", "linenos", "lnt", "headerlink", "mw-editsection", "hideme"}
