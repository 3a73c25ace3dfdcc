package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSearch(t *testing.T) {
	p := newProject(t, map[string]string{
		"a.go": "one\nNeedle two\nthree\nfour\nfive\nneedle(six)\n", "src/b.go": "x\r\nneedle\r\ny\r\n", "src/deep/c.txt": "needle",
		"mac.txt": "first\rsecond\r", "app/[id]/a,b.ts": "route", ".hidden": "needle", ".env": "needle", "binary": "needle\x00", "utf16.txt": "\xff\xfew\x00i\x00d\x00e\x00",
		".gitignore": "build/\n*.log\n", "build/out.go": "needle built", "x.log": "needle", "../outside/o.go": "needle",
		"big/minified": strings.Repeat("a", 50_000) + "haystack" + strings.Repeat("b", 50_000), "big/many": strings.Repeat("straw and more straw\n", 5000),
	})
	p.sh("git init -q; ln -s ../outside link; ln -s ../outside/o.go link.go; mkfifo pipe")
	w := p.connect("search")
	grep := func(arguments object) result { return w.call("grep_search", arguments) }
	find := func(query string) result { return w.call("file_search", object{"query": query}) }

	grep(object{"query": "needle", "output": "files"}).is(".hidden\na.go\nsrc/b.go\nsrc/deep/c.txt")
	grep(object{"query": "needle", "includePattern": "*.go"}).is("a.go\n2:Needle two\n6:needle(six)\n\nsrc/b.go\n2:needle")
	grep(object{"query": "needle", "includePattern": "a.go", "contextLines": 1}).is("a.go\n1-one\n2:Needle two\n3-three\n5-five\n6:needle(six)")
	grep(object{"query": "needle", "includePattern": "*.{go,txt}, .hidden", "caseSensitive": true, "output": "count"}).is(".hidden:1\na.go:1\nsrc/b.go:1\nsrc/deep/c.txt:1")
	grep(object{"query": "needle("}).is("a.go\n6:needle(six)")
	grep(object{"query": `^needle$`, "isRegexp": true, "includePattern": "src/*.go"}).is("src/b.go\n2:needle")
	grep(object{"query": "x\nneedle"}).is("src/b.go\n1:x\n2:needle")
	grep(object{"query": "wide"}).is("utf16.txt\n1:wide")

	grep(object{"query": "second"}).is("mac.txt\n2:second")
	grep(object{"query": `e\r$`, "isRegexp": true}).is("src/b.go\n2:needle")
	grep(object{"query": "needle", "includePattern": "*.go, !src/**", "output": "files"}).is("a.go")
	grep(object{"query": "needle", "includePattern": "!*.go", "output": "files"}).is(".hidden\nsrc/deep/c.txt")
	grep(object{"query": "route", "includePattern": "[id]/*.ts"}).is("app/[id]/a,b.ts\n1:route")
	grep(object{"query": "route", "includePattern": "app/[id]/a,b.ts"}).is("app/[id]/a,b.ts\n1:route")
	grep(object{"query": "needle", "includePattern": "binary"}).says("as it is binary")
	grep(object{"query": "needle", "includePattern": "link/**"}).fails("needs approval")

	grep(object{"query": "built"}).says("No line matches", "build/, x.log", "includeIgnoredFiles")
	grep(object{"query": "built", "includeIgnoredFiles": true}).says("build/out.go")
	grep(object{"query": "built", "includePattern": "build/**"}).says("build/out.go")
	grep(object{"query": "needle", "includePattern": "*.rs"}).says("No file matches includePattern")
	grep(object{"query": "needle", "includePattern": ".env"}).fails("needs approval")
	grep(object{"query": "needle", "includePattern": "../outside"}).fails("needs approval")
	grep(object{"query": "one|two"}).says("Set isRegexp")
	grep(object{"query": "needle(", "isRegexp": true}).fails("missing closing )")
	grep(object{"query": "needle", "output": "names"}).fails("one of lines, files, count")

	grep(object{"query": "needle", "maxResults": 2}).says("2:Needle two\n\n[Cut after 2 results of 5, in 4 files.")
	grep(object{"query": "straw", "maxResults": 5000}).says("[Cut after 1", "over 500 more")
	grep(object{"query": "needle", "output": "count", "maxResults": 1}).says("1 of 4 files, which hold 5 matching lines")
	if r := grep(object{"query": "haystack"}).says("[...]a", "ahaystackb", "b[...]"); len(r.text) > 500 {
		t.Errorf("a long line gave %d bytes", len(r.text))
	}

	find("*.go").is("a.go\nsrc/b.go\n[Links that match: link.go]")
	find("./a*").is("a.go")
	find("deep/").is("src/deep/c.txt")
	find(p.dir + "/src/**").is("src/b.go\nsrc/deep/c.txt")
	find("*.log").says("No file matches", "includeIgnoredFiles")
	find("[").fails("unclosed")
	w.call("file_search", object{"query": "*.go", "maxResults": 1}).says("a.go\n[1 of 2 files")

	p.sh("git add -f x.log build/out.go; echo needle >build/other.go")
	grep(object{"query": "needle", "includePattern": "*.log, *t*.go", "output": "files"}).is("build/out.go\nx.log")
	p.sh("git rm -q --cached x.log")
	find("*.log").says("No file matches")

	p.sh(`mkdir .venv; echo '*' >.venv/.gitignore; echo needle >.venv/lib; git config include.path more; echo '*.txt' >../outside/ignore`)
	grep(object{"query": "needle", "includePattern": ".venv"}).is(".venv/lib\n1:needle")
	p.sh("git config -f .git/more core.excludesFile ../outside/ignore")
	find("c.txt").says("No file matches")
}

