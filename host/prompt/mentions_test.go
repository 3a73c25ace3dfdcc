package prompt

import (
	"slices"
	"strings"
	"testing"
)

func TestMentions(t *testing.T) {
	for text, want := range map[string]Reading{
		"see @a.go.":               {"a.go", 0, 0},
		"(@src/a.go:10-20)":        {"src/a.go", 10, 20},
		"#file:a.go#L3-L4, please": {"a.go", 3, 4},
		`@"größe notes.txt":7`:     {"größe notes.txt", 7, 7},
		"@a.go's header":           {"a.go", 0, 0},
		"@docs:file:///a":          {"docs:file:///a", 0, 0},
	} {
		if found := Mentions(text); len(found) != 1 || !slices.Contains(found[0].Readings, want) {
			t.Errorf("%s: got %v", text, found)
		}
	}
	if found := Mentions("mail bob@a.go\n```\n@decorator\n```"); len(found) > 0 {
		t.Errorf("got %v", found)
	}
}

func FuzzMentions(f *testing.F) {
	f.Add(`@a:1-2 #file:"b c"`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, mention := range Mentions(text) {
			if len(mention.Readings) == 0 || !strings.Contains(text, mention.Readings[0].Name) {
				t.Errorf("got %v", mention)
			}
		}
	})
}
