package match

import (
	"bytes"
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

func (n Need) metBy(folded string) bool {
	if n.Any {
		return slices.ContainsFunc(n.Parts, func(part Need) bool { return part.metBy(folded) })
	}
	return strings.Contains(folded, n.Literal) && !slices.ContainsFunc(n.Parts, func(part Need) bool { return !part.metBy(folded) })
}

// compare holds a pattern to the standard library's engine.
func compare(t interface{ Fatalf(string, ...any) }, query string, caseSensitive bool, text []byte) {
	reference, err := regexp.Compile(map[bool]string{true: "(?m)", false: "(?mi)"}[caseSensitive] + readSource(query).widened)
	pattern, ourErr := Compile(query, Options{IsRegexp: true, CaseSensitive: caseSensitive})
	if err != nil || ourErr != nil {
		return
	}
	matcher := pattern.NewMatcher(context.Background())
	var got, want []Span
	for _, found := range reference.FindAllIndex(text, -1) {
		want = append(want, Span{found[0], found[1]})
	}
	if got = slices.Collect(matcher.All(text)); !slices.Equal(got, want) {
		t.Fatalf("matches: got %v, want %v", got, want)
	}
	if len(want) > 0 && !pattern.Need.metBy(strings.Map(Fold, string(text))) {
		t.Fatalf("the text matches, but lacks %+v", pattern.Need)
	}
	var wantEnds []int
	start := 0
	for line := range bytes.Lines(text) {
		content := bytes.TrimSuffix(line, []byte("\n"))
		if reference.Match(content) {
			wantEnds = append(wantEnds, start+len(content))
		}
		start += len(line)
	}
	for range 2 { // the second run finds its moves in the table
		if ends := matcher.Lines(text); !slices.Equal(ends, wantEnds) {
			t.Fatalf("line ends: got %v, want %v", ends, wantEnds)
		}
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	atom := rapid.SampledFrom([]string{
		"a", "B", "k", "s", "é", "漢字", " ", "lock", "deadlock", "task", "[ab]", "[^a]", ".", "(?s:.)", `\n`, `\s`, `\w`, `[\W_]`,
		"^", "$", `\A`, `\z`, "(dead|live)", "(lock|locks|lob.*k|)", "(a|ab)", "(a*)",
	})
	piece := rapid.Custom(func(t *rapid.T) string {
		return atom.Draw(t, "atom") + rapid.SampledFrom([]string{"", "", "", "", "*", "+", "?", "*?", "{2}", "|"}).Draw(t, "suffix")
	})
	line := seeded.Join([]string{"a", "b", "AB", "k", "\u212a", "é", "É", "漢字", "\xff", " ", "dead", "LOCK", "lock", "ta\u017fk", "task", "live", "\n"}, 0, 12)
	seeded.Check(t, func(r *rapid.T) {
		for range 10 {
			query := strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(r, "query"), "")
			text := strings.Join(rapid.SliceOfN(line, rapid.SampledFrom([]int{0, 30}).Draw(r, "lines"), 40).Draw(r, "text"), "\n")
			compare(r, query, rapid.Bool().Draw(r, "case"), []byte(text))
		}
	})
}

func FuzzMatch(f *testing.F) {
	f.Add(`\b(dead|live)lock[^]\n]*?\Q[\E|[[:alpha:]\d]{2}$`, "a deadlock [\nb7", true)
	f.Fuzz(func(t *testing.T, query, text string, caseSensitive bool) {
		_, plainErr := regexp.Compile(query)
		if _, err := Compile(query, Options{IsRegexp: true}); plainErr == nil && err != nil && len(query) < 12 {
			t.Fatal(err)
		}
		boundaries := plainErr == nil && strings.Contains(strings.ToLower(readSource(query).widened), `\b`) && len(text) != utf8.RuneCountInString(text)
		if plainErr == nil && !boundaries && !strings.Contains(query, "\r\n") {
			compare(t, query, caseSensitive, []byte(text))
		}
	})
}

func TestDialect(t *testing.T) {
	for _, c := range []struct {
		query, text string
		matches     bool
	}{
		{`\bcafé\b`, "un café noir", true},
		{`\bcaf\b`, "un café noir", false},
		{`^\w+$`, "größe", true},
		{`[^\W\d]`, "٣", false},
		{`a\sb`, "a\u00a0b", true},
		{`[\w-]`, "-", true},
		{`[\s-x]`, "-", true},
		{`\<word\>`, "a word", true},
		{`\b{start}ord`, "a word", false},
		{`\Q\w\E`, `\w`, true},
	} {
		pattern, err := Compile(c.query, Options{IsRegexp: true})
		if err != nil || len(pattern.NewMatcher(t.Context()).Lines([]byte(c.text))) > 0 != c.matches {
			t.Errorf("%s in %q: want %t (%v)", c.query, c.text, c.matches, err)
		}
	}
	for query, want := range map[string]bool{
		`a\nb`: true, "a\nb": true, `a[\r\n]+b`: true, `a[\s\S]*b`: true, `a[\w\W]b`: true, `(?s)a.b`: true, `a\x{A}b`: true, `a\12b`: true,
		`a[^\n]b`: false, `a\s+b`: false, `a\\nb`: false, `a[^]\n]`: false,
	} {
		if pattern, _ := Compile(query, Options{IsRegexp: true}); pattern.Multiline != want {
			t.Errorf("%q: spans lines: want %t", query, want)
		}
	}
}

func TestFactoredAlternativesKeepTheirLiterals(t *testing.T) {
	pattern, _ := Compile(`ENOMEM|EINVAL.*x|EIO_\w+`, Options{IsRegexp: true})
	if got := pattern.Need.oneOf(); !slices.Equal(got, []string{"enomem", "einval", "eio_"}) {
		t.Errorf("got %q", got)
	}
}

func TestARareMark(t *testing.T) {
	filler := strings.Repeat("1 2\n", 200)
	compare(t, `\d\.\d`, true, []byte("1.2\n"+filler+"a.b\n"+filler+"3.4"))
}

func TestLongLastLine(t *testing.T) {
	compare(t, "^$", true, []byte("a\n"+strings.Repeat("b", 1000)))
}

func TestSurvivesTooManyStates(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, 60_000)
	for i := range text {
		if text[i] = "ab"[random.IntN(2)]; i%500 == 499 {
			text[i] = '\n'
		}
	}
	compare(t, "a[ab]{18}$", true, text)
}