// newLargeProject has enough files to be worth an index.
func newLargeProject(t *testing.T) *project {
	p := newProject(t, map[string]string{".env": "SWORDFISH", "a.txt": "alpha"})
	for i := range 1100 {
		p.write(fmt.Sprintf("d%d/f%d.txt", i%10, i), fmt.Sprintf("word%04d\n", i))
	}
	return p
}

func (p *project) segments() []string {
	found, _ := filepath.Glob(filepath.Join(p.home, ".cache", "cinch", "search", "*", "*.segment"))
	return found
}

func TestSearchStaysRightAroundItsIndex(t *testing.T) {
	p := newLargeProject(t)
	p.sh("git init -q -b main; git add a.txt; git commit -qm one; git switch -qc other; echo bravo >a.txt; git commit -qam two")
	w := p.connect("search")
	files := func(query string) result { return w.call("grep_search", object{"query": query, "output": "files"}) }
	files("word0123").is("d3/f123.txt")
	eventually(t, "the index is built", func() bool { return len(p.segments()) > 0 })

	p.sh("git switch -q main; sed -i s/word/term/ d3/f123.txt; mv d4 moved; ln d5/f5.txt ../outside/link; echo linked >>../outside/link")
	files("alpha").is("a.txt")
	files("term0123").is("d3/f123.txt")
	files("word0124").is("moved/f124.txt")
	files("linked").is("d5/f5.txt")
	denied := p.connect("search", "--deny", "read:d7/**") // those files are in the index
	denied.call("grep_search", object{"query": "word0007"}).is(denied.call("grep_search", object{"query": "nowhere"}).text)
	files("swordfish").says("No line matches", "may hold secrets")

	for _, path := range p.segments() {
		info, err := os.Stat(path)
		must(t, err)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		_, err = file.Write(make([]byte, info.Size()/2)) // zeros would rule every file out
		must(t, errors.Join(err, file.Close()))
	}
	for i := 500; i < 504; i++ {
		files(fmt.Sprint("word0", i)).is(fmt.Sprintf("d%d/f%d.txt", i%10, i))
	}
}

func TestIndexCommand(t *testing.T) {
	p := newLargeProject(t)
	if out := p.sh("cinch-search index ../outside"); !strings.Contains(out, "need no index") || len(p.segments()) > 0 {
		t.Errorf("an empty folder gave %q", out)
	}
	if out := p.sh("cinch-search index"); !strings.Contains(out, "1102 files") || len(p.segments()) == 0 {
		t.Errorf("got %q", out)
	}
	p.connect("search").call("grep_search", object{"query": "word1099"}).is("d9/f1099.txt\n1:word1099")
}

func TestSearchServesSeveralRoots(t *testing.T) {
	p := newProject(t, map[string]string{"a.txt": "needle", "../outside/b.txt": "needle"})
	w := p.connect("search", "--root", p.dir, "--root", p.outside)
	w.call("grep_search", object{"query": "needle", "output": "files"}).is("a.txt\n" + p.outside + "/b.txt")
	w.call("file_search", object{"query": p.outside + "/*"}).is(p.outside + "/b.txt")
	for _, exclusion := range []string{p.outside + "/b.txt", "../outside", "../outside/*.txt"} {
		w.call("file_search", object{"query": "*.txt, !./b.txt, !" + exclusion}).is("a.txt")
	}

	p.sh("git init -q; echo .wt >.gitignore; git add .; git commit -qm one; git worktree add -q .wt/x")
	p.connect("search", "--root", p.dir, "--root", p.path(".wt/x")).call("file_search", object{"query": "a.txt"}).is("a.txt\n.wt/x/a.txt")
}
