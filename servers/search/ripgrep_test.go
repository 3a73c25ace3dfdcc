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

	"cinch/internal/seeded"
	"cinch/internal/workspace"
)

func TestGrepAgreesWithRipgrep(t *testing.T) {
	if _, err := exec.LookPath("rg"); err != nil {
		t.Fatal("this test needs ripgrep")
	}
	ws, _ := workspace.New(t.TempDir())
	content := seeded.Join([]string{"ab", "AB", "k", "\u212a", "é", "É", " ", "c", "\n", "\n"}, 0, 40)
	query := seeded.Join([]string{"a", "B", "k", "é", " ", "c+", "(ab|c)", "^", "$", ".", "[^a]", `\s`, "x?", "(k c|é|bA)"}, 1, 4)
	seeded.Check(t, func(r *rapid.T) {
		for _, name := range []string{"a", "b"} {
			if err := os.WriteFile(filepath.Join(ws.Dir, name), []byte(content.Draw(r, name)), 0o644); err != nil {
				r.Fatal(err)
			}
		}
		args := grepSearchArgs{
			Query: query.Draw(r, "query"), IsRegexp: true, CaseSensitive: rapid.Bool().Draw(r, "case"),
			ContextLines: rapid.IntRange(0, 2).Draw(r, "context"), MaxResults: 1000, Output: "lines",
		}
		pattern, _ := compilePattern(args.Query, true, args.CaseSensitive)
		scope, _ := newScope(ws, "", false)
		g := &grep{grepSearchArgs: args, pattern: pattern, scope: scope, hides: func(string) bool { return false }}
		got := slices.DeleteFunc(strings.Split(g.run(t.Context()), "\n"), func(line string) bool { return strings.HasPrefix(line, "[") })

		cmd := exec.Command("rg", "--no-config", "--heading", "-n", "--sort=path", "--no-context-separator", fmt.Sprint("-C", args.ContextLines),
			map[bool]string{true: "-s", false: "-i"}[args.CaseSensitive], "-e", args.Query, "a", "b")
		cmd.Dir = ws.Dir
		want, _ := cmd.Output() // it fails when nothing matches
		if strings.Join(got, "\n") != strings.TrimSuffix(string(want), "\n") {
			r.Fatalf("got:\n%s\nripgrep:\n%s", strings.Join(got, "\n"), want)
		}
	})
}
