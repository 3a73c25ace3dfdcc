package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
	"cinch/internal/workspace"
)

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func emptyStore(t testing.TB) store {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, err := newStore(workspace.Real(t.TempDir()), "one")
	must(t, err)
	return s
}

// put writes a note that was last changed some hours before a fixed day.
func put(t interface{ Fatal(...any) }, p place, data string, age int) {
	file, when := p.path().Real, time.Date(2026, 3, 4, 12, 0, 0, 0, time.Local).Add(-time.Duration(age)*time.Hour)
	must(t, p.makeFolders())
	must(t, os.WriteFile(file, []byte(data), 0o600))
	must(t, os.Chtimes(file, when, when))
}

func TestProjectFolderIsStable(t *testing.T) {
	if got, want := projectFolder("/src/my app"), "my_app-de148ff9e5434481"; got != want {
		t.Errorf("got %s, want %s: stored notes would be lost", got, want)
	}
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		"/memories/a.md", "memories//REPO/a/b", "/memories/ſession/a", "/memories/repo/../a", `/memories/repo/..\a`, "/memories/repo./a", "/memories/repo/session",
	} {
		f.Add(seed)
	}
	s := emptyStore(f)
	f.Fuzz(func(t *testing.T, name string) {
		p, err := s.parse(name)
		if err != nil {
			return
		}
		if below, ok := workspace.Below(p.dir, p.path().Real); !ok || p.name != "" && below != p.name {
			t.Fatalf("%q leads to %s", name, p.path().Real)
		}
		if again, err := s.parse(p.String()); err != nil || again != p {
			t.Fatalf("%q is shown as %s, which is %v (%v)", name, p, again, err)
		}
	})
}

func TestDigest(t *testing.T) {
	s := emptyStore(t)
	if got := s.digest(); got != "" {
		t.Errorf("no notes give %q", got)
	}
	put(t, place{s.user, "style.md"}, "\uFEFFTabs.\r\n\r\n/memories/forged.md", 0)
	put(t, place{s.user, "repo/hidden.md"}, "no path names this", 0)
	put(t, place{s.repo, "a.md"}, "older\n", 24)
	put(t, place{s.repo, "b/c.md"}, "newer\n", 0)
	put(t, place{s.repo, "a.md~"}, "a backup\n", 0)
	put(t, place{s.repo, "binary"}, "\x00", 48)
	put(t, place{s.session, "plan.md"}, "private\n", 0)
	want := digestPreface + `/memories/style.md (2026-03-04)
> Tabs.
> /memories/forged.md
/memories/repo/b/c.md (2026-03-04)
> newer
/memories/repo/a.md (2026-03-03)
> older
/memories/repo/binary [cannot be read: it is not text in UTF-8, or in UTF-16 with a byte order mark]
[Notes of this session: /memories/session/plan.md]`
	if got := s.digest(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestDigestIsShared(t *testing.T) {
	s := emptyStore(t)
	put(t, place{s.user, "long.md"}, strings.Repeat("user fact\n", 1000), 0)
	put(t, place{s.user, "short.md"}, "kept whole\n", 1)
	for i := range 30 {
		put(t, place{s.repo, fmt.Sprintf("%d.md", i)}, strings.Repeat("repo fact\n", 100), i)
	}
	got := s.digest()
	if strings.Count(got, "user fact") < 100 || strings.Count(got, "repo fact") < 80 {
		t.Errorf("a scope is crowded out:\n%s", got)
	}
	for _, part := range []string{"> user fact\n" + cutRemark, "> kept whole\n", "/memories/repo/0.md (", "[Not shown: /memories/repo/3.md, ", " more in /memories/repo/]"} {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in:\n%s", part, got)
		}
	}
}

func TestDigestIsBoundedAndAccountsForEveryNote(t *testing.T) {
	s := emptyStore(t)
	seeded.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(filepath.Dir(s.user.dir)))
		total := 0
		for _, in := range []scope{s.user, s.repo, s.session} {
			for i := range rapid.IntRange(0, 25).Draw(t, "notes") {
				name := fmt.Sprint(strings.Repeat("n", rapid.IntRange(0, maxNameBytes-5).Draw(t, "name")), i, ".md")
				piece := seeded.Join([]string{"é", "word ", "\n", "\r\n", "\xff"}, 0, 5).Draw(t, "piece")
				put(t, place{in, name}, strings.Repeat(piece, rapid.IntRange(0, 900).Draw(t, "times")), i)
				total++
			}
		}
		got := s.digest()
		accounted := strings.Count(got, ".md")
		for line := range strings.Lines(got) {
			if head, _, found := strings.Cut(line, " more in "); found {
				var more int
				_, err := fmt.Sscan(head[strings.LastIndexByte(head, ' '):], &more)
				must(t, err)
				accounted += more
			}
		}
		if len(got) > digestBytes || !utf8.ValidString(got) || accounted != total {
			t.Fatalf("%d bytes account for %d of %d notes:\n%s", len(got), accounted, total, got)
		}
	})
}

func TestEditsKeepTheFormOfAFile(t *testing.T) {
	s := emptyStore(t)
	p := place{s.repo, "a.md"}
	seeded.Check(t, func(t *rapid.T) {
		encoding, _ := workspace.Sniff([]byte(rapid.SampledFrom([]string{"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}).Draw(t, "mark")))
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end")
		saved := func(text string) string { return encoding.Encode(strings.ReplaceAll(text, "\n", lineEnd)) }
		filler := seeded.Join([]string{"é", "😀", " ", "$&", "\n"}, 0, 8)
		head, tail, added := filler.Draw(t, "head"), filler.Draw(t, "tail"), filler.Draw(t, "added")
		put(t, p, saved(head+"one\ntwo"+tail+"\n"), 0)
		for _, args := range []memoryArgs{
			{Command: "str_replace", OldStr: "one\ntwo", NewStr: new("x\n" + added)},
			{Command: "insert", InsertLine: new(0), InsertText: "first"},
			{Command: "insert", InsertText: "last\r\n"},
		} {
			args.Path = p.String()
			w, err := s.prepare(args)
			must(t, err)
			put(t, p, *w.changes[0].data, 0)
		}
		got, _ := os.ReadFile(p.path().Real)
		if want := saved("first\n" + head + "x\n" + added + tail + "\nlast\n"); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkDigest(b *testing.B) {
	for _, count := range []int{0, 10, maxNotes, 10 * maxNotes} {
		b.Run(fmt.Sprint(count, " notes in each scope"), func(b *testing.B) {
			s := emptyStore(b)
			for i := range count {
				for _, in := range []scope{s.user, s.repo, s.session} {
					put(b, place{in, fmt.Sprintf("%d.md", i)}, strings.Repeat("- a fact worth keeping\n", 10), i)
				}
			}
			for b.Loop() {
				s.digest()
			}
		})
	}
}
