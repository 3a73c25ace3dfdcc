package symbols

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

var update = flag.Bool("update", false, "rewrite the expected outlines")

const fixtures = "testdata/outlines.txtar"

func loadFixtures(t testing.TB) (archive *txtar.Archive, sources []txtar.File) {
	archive, err := txtar.ParseFile(fixtures)
	if err != nil {
		t.Fatal(err)
	}
	return archive, slices.DeleteFunc(slices.Clone(archive.Files), func(f txtar.File) bool { return !Supports(f.Name) })
}

func render(path string, text []byte) string {
	var out strings.Builder
	for _, s := range Scan(path, text) {
		out.WriteString(strings.Repeat("  ", s.Depth))
		if first := 1 + bytes.Count(text[:s.Start], newline); first < s.Line {
			fmt.Fprintf(&out, "(%d) ", first)
		}
		fmt.Fprintf(&out, "%d-%d %s %s", s.Line, s.EndLine, s.Kind, strings.TrimPrefix(s.Owner+"."+s.Name, "."))
		if s.Declaration {
			out.WriteString(" declared")
		}
		fmt.Fprintf(&out, " | %s\n", s.Signature(text))
	}
	return out.String()
}

func TestOutlines(t *testing.T) {
	archive, sources := loadFixtures(t)
	var files []txtar.File
	for _, source := range sources {
		got := txtar.File{Name: source.Name + ".outline", Data: []byte(render(source.Name, source.Data))}
		files = append(files, source, got)
		same := func(f txtar.File) bool { return f.Name == got.Name && bytes.Equal(f.Data, got.Data) }
		if !*update && !slices.ContainsFunc(archive.Files, same) {
			t.Errorf("%s differs (-update rewrites it):\n%s", got.Name, got.Data)
		}
		checkInvariants(t, source.Name, source.Data)
		checkCRLF(t, source.Name, source.Data)
	}
	if archive.Files = files; *update {
		if err := os.WriteFile(fixtures, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSupports(t *testing.T) {
	for path, want := range map[string]bool{
		"a/b.GO": true, "types.d.ts": true, "lib/Rakefile": true, "a.txt": false, "go": false, "a.go/b": false, "": false,
	} {
		if Supports(path) != want || (Scan(path, nil) != nil) != want {
			t.Errorf("%q: want supported to be %v", path, want)
		}
	}
}

func TestEveryLanguageCompiles(t *testing.T) {
	for file, load := range languages() {
		if load().nextKeyword < firstKeyword {
			t.Errorf("%s has more keywords than a token can number", file)
		}
	}
}

func TestLongSignatureIsCut(t *testing.T) {
	text := []byte("func f(" + strings.Repeat("é, ", 5000) + ") {}")
	if got := Scan("a.go", text)[0].Signature(text); len(got) > maxSignature+len("…") || !strings.HasSuffix(got, "…") {
		t.Errorf("got %q", got)
	}
}

type failer interface{ Fatalf(string, ...any) }

func checkInvariants(t failer, path string, text []byte) {
	var before Symbol
	for i, s := range Scan(path, text) {
		if s.Name == "" || s.Line < max(1, before.Line) || s.EndLine < s.Line || s.Start < 0 || s.End < s.Start || s.End > len(text) ||
			s.Depth > before.Depth+min(i, 1) ||
			s.Start > 0 && text[s.Start-1] != '\n' || s.End < len(text) && text[s.End-1] != '\n' ||
			s.EndLine != 1+bytes.Count(text[:s.End-1], newline) || strings.Contains(s.Signature(text), "\n") {
			t.Fatalf("%s: %+v after %+v in %q", path, s, before, text)
		}
		before = s
	}
}

func checkCRLF(t failer, path string, text []byte) {
	if lf, crlf := render(path, text), render(path, bytes.ReplaceAll(text, newline, []byte("\r\n"))); lf != crlf {
		t.Fatalf("%s: %q gives\n%swith LF, and with CRLF\n%s", path, text, lf, crlf)
	}
}

var fragments = []string{
	"{", "}", "(", ")", "[", "]", "<", ">", `"`, "'", "`", `"""`, "/", "/*", "*/", "//", `\`, "#", "${", "#{", "\n", "\n\n", "\t", " ",
	";", ",", "=", ":", "@", "a", "\xff", "#if 0\n", "#else\n", "#define ", "<<~A\n", "<?", "?>", "def a", "class A ", "fn a", "=======\n",
}

func TestDamagedFiles(t *testing.T) {
	_, sources := loadFixtures(t)
	seeded.Check(t, func(t *rapid.T) {
		for _, source := range sources {
			text := slices.Clone(source.Data)
			for range rapid.IntRange(1, 4).Draw(t, "edits") {
				from := rapid.IntRange(0, len(text)).Draw(t, "from")
				to := min(len(text), from+rapid.IntRange(0, 40).Draw(t, "cut"))
				text = slices.Replace(text, from, to, []byte(seeded.Join(fragments, 0, 5).Draw(t, "insert"))...)
			}
			checkInvariants(t, source.Name, text)
			checkCRLF(t, source.Name, text)
		}
	})
}

// BenchmarkWorstRepetition should report the same time per byte for both sizes.
func BenchmarkWorstRepetition(b *testing.B) {
	for _, size := range []int{1 << 14, 1 << 16} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var worst time.Duration
			for b.Loop() {
				worst = worstRepetition(b, size)
			}
			b.ReportMetric(float64(worst)/float64(size), "worst-ns/B")
		})
	}
}

func worstRepetition(b *testing.B, size int) (worst time.Duration) {
	_, sources := loadFixtures(b)
	for _, source := range sources {
		if !strings.HasPrefix(strings.ToLower(source.Name), "a.") {
			continue
		}
		for _, unit := range append([]string{
			"a\n", "a(b)\n", "a<\n", "=/[", `\"`, "`${", `"#{`, `"{`, "class A {", "def a;", "a=()=>1,", "fn a(){};", "@a\n", "<<~A ", "#a/", "/**/", "- ",
		}, fragments...) {
			text := []byte("<?php " + strings.Repeat(unit, size/len(unit)))
			start := time.Now()
			Scan(source.Name, text)
			worst = max(worst, time.Since(start))
		}
	}
	return worst
}

func FuzzScan(f *testing.F) {
	_, sources := loadFixtures(f)
	for i, source := range sources {
		f.Add(uint8(i), source.Data)
	}
	f.Fuzz(func(t *testing.T, language uint8, text []byte) {
		checkInvariants(t, sources[int(language)%len(sources)].Name, text)
	})
}

func BenchmarkScan(b *testing.B) {
	_, sources := loadFixtures(b)
	for _, source := range sources {
		b.Run(source.Name, func(b *testing.B) {
			b.SetBytes(int64(len(source.Data)))
			for b.Loop() {
				Scan(source.Name, source.Data)
			}
		})
	}
}

// BenchmarkTrees reports the speed for each extension in -trees.
func BenchmarkTrees(b *testing.B) {
	byExtension := map[string][]string{}
	for _, path := range sourceFiles(b) {
		byExtension[filepath.Ext(path)] = append(byExtension[filepath.Ext(path)], path)
	}
	for extension, paths := range byExtension {
		b.Run(extension, func(b *testing.B) {
			var texts [][]byte
			var size int64
			for _, path := range paths {
				text, err := os.ReadFile(path)
				if err != nil {
					b.Fatal(err)
				}
				texts, size = append(texts, text), size+int64(len(text))
			}
			b.SetBytes(size)
			for b.Loop() {
				for i, text := range texts {
					Scan(paths[i], text)
				}
			}
		})
	}
}
