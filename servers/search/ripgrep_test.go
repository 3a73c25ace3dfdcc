//go:build all

package search

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/policy"
	"cinch/internal/seeded"
	"cinch/internal/workspace"
	"cinch/servers/search/store"
)

func newWorkspace(t *testing.T) workspace.Workspace {
	if _, err := exec.LookPath("rg"); err != nil {
		t.Fatal("this test needs ripgrep")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	ws, _ := workspace.New(t.TempDir())
	return ws
}

func write(r interface{ Fatal(...any) }, path, content string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		r.Fatal(err)
	}
}

func compareWithRipgrep(r *rapid.T, ws workspace.Workspace, query string, rgFlags ...string) {
	args := grepSearchArgs{
		Query: query, IsRegexp: true, CaseSensitive: rapid.Bool().Draw(r, "case"),
		ContextLines: rapid.IntRange(0, 2).Draw(r, "context"), MaxResults: 10_000,
	}
	scope, _ := newScope(ws, policy.NewGuard(ws, nil), "", false)
	g, _ := newGrep(scope, args)
	text, _ := g.run(r.Context())
	got := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.HasPrefix(line, "[") })

	cmd := exec.Command("rg", append(rgFlags, "--no-config", "--hidden", "--no-require-git", "--no-ignore-parent", "--heading", "-n", "--sort=path", "--no-context-separator",
		fmt.Sprint("-C", args.ContextLines), map[bool]string{true: "-s", false: "-i"}[args.CaseSensitive], "-e", query)...)
	cmd.Dir = ws.Dir
	want, _ := cmd.Output() // it fails when nothing matches
	if strings.Join(got, "\n") != strings.TrimSuffix(string(want), "\n") {
		r.Fatalf("got:\n%s\nripgrep:\n%s", text, want)
	}
}

func TestGrepAgreesWithRipgrep(t *testing.T) {
	ws := newWorkspace(t)
	content := seeded.Join([]string{"ab", "AB", "k", "\u212a", "é", "É", " ", "c", "\n", "\n"}, 0, 40)
	query := seeded.Join([]string{"a", "B", "k", "é", " ", "c+", "(ab|c)", "^", "$", ".", "[^a]", `\s`, `\w`, `\W`, `\b.`, "x?", "(k c|é|bA)"}, 1, 4)
	seeded.Check(t, func(r *rapid.T) {
		for _, name := range []string{"a", "b"} {
			write(r, filepath.Join(ws.Dir, name), content.Draw(r, name))
		}
		compareWithRipgrep(r, ws, query.Draw(r, "query"))
	})
}

func TestIndexedGrepAgreesWithRipgrepUnderEdits(t *testing.T) {
	ws := newWorkspace(t)
	word := rapid.SampledFrom([]string{"needle", "NEEDLE", "haystack", "Größe", "GRÖßE", "ta\u017f\u212a", "task", "thread", "nee", "dle"})
	content := rapid.Custom(func(r *rapid.T) string {
		var text strings.Builder
		for range rapid.IntRange(0, 5).Draw(r, "parts") {
			text.WriteString(strings.Repeat("0123456 789\n", rapid.SampledFrom([]int{0, 1, 682, 683, 2000, 12_000}).Draw(r, "filler")))
			text.WriteString(word.Draw(r, "word") + rapid.SampledFrom([]string{"\n", "\n", " ", ""}).Draw(r, "end"))
		}
		return rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(r, "mark") + text.String()
	})
	name := rapid.SampledFrom([]string{"a/f", "a/g", "b/f", "b/c/f", "f"})
	query := rapid.SampledFrom([]string{"needle", "größe", "task", "hay.*ack|thread", `^nee(dle)?\b`, "(needle|task) ", `[dt](le|ask)$`})
	multiline := rapid.SampledFrom([]string{`needle\n0`, `9\n(task|größe)`, `needle\n+\w*stack`})
	// New ballast makes the changes worth a segment.
	ballast := strings.Repeat("\x00", 17<<20)
	root := rootAt(ws, ws.Dir)
	defer root.stop()
	round := 0
	seeded.Check(t, func(r *rapid.T) {
		for range 3 {
			write(r, filepath.Join(ws.Dir, name.Draw(r, "name")), content.Draw(r, "content"))
		}
		if round++; round%3 == 1 {
			write(r, filepath.Join(ws.Dir, "ballast"), ballast)
			if err := root.grams.Save(r.Context(), root.tree, store.Job{Hides: func(string) bool { return false }, CacheBytes: 1 << 30}); err != nil || root.grams.IsEmpty() {
				r.Fatal("no index was built: ", err)
			}
			root.tree.Watch(r.Context())
		}
		change := rapid.SampledFrom([]string{"true", "sed -i s/needle/thread/ a/f", "mv a t; mv b a; mv t b", "echo a/ >.gitignore", "rm .gitignore", "echo task >>f"})
		cmd := exec.Command("sh", "-c", change.Draw(r, "change"))
		cmd.Dir = ws.Dir
		_ = cmd.Run() // what it names may not be there
		compareWithRipgrep(r, ws, query.Draw(r, "query"))
		compareWithRipgrep(r, ws, multiline.Draw(r, "multiline"), "-U")
	})
}
