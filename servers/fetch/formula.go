package fetch

import (
	"bytes"
	"cmp"
	"strings"

	"golang.org/x/net/html"
)

// A notation is what stands before a MathML element's first child, its second and its later ones, and after the last.
type notation struct{ first, second, later, end string }

func notationOf(name string) notation {
	switch name {
	case "mfrac":
		return notation{"(", ")/(", "", ")"}
	case "msup", "mover":
		return notation{"", "^(", "", ")"}
	case "msub", "munder":
		return notation{"", "_(", "", ")"}
	case "msubsup", "munderover":
		return notation{"", "_(", ")^(", ")"}
	case "msqrt":
		return notation{"sqrt(", "", "", ")"}
	case "mroot":
		return notation{"(", ")^(1/(", "", "))"}
	case "mtable":
		return notation{"[", "; ", "; ", "]"}
	case "mtr":
		return notation{"", ", ", ", ", ""}
	case "mfenced":
		return notation{"(", ", ", ", ", ")"}
	}
	return notation{}
}

// A formula reads a math element. It prefers the TeX that the author wrote to its own linear form.
type formula struct {
	alt         string
	tex, linear strings.Builder
	// open holds the open elements, and rewrites their notations as children pass.
	open []notation
	// asideDepth is that of the open element whose text is not shown, if any.
	asideDepth int
	inTeX      bool
}

func (f *formula) tag(name string, kind html.TokenType, a attributes) {
	if kind != html.EndTagToken {
		parent := &f.open[len(f.open)-1]
		f.show(parent.first)
		parent.first, parent.second = parent.second, parent.later
		if f.open = append(f.open, notationOf(name)); f.asideDepth == 0 && (strings.HasPrefix(name, "annotation") || name == "mphantom") {
			f.asideDepth, f.inTeX = len(f.open), strings.HasSuffix(strings.ToLower(a.kind), "tex")
		}
	}
	if kind != html.StartTagToken && len(f.open) > 1 {
		if f.show(f.open[len(f.open)-1].end); len(f.open) == f.asideDepth {
			f.asideDepth, f.inTeX = 0, false
		}
		f.open = f.open[:len(f.open)-1]
	}
}

func (f *formula) text(text []byte) {
	if f.inTeX {
		f.tex.Write(text)
	}
	f.show(string(bytes.TrimSpace(text)))
}

func (f *formula) show(text string) {
	if f.asideDepth == 0 {
		f.linear.WriteString(text)
	}
}

func (f *formula) String() string {
	if tex := cmp.Or(strings.TrimSpace(f.tex.String()), f.alt); tex != "" {
		return "$" + tex + "$"
	}
	return f.linear.String()
}
