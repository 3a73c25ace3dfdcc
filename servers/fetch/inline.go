package fetch

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/net/html/atom"
)

// An enclosure is an open inline element whose end needs work. It ends with its block at the latest.
type enclosure struct {
	name string
	// depth counts the open elements of the same name within it.
	depth int
	// before and after stand around its text, and instead stands for it if it has none.
	before, after, instead string
	isButton, keepsLines   bool
	// start is where its content begins in the output, and texts is the count of texts until then.
	start, texts int
}

// enclose writes what a browser would show by an element's position or shape.
func (s *simplifier) enclose(name []byte, tag atom.Atom, a attributes) {
	var e enclosure
	switch {
	case tag == atom.Sup:
		e.before, e.after = "^(", ")"
	case tag == atom.Sub:
		e.before, e.after = "_(", ")"
	case tag == atom.Q:
		e.before, e.after = "“", "”"
	case a.role == "tab":
		e.before, e.after = " [", "] "
	case a.role == "tooltip", strings.Contains(a.class, "tooltiptext"), strings.Contains(a.class, "tooltip-text"):
		e.before, e.after = " (", ")"
	case tag == atom.Script: // only formulas come here
		e.before, e.after = "$", "$"
	case tag == atom.Button, tag == atom.Label:
		e.isButton = tag == atom.Button
		s.separate()
	case a.keepsLines, tag == atom.Textarea, tag == atom.Xmp, tag == atom.Listing:
		e.keepsLines = !s.inPre && !slices.ContainsFunc(s.enclosures, func(e enclosure) bool { return e.keepsLines })
	case tag == atom.I, tag == atom.Span: // an icon, if it is empty
		e.instead = a.label
	}
	if e == (enclosure{}) || len(s.enclosures) == maxDepth {
		if last := len(s.enclosures) - 1; last >= 0 && s.enclosures[last].name == string(name) {
			s.enclosures[last].depth++
		}
		return
	}
	if s.say(e.before); e.keepsLines {
		s.closeStyles()
	}
	e.name, e.start, e.texts = string(name), s.out.Len(), s.texts
	s.enclosures = append(s.enclosures, e)
}

// leave takes an inline element's end tag.
func (s *simplifier) leave(name []byte) {
	if last := len(s.enclosures) - 1; last >= 0 && s.enclosures[last].name == string(name) {
		if s.enclosures[last].depth--; s.enclosures[last].depth < 0 {
			s.endEnclosure()
		}
	}
}

func (s *simplifier) endEnclosure() {
	e := s.enclosures[len(s.enclosures)-1]
	s.enclosures = s.enclosures[:len(s.enclosures)-1]
	switch content := s.out.Bytes()[e.start:]; {
	case s.texts == e.texts && len(content) == 0:
		s.out.Truncate(e.start - len(e.before))
		s.icon(e.instead)
	case e.keepsLines && bytes.Contains(bytes.TrimSpace(content), []byte("\n")):
		s.closeStyles()
		lines := string(s.out.Bytes()[e.start:])
		s.out.Truncate(e.start)
		s.out.WriteString("<pre>" + lines + "</pre>")
	default:
		s.say(e.after)
	}
}

// say writes a text of our own.
func (s *simplifier) say(text string) {
	if text != "" {
		s.write([]byte(text))
	}
}

// separate keeps a control apart from the word before it.
func (s *simplifier) separate() {
	if written := s.out.Bytes(); !s.inPre && !strings.ContainsRune(`("' `, rune(written[len(written)-1])) {
		s.say(" ")
	}
}

// icon writes what a picture stands for, unless that is merely a control.
func (s *simplifier) icon(label string) {
	if label != "" && !s.inPre && !s.isAnchor && !s.inButton() {
		s.separate()
		s.say(label + " ")
	}
}

func (s *simplifier) inButton() bool {
	return slices.ContainsFunc(s.enclosures, func(e enclosure) bool { return e.isButton })
}

// isControl finds the texts that are only there to be clicked: the marks of anchors, and buttons that copy code.
func (s *simplifier) isControl(text []byte) bool {
	return s.isAnchor && slices.Contains([]string{"#", "¶", "§", "🔗", "ⓘ", "\u200b"}, string(text)) ||
		s.inButton() && (s.inPre || (s.texts == s.textsBeforeBlock || s.inHeading) && slices.Contains(copyLabels, strings.ToLower(string(text))))
}

var copyLabels = []string{"copy", "copied", "copied!", "copy code", "copy to clipboard", "copy item path"}

// input writes a field's state, but not that of the checkboxes with which pages open their menus.
func (s *simplifier) input(a attributes) {
	switch kind := strings.ToLower(a.kind); {
	case a.hidden, s.inPre, strings.Contains(a.class, "toggle"):
	case kind == "checkbox" && a.checked:
		s.icon("[x]")
	case kind == "checkbox":
		s.icon("[ ]")
	case slices.Contains([]string{"", "text", "number", "url", "button", "submit"}, kind):
		s.icon(a.value)
	}
}

// frame links to a page that is shown within this one.
func (s *simplifier) frame(a attributes) {
	if source := s.absolute(a.link); source != "" && !a.hidden && !s.inPre {
		s.closeStyles()
		s.writeTag("a", "href", source)
		s.writeEscaped([]byte("Frame: " + cmp.Or(a.label, a.link)))
		s.out.WriteString("</a> ")
	}
}

// refreshTarget reads the content of a refresh, such as "0; url='/new'".
func refreshTarget(content string) string {
	link := strings.TrimLeft(strings.TrimLeft(content, " 0123456789."), ";, ")
	if key, value, ok := strings.Cut(link, "="); ok && strings.EqualFold(strings.TrimSpace(key), "url") {
		link = value
	}
	return strings.Trim(link, ` '"`)
}
