package text

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

// However sloppily lines are quoted, changing one alters no other byte, and the
// new line is indented and ended as the old one was.
func TestOnlyTheChangedLineChanges(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		fileStep := rapid.SampledFrom([]string{"\t", "  ", "    "}).Draw(t, "file step")
		sentStep := rapid.SampledFrom([]string{"\t", "  ", "    "}).Draw(t, "sent step")
		var file, sent, changed, sentChanged []string
		for i := range rapid.IntRange(1, 12).Draw(t, "lines") {
			depth := rapid.IntRange(0, 3).Draw(t, "depth")
			words := seeded.Join([]string{" a", " “q”", " —", " $1", ` \n`, " e\u0301"}, 0, 3).Draw(t, "words")
			plain := strings.NewReplacer("“", `"`, "”", `"`, "—", "-", "e\u0301", "é").Replace(words)
			blanks, end := seeded.Join([]string{" ", "\t"}, 0, 1).Draw(t, "blanks"), rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
			file = append(file, fmt.Sprint(strings.Repeat(fileStep, depth), "<", i, ">", words, ";", blanks, end))
			sent = append(sent, fmt.Sprint(strings.Repeat(sentStep, depth), "<", i, ">", plain, ";\n"))
			changed = append(changed, strings.Repeat(fileStep, depth)+"new $0"+end)
			sentChanged = append(sentChanged, strings.Repeat(sentStep, depth)+"new $0\n")
		}
		first := rapid.IntRange(0, len(file)-1).Draw(t, "first")
		last := rapid.IntRange(first, len(file)-1).Draw(t, "last")
		at := rapid.IntRange(first, last).Draw(t, "at")
		join := func(parts ...[]string) (text string) {
			for _, lines := range parts {
				text += strings.Join(lines, "")
			}
			return text
		}
		old, replacement := join(sent[first:last+1]), join(sent[first:at], sentChanged[at:at+1], sent[at+1:last+1])
		want := join(file[:at], changed[at:at+1], file[at+1:])
		if got, err := Replace(join(file), old, replacement, false); got.Text != want {
			t.Fatalf("Replace gave %q (%v), want %q", got.Text, err, want)
		}
		if got, err := ApplyHunks(join(file), []Hunk{{Old: old, New: replacement}}); got.Text != want {
			t.Fatalf("ApplyHunks gave %q (%v), want %q", got.Text, err, want)
		}
	})
}

func checkReplace(t interface{ Fatalf(string, ...any) }, text, old, replacement string) {
	if old == "" {
		return
	}
	got, err := Replace(text, old, replacement, true)
	if !strings.Contains(text+old+replacement, "\r") && strings.Contains(text, old) && utf8.ValidString(text) && utf8.ValidString(old) &&
		indentOf(old) == "" && (replacement != "" || !strings.HasSuffix(old, "\n")) {
		if want := strings.ReplaceAll(text, old, replacement); got.Text != want && len(text) < MaxMatches {
			t.Fatalf("an exact match gave %q (%v), want %q", got.Text, err, want)
		}
	}
	if same, err := Replace(text, old, old, true); err == nil && same.Text != text {
		t.Fatalf("replacing %q by itself turned %q into %q", old, text, same.Text)
	}
	if unified, _ := Diff("a", "b", text, got.Text); (unified == "") != (text == got.Text) {
		t.Fatalf("the diff of %q and %q is %q", text, got.Text, unified)
	}
	_, _ = ApplyHunks(text, []Hunk{{Anchors: []string{"a"}, Old: withLF(old + "\n"), New: replacement + "\n"}, {New: "end\n"}})
}

func TestReplaceProperties(t *testing.T) {
	text := seeded.Join([]string{"a", "b", " ", "\t", "\n", "\n", "\r\n", "\r", "’", "'", "…", ".", "\xe9", "\u00a0"}, 0, 12)
	seeded.Check(t, func(t *rapid.T) {
		for range 50 {
			checkReplace(t, text.Draw(t, "text")+text.Draw(t, "more"), text.Draw(t, "old"), text.Draw(t, "new"))
		}
	})
}

func FuzzReplace(f *testing.F) {
	f.Add("if a:\r\n\tb(“c”) \r\n", "if a:\n    b(\"c\")", "if a:\n    d()")
	f.Fuzz(func(t *testing.T, text, old, replacement string) { checkReplace(t, text, old, replacement) })
}

func TestDiffApplies(t *testing.T) {
	text := seeded.Join([]string{"a\n", "b\n", "c\n", "\n", "aa\n", "d\n", "e\n", "f\n"}, 1, 200)
	seeded.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		unified, _ := Diff("a", "b", before, after)
		old, got, done := strings.SplitAfter(before, "\n"), "", 0
		for _, line := range strings.SplitAfter(strings.TrimPrefix(unified, "--- a\n+++ b\n"), "\n") {
			var start int
			if _, err := fmt.Sscanf(line, "@@ -%d", &start); err == nil {
				got, done = got+strings.Join(old[done:start-1], ""), start-1
			} else if line != "" {
				if line[0] != '+' {
					if done++; old[done-1] != line[1:] {
						t.Fatalf("line %d is not %q", done, line)
					}
				}
				if line[0] != '-' {
					got += line[1:]
				}
			}
		}
		if got += strings.Join(old[done:], ""); got != after {
			t.Fatalf("applying\n%s\ngave %q", unified, got)
		}
	})
}

