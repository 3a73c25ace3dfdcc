// Package symbols finds the definitions in a source file without parsing it.
//
// A lexer pairs brackets and steps over comments and strings, and patterns of
// tokens then pick out the statements that define something. All that differs
// between languages is in languages.txt. Time and memory are linear in the
// length of the text, which need not be valid code.
package symbols

import (
	"bytes"
	"math"
	"slices"
	"strings"
)

// A Kind says what a symbol defines.
type Kind string

// The kinds. A constructor is a method, a union a struct, a protocol an
// interface, an extension an impl, and a namespace a module.
const (
	Function  Kind = "function"
	Method    Kind = "method"
	Class     Kind = "class"
	Struct    Kind = "struct"
	Interface Kind = "interface"
	Enum      Kind = "enum"
	Trait     Kind = "trait"
	Type      Kind = "type"
	Module    Kind = "module"
	Impl      Kind = "impl"
	Macro     Kind = "macro"
	Constant  Kind = "constant"
	Variable  Kind = "variable"
	Property  Kind = "property"
	Heading   Kind = "heading"
)

// IsType reports whether k defines a type, which an impl does not.
func (k Kind) IsType() bool {
	return k == Class || k == Struct || k == Interface || k == Enum || k == Trait || k == Type
}

// IsCallable reports whether k is a function or a method.
func (k Kind) IsCallable() bool { return k == Function || k == Method }

// A Symbol is one definition.
type Symbol struct {
	// Name is bare: "bar" for Foo::bar.
	Name string
	Kind Kind
	// Owner is the type or module that qualifies the name or directly encloses it, if any.
	Owner string
	// Depth counts the symbols around this one.
	Depth int
	// Line and EndLine are 1-based and inclusive. Line is below any doc comments and decorators.
	Line, EndLine int
	// Start and End are the byte range of whole lines, with the doc comments and decorators.
	Start, End int
	// Declaration marks a prototype, a forward declaration, or an abstract or overload signature.
	Declaration bool

	head span
}

// A span is a half-open range of bytes.
type span struct{ start, end int32 }

func (s span) of(text []byte) []byte { return text[s.start:s.end] }

// A definition is a symbol known only by offsets.
type definition struct {
	span
	// lead is where the comments and decorators start, and body where the head ends.
	lead, body  int32
	name, owner span
	kind        Kind
	declaration bool
}

const (
	maxSignature = 200
	maxName      = 256
	// maxDepth bounds nesting wherever each level costs a pass over its text.
	maxDepth = 32
)

// Supports reports whether Scan knows the language of path.
func Supports(path string) bool { return languageOf(path) != nil }

// Scan returns the symbols of a file in order of position, outer before inner,
// or nil if its language is unknown. It is safe for concurrent use.
func Scan(path string, text []byte) []Symbol {
	load := languageOf(path)
	if load == nil || len(text) >= math.MaxInt32 {
		return nil
	}
	lang := load()
	if lang.layout == "headings" {
		return locate(text, headings(text))
	}
	s := scanners.Get().(*scanner)
	defer s.release()
	return locate(text, s.scan(lang, text))
}

// Signature returns the declaration up to its body, on one line of about 200
// bytes at most. A value is cut at the end of its first line. text must be what Scan was given.
func (s Symbol) Signature(text []byte) string {
	head := s.head.of(text)
	line := oneLine(head[:min(len(head), 16*maxSignature)])
	line = strings.TrimRight(unwrap.Replace(line), " ;,")
	if len(line) > maxSignature {
		line = line[:maxSignature] + "…"
	}
	return strings.ToValidUTF8(line, "")
}

// unwrap removes what remains of breaking a parameter list over lines.
var unwrap = strings.NewReplacer("( ", "(", ", )", ")", " )", ")", ` \ `, " ")

// nameOf cuts a name short, as each member of a type repeats that type's.
func nameOf(name span, text []byte) string {
	name.end = min(name.end, name.start+maxName)
	return oneLine(name.of(text))
}

func oneLine(text []byte) string {
	if !slices.ContainsFunc(text, func(c byte) bool { return c <= ' ' }) {
		return string(text)
	}
	return strings.Join(strings.FieldsFunc(string(text), func(r rune) bool { return r <= ' ' }), " ")
}

// locate gives definitions, which are sorted by start, their lines and nesting.
func locate(text []byte, found []definition) []Symbol {
	symbols := make([]Symbol, len(found))
	var around []int
	line, start, end := 1, 0, nextLine(text, 0)
	for i, d := range found {
		if int(d.start) >= end {
			line += 1 + bytes.Count(text[end:d.start], newline)
			start, end = lineStart(text, int(d.start)), nextLine(text, int(d.start))
		}
		s := &symbols[i]
		*s = Symbol{
			Name: nameOf(d.name, text), Kind: d.kind, Owner: nameOf(d.owner, text),
			Line: line, EndLine: line, Start: start, End: end,
			Declaration: d.declaration, head: span{d.start, d.body},
		}
		if int(d.lead) < start {
			s.Start = lineStart(text, int(d.lead))
		}
		if last := int(d.end) - 1; last >= end {
			s.EndLine += 1 + bytes.Count(text[end:last], newline)
			s.End = nextLine(text, last)
		}
		for len(around) > 0 && !found[around[len(around)-1]].encloses(d.span) {
			around = around[:len(around)-1]
		}
		if s.Depth = len(around); s.Depth > 0 && s.Owner == "" {
			if outer := &symbols[around[s.Depth-1]]; outer.Kind.owns(s.Kind) {
				s.Owner = outer.Name
			}
		}
		around = append(around, i)
	}
	return symbols
}

// encloses is false for the names that one statement defines together.
func (s span) encloses(later span) bool { return s.start < later.start && later.start < s.end }

func (k Kind) isValue() bool { return k == Constant || k == Variable || k == Property }

func (k Kind) hasMembers() bool { return k == Impl || k.IsType() && k != Type }

// owns also lets an object literal own its methods.
func (k Kind) owns(inner Kind) bool {
	return k == Module || k.hasMembers() || inner == Method && !k.IsCallable()
}

var newline = []byte{'\n'}

func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

func nextLine(text []byte, at int) int { return min(lineEnd(text, at)+1, len(text)) }

func lineEnd(text []byte, at int) int {
	if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n
	}
	return len(text)
}

func trimmed(text []byte, s span) span {
	for s.start < s.end && text[s.start] <= ' ' {
		s.start++
	}
	for s.start < s.end && text[s.end-1] <= ' ' {
		s.end--
	}
	return s
}
