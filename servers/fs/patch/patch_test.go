package patch

import (
	"reflect"
	"strings"
	"testing"

	"cinch/servers/fs/text"
)

const sample = `*** Begin Patch
*** Add File: new file.txt
+one

+*** End Patch

*** Update File: a.py
*** Move to: b.py
@@ class A:
@@ -1,2 +1,2 @@ def f():
 keep

unprefixed
-old
+new

@@
+last
*** End of File
*** Delete File: gone
*** End Patch`

func TestParse(t *testing.T) {
	want := []File{
		{Action: Add, Path: "new file.txt", Content: "one\n\n*** End Patch\n"},
		{Action: Update, Path: "a.py", MoveTo: "b.py", Hunks: []text.Hunk{
			{Anchors: []string{"class A:", "def f():"}, Old: "keep\n\nunprefixed\nold\n", New: "keep\n\nunprefixed\nnew\n"},
			{New: "last\n", AtEnd: true},
		}},
		{Action: Delete, Path: "gone"},
	}
	for name, input := range map[string]string{
		"plain":        sample,
		"CRLF and BOM": "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"wrapped":      "apply_patch <<'EOF'\n" + sample + "\nEOF\n",
		"no markers":   strings.TrimSuffix(strings.TrimPrefix(sample, beginMarker), endMarker),
	} {
		if got, err := Parse(input); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n%+v", name, err, got)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for input, want := range map[string]string{
		"":                                     "names no file",
		"--- a/x\n+++ b/x":                     "line 1 of the patch: expected",
		"*** Add File: a\n+x\ny":               "line 3 of the patch: every line",
		"*** Add File:":                        "expected",
		"*** Update File: a\n@@":               "has no hunk",
		"*** Update File: a\n-x\n*** Rename b": "line 3",
		"*** Delete File: a\n+x":               "nothing belongs",
		sample + "\n" + sample:                 "one patch per call",
	} {
		if _, err := Parse(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", input, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, input string) {
		files, _ := Parse(input)
		for _, file := range files {
			if file.Path == "" {
				t.Error("a file has no path")
			}
			for _, hunk := range file.Hunks {
				if !strings.HasSuffix("\n"+hunk.Old, "\n") || !strings.HasSuffix("\n"+hunk.New, "\n") {
					t.Errorf("not whole lines: %+v", hunk)
				}
			}
			_, _ = text.ApplyHunks("class A:\n  def f():\nkeep\n\nunprefixed\nold", file.Hunks)
		}
	})
}