func TestHunks(t *testing.T) {
	const text = "class A:\n  def f():\n    go()\n  def g():\n    go()\nclass B:\n  def f():\n    go()\n"
	stop := func(anchors ...string) Hunk { return Hunk{Anchors: anchors, Old: "    go()\n", New: "    stop()\n"} }
	for _, c := range []struct {
		name        string
		hunks       []Hunk
		changedLine int // 0 for a refusal
	}{
		{"no anchor", []Hunk{stop()}, 0},
		{"an anchor", []Hunk{stop("def g():")}, 5},
		{"a part of a line as anchor", []Hunk{stop("def g")}, 5},
		{"an anchor that stands twice", []Hunk{stop("def f():")}, 0},
		{"two anchors", []Hunk{stop("class B:", "def f():")}, 8},
		{"an unknown anchor", []Hunk{stop("def h():")}, 0},
		{"the end of the file", []Hunk{{Old: "    go()\n", New: "    stop()\n", AtEnd: true}}, 8},
		{"after a hunk of context", []Hunk{{Old: "class B:\n", New: "class B:\n"}, stop()}, 8},
		{"out of order", []Hunk{{Old: "class B:\n", New: "class B:\n"}, stop("def g():")}, 5},
		{"the same line twice", []Hunk{stop("def g():"), stop("def g():")}, 0},
		{"a part of a line", []Hunk{{Old: "g():\n", New: "h():\n"}}, 0},
	} {
		got, err := ApplyHunks(text, c.hunks)
		lines := strings.SplitAfter(text, "\n")
		if c.changedLine > 0 {
			lines[c.changedLine-1] = "    stop()\n"
		}
		if (err != nil) != (c.changedLine == 0) || err == nil && got.Text != strings.Join(lines, "") {
			t.Errorf("%s: %v\n%s", c.name, err, got.Text)
		}
	}
	got, err := ApplyHunks("a\r\nb", []Hunk{{Anchors: []string{"a"}, New: "x\n"}, {New: "y\n", AtEnd: true}})
	if got.Text != "a\r\nx\r\nb\r\ny" {
		t.Errorf("insertions gave %q, %v", got.Text, err)
	}
	if _, err := ApplyHunks(text, []Hunk{stop()}); !errors.Is(err, ErrAmbiguous) || !strings.Contains(err.Error(), "lines 3, 5, 8") {
		t.Errorf("got %v", err)
	}
}

func TestHunkPlacement(t *testing.T) {
	const twins = "def a():\n    log()\n    x = 1 \n    log()\n\ndef b():\n    x = 1\n"
	in := func(anchor, old, changed string) Hunk {
		return Hunk{Anchors: strings.Fields(anchor), Old: old, New: changed}
	}
	for _, c := range []struct {
		name, text string
		hunks      []Hunk
		want       string // "" for a refusal
	}{
		{"a loose match in the block beats an exact one elsewhere", twins, []Hunk{in("a()", "    x = 1\n", "    y\n")}, strings.Replace(twins, "x = 1 ", "y", 1)},
		{"a lone line that is in another block", twins, []Hunk{in("b()", "    log()\n", "")}, ""},
		{"a lone line in a later block", "def a():\n  x\ndef b():\n  y\n", []Hunk{in("a()", "  y\n", "")}, ""},
		{"a loose match ahead, an exact one behind", "  x\nm\n    x\n", []Hunk{in("", "m\n", "M\n"), in("", "  x\n", "")}, ""},
		{"a loose match ahead, the exact one used up", "  x\n    x\n", []Hunk{in("", "  x\n", "  y\n"), in("", "  x\n", "  z\n")}, "  y\n    z\n"},
		{"two matches in the block", twins, []Hunk{in("a()", "    log()\n", "")}, ""},
		{"forward within a block", twins, []Hunk{in("a()", "    x = 1\n", ""), in("a()", "    log()\n", "")}, "def a():\n    log()\n\ndef b():\n    x = 1\n"},
		{"an unknown anchor after a hunk", "a\nx\nb\nx\n", []Hunk{in("", "b\n", "B\n"), in("c", "x\n", "")}, ""},
		{"shared context", "a\nb\nc\nX\nb\nc\n", []Hunk{in("", "a\nb\n", "A\nb\n"), in("", "b\nc\n", "b\nC\n")}, ""},
		{"the nearest below a heading", "[a]\nk=1\n[b]\nk=1 \n[c]\nk=1\n", []Hunk{in("[b]", "k=1\n", "k=2\n")}, "[a]\nk=1\n[b]\nk=2\n[c]\nk=1\n"},
		{"an addition that names no place", "a\n", []Hunk{in("", "", "b\n")}, ""},
		{"an addition after mere context", "a\nc\n", []Hunk{in("", "a\n", "a\n"), in("", "", "b\n")}, "a\nb\nc\n"},
		{"context without its prefix", "    x\n", []Hunk{{Old: "   x\n", New: "   x\n    y\n", Unprefixed: &Hunk{Old: "    x\n", New: "    x\n    y\n"}}}, "    x\n    y\n"},
	} {
		if got, err := ApplyHunks(c.text, c.hunks); got.Text != c.want {
			t.Errorf("%s: got %q (%v), want %q", c.name, got.Text, err, c.want)
		}
	}
}

func TestManyChangesKeepTheOtherLines(t *testing.T) {
	var before, after string
	for i := range 500 {
		before, after = before+fmt.Sprintf("keep %d  \nold\n", i%400), after+fmt.Sprintf("keep %d  \nnew\n", i%400)
	}
	got, err := Replace(before, strings.ReplaceAll(before, "  ", ""), strings.ReplaceAll(after, "  ", ""), false)
	if unified, _ := Diff("a", "b", before, after); got.Text != after || strings.Contains(unified, "-keep") {
		t.Errorf("kept lines changed (%v)", err)
	}
}
