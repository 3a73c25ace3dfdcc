package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

func write(t interface{ Fatal(...any) }, path, content string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// isolate gives a test a home folder of its own, and returns an empty workspace.
func isolate(t *testing.T) Workspace {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	ws, err := New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return ws
}

func ignoredBelow(t *testing.T, ws Workspace, dir string) (all, ignored []string) {
	err := ws.Folder(dir).Walk(t.Context(), func(entry Entry, err error) error {
		if all = append(all, ws.Name(entry.Path)); entry.Ignored {
			ignored = append(ignored, ws.Name(entry.Path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all, ignored
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	ws := isolate(t)
	if out, err := exec.Command("git", "init", "-q", ws.Dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "b/c.d/", "ab/"} {
		for _, name := range []string{"c", "a.d", "abc", "é", "c++", "(a)", "$a", "a b", "a ", "#a", "!a", "*", "?", "[a]", "]", "-", "7", `\`} {
			write(t, filepath.Join(ws.Dir, dir, name), "")
		}
	}
	segment := rapid.OneOf(rapid.SampledFrom([]string{"**", "*", "a", "b", "c"}), seeded.Join([]string{
		"a", "b", "c", ".d", "é", "+", "(", ")", "$", " ", "#", "]", "-", "*", "?", "??", `\ `, `\#`, `\!`, `\*`, `\?`, `\[`, `\\`, `\a`, `\`,
		"[ab]", "[!a]", "[^c]", "[a-c]", "[c-a]", "[]-]", "[*]", "[", "[[:digit:]]", "[[:punct:]a]", "[[:nope:]]", `[\]]`, "[é]",
	}, 1, 3).Filter(func(s string) bool { return !strings.Contains(s, "**") })) // git versions differ about a**/b
	rule := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "", "!", "/", "!/"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(segment, 1, 3).Draw(t, "segments"), "/") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", "  \n", "\r\n"}).Draw(t, "end")
	})
	files := []string{
		filepath.Join(ws.Dir, ".gitignore"), filepath.Join(ws.Dir, "a", ".gitignore"),
		filepath.Join(ws.Dir, ".git", "info", "exclude"), filepath.Join(os.Getenv("HOME"), ".config", "git", "ignore"),
	}
	tracked := []string{"a/b/c", "b/c.d/abc", "a.d"}
	if out, err := exec.Command("git", append([]string{"-C", ws.Dir, "add"}, tracked...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	seeded.Check(t, func(r *rapid.T) {
		for _, file := range files {
			write(r, file, rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(r, "mark")+strings.Join(rapid.SliceOfN(rule, 0, 4).Draw(r, "rules"), ""))
		}
		all, got := ignoredBelow(t, ws, ws.Dir)
		cmd := exec.Command("git", "check-ignore", "-z", "--stdin", "--no-index")
		cmd.Dir, cmd.Stdin = ws.Dir, strings.NewReader(strings.Join(all, "\x00"))
		out, _ := cmd.Output() // it fails when nothing is ignored
		want := strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
		for _, name := range all {
			isTracked := slices.ContainsFunc(tracked, func(file string) bool { return Within(name, file) })
			if ignored := slices.Contains(want, name) && !isTracked; slices.Contains(got, name) != ignored {
				r.Fatalf("%q: git ignores it: %t", name, ignored)
			}
		}
	})
}

func TestIgnoreAcrossFolders(t *testing.T) {
	ws := isolate(t)
	for name, content := range map[string]string{
		".gitignore": "*.log\nbuild/\n", "src/a.log": "", "src/a.go": "", "build/b.log": "", "inner/.git/HEAD": "", "inner/c.log": "",
	} {
		write(t, filepath.Join(ws.Dir, name), content)
	}
	for dir, want := range map[string][]string{
		".":     {"build", "build/b.log", "src/a.log"}, // outside git too; a repository starts afresh
		"src":   {"src/a.log"},
		"build": nil, // it was asked for by name
	} {
		if _, got := ignoredBelow(t, ws, filepath.Join(ws.Dir, dir)); !slices.Equal(got, want) {
			t.Errorf("below %s: %q are ignored, want %q", dir, got, want)
		}
	}
}

func FuzzIgnoreRules(f *testing.F) {
	f.Add("a/**/[!b-d]?\\ \n![[:alpha:]]*/", "a/b/c")
	f.Fuzz(func(t *testing.T, rules, name string) {
		for _, rule := range parseIgnoreRules(rules) {
			rule.matches(name)
		}
		var escaped strings.Builder
		for i := range len(name) {
			escaped.Write([]byte{'\\', name[i]})
		}
		if name != "" && !strings.Contains(name, "/") && !compileIgnorePattern(escaped.String())(name) {
			t.Errorf("%q does not match its own escaped spelling", name)
		}
	})
}
