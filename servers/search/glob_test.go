package search

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

func globMatches(glob, path string) (bool, error) {
	expression, err := translateGlob(glob)
	if err != nil {
		return false, err
	}
	return regexp.MustCompile("^" + expression).MatchString("/" + path), nil
}

func TestGlobAgreesWithDoublestar(t *testing.T) {
	segment := rapid.OneOf(rapid.Just("**"), seeded.Join([]string{"a", "b", ".", "é", "+", "a*", "*b", "?", "[ab]", "[!a]", "[a-c]", "{a,b.}", `\(`}, 1, 3).
		Filter(func(s string) bool { return !strings.Contains(s, "**") }))
	name := seeded.Join([]string{"a", "b", "c", ".", "é", "+", "("}, 1, 3)
	seeded.Check(t, func(r *rapid.T) {
		glob := strings.Join(append(rapid.SliceOfN(segment, 0, 2).Draw(r, "folders"), "*"+name.Draw(r, "end")), "/")
		for range 50 {
			path := strings.Join(rapid.SliceOfN(name, 1, 3).Draw(r, "path"), "/")
			// A negated class of doublestar's can match a slash.
			want := doublestar.MatchUnvalidated(strings.ReplaceAll(glob, "[!a]", "[!a/]"), path)
			if got, err := globMatches(glob, path); got != want || err != nil {
				r.Fatalf("%s on %s: got %t, %v", glob, path, got, err)
			}
		}
	})
}

func TestGlobBeyondDoublestar(t *testing.T) {
	for _, c := range []struct {
		glob, path string
		want       bool
	}{
		{"app/[id]/*.tsx", "app/[id]/page.tsx", true},
		{"[user-id]/*", "[user-id]/a", true},
		{"[[...slug]]/*", "[[...slug]]/a", true},
		{"src", "src/a/b", true},
		{"{src,lib}", "lib/a", true},
		{"pkg/*/", "pkg/a/b/c", true},
		{"pkg/*", "pkg/a/b", false},
		{"*.js", "chart.js/README", false},
		{"{src/**,*.md}", "src/a/b", true},
	} {
		if got, err := globMatches(c.glob, c.path); got != c.want || err != nil {
			t.Errorf("%s on %s: got %t, %v", c.glob, c.path, got, err)
		}
	}
}

func FuzzGlob(f *testing.F) {
	f.Add(`{a,**/[!]b-]}/\*?`)
	f.Fuzz(func(t *testing.T, glob string) {
		if expression, err := translateGlob(glob); err == nil && len(glob) < 500 {
			if _, err := regexp.Compile(expression); err != nil {
				t.Error(err)
			}
		}
	})
}
