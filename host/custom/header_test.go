package custom

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

const cleanAgent = `---
name: Fixer
description: "Fixes bugs: café, 'all' of them"
tools: ['read', 'edit']
model: GPT-4.1
handoffs:
  - label: Check
    agent: Ask
    prompt: "Review: all of it"
    send: true
---
Body.

---
More.
`

func TestSloppyFilesLoadLikeCleanOnes(t *testing.T) {
	summary := func(text string) string {
		w := newWorld(t, "ws/.github/agents/a.md", text)
		l := w.load()
		a := l.Agent("a")
		if a == nil {
			return w.problems(l)
		}
		body, err := a.Body()
		return fmt.Sprintf("%q %q %v %v %v %q %v %s", a.Name, a.Description, a.Tools, a.Models, a.Handoffs, body, err, w.problems(l))
	}
	want := `"Fixer" "Fixes bugs: café, 'all' of them" {[read edit] [] true []} [GPT-4.1] [{Check Ask Review: all of it  true}] "Body.\n\n---\nMore." <nil> `
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanAgent) }
	wide := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(edit("\n", "\r\n"))
		return text
	}
	variants := map[string]string{
		"clean":           cleanAgent,
		"BOM":             "\uFEFF" + cleanAgent,
		"CRLF":            edit("\n", "\r\n"),
		"CR":              edit("\n", "\r"),
		"UTF-16LE":        wide(unicode.LittleEndian),
		"UTF-16BE":        wide(unicode.BigEndian),
		"blank lines":     "\n \n" + edit("\ntools", "\n\ntools"),
		"comment":         "<!-- Licence -->\n" + edit("\ntools", "\n# note\ntools", "GPT-4.1", "GPT-4.1 # note"),
		"fence":           "````chatagent\n" + cleanAgent + "````\n",
		"trailing blanks": edit("---\nn", "--- \t\nn", "']\n", "']  \n"),
		"no quotes":       edit(`"`, "", "'read', 'edit'", "read, edit"),
		"tabs":            edit("  ", "\t", "model: ", "model:\t"),
		"no-break spaces": edit(" ", "\u00a0"),
		"key case":        edit("name:", "Name:", "tools:", "TOOLS :", "label:", "Label:"),
		"quoted key":      edit("tools:", `"tools":`),
		"repeated key":    edit("name: Fixer", "name: Old\nname: Fixer"),
		"no space":        edit("tools: ", "tools:"),
		"no colon":        edit("tools: ", "tools "),
		"equals":          edit("tools: ", "tools = "),
		"indented key":    edit("tools:", "  tools:"),
		"all indented":    edit("\nname", "\n name", "\ndesc", "\n desc", "\ntools", "\n tools", "\nmodel", "\n model", "\nhand", "\n hand"),
		"open list":       edit("'edit']", "'edit'"),
		"comma text":      edit("['read', 'edit']", "read, edit"),
		"spaced text":     edit("['read', 'edit']", "read edit"),
		"block list":      edit(" ['read', 'edit']", "\n- read\n- edit"),
		"long list":       edit("['read', 'edit']", "[\n  'read', # note\n  'edit',\n]"),
		"folded":          edit(`"Fixes bugs: café, 'all' of them"`, ">\n  Fixes bugs: café,\n  'all' of them"),
		"wrapped":         edit(`"Fixes bugs: café, 'all' of them"`, "Fixes bugs: café,\n  'all' of them"),
		"inner quotes":    edit(`"Fixes bugs: café, 'all' of them"`, `'Fixes bugs: café, 'all' of them'`),
		"alias":           edit("tools: ['read', 'edit']", "x: &x [read, edit]\ntools: *x"),
	}
	for size := headBytes - len(cleanAgent); size < headBytes; size += 3 {
		variants[fmt.Sprint("padded by ", size)] = edit("name:", "#"+strings.Repeat("x", size)+"\r\nname:", "\n", "\r\n")
	}
	for name, text := range variants {
		equal(t, name, summary(text), want)
	}
}

func TestRulesInMarkdownAreNoFrontMatter(t *testing.T) {
	for _, text := range []string{"---\nJust a line.\n---\nMore.", "---\nNever closed.", "```yaml\n---\na: b\n---\n```\nMore."} {
		equal(t, text, split(text).body, text)
	}
}

// checkValue holds the short cut to the YAML parser's answer.
func checkValue(t interface{ Fatalf(string, ...any) }, raw string) {
	got, ok := simpleValue(raw)
	if !ok || raw[0] != ' ' && raw[0] != '\n' {
		return
	}
	if found, err := parseYAML("name:"+raw, 1); err == nil && !reflect.DeepEqual(got, found["name"].value) {
		t.Fatalf("%q is %#v, and in YAML %#v", raw, got, found["name"].value)
	}
}

func TestSimpleValuesAgreeWithYAML(t *testing.T) {
	pieces := strings.Split("a|b c| |'|\"|''|[|]|,|\n|\n  - |\n- |: |:|#| #|*|true|Null|é|\\|{|1|\u2028|'a'|['a', |b]", "|")
	seeded.Check(t, func(t *rapid.T) {
		for range 50 {
			checkValue(t, seeded.Join(pieces, 1, 6).Draw(t, "value")+"\n")
		}
	})
}

func FuzzFrontMatter(f *testing.F) {
	for _, seed := range []string{cleanAgent, " ['a', b]\n", "\n  - a\n  - 'b'\n", front("applyTo: **/*.go", "tools: Bash(a b) Task(c)", "hooks: &a {b: *a}")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		text, err := decode([]byte(data))
		if err != nil {
			return
		}
		checkValue(t, text)
		d := &document{}
		d.fields, _ = parseHeader(split(text).header, 2)
		a := parseAgent(d)
		if d.has("tools") && !a.Tools.IsSet() || a.Hooks != nil && !json.Valid(a.Hooks) {
			t.Errorf("%q gave %+v", text, a)
		}
		a.Tools.Lacking(someTools)
		Models{Main: text}.Choose(a.Models)
		for _, g := range parseInstruction(d).globs {
			g.matches("a/b.go", "/w/a/b.go")
		}
	})
}
