package terminal

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

// However output is split into writes and reports, nothing is lost or repeated.
func TestOutputInPieces(t *testing.T) {
	piece := seeded.Join([]string{"a", "bc", "\n", "\r\n", "\x1b[31m", "\x1b]0;title\a", "\t"}, 0, 6)
	seeded.Check(t, func(t *rapid.T) {
		o := newOutput()
		var raw, got string
		for _, text := range rapid.SliceOf(piece).Draw(t, "pieces") {
			cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
			for _, part := range []string{text[:cut], text[cut:]} {
				if _, _ = o.Write([]byte(part)); rapid.Bool().Draw(t, "report") {
					got += o.take()
				}
			}
			raw += text
		}
		o.close()
		if want := strings.NewReplacer("\r", "", "\x1b[31m", "", "\x1b]0;title\a", "").Replace(raw); got+o.take() != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
