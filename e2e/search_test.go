package e2e

import (
	"strings"
	"testing"
)

func TestSearch(t *testing.T) {
	p := newProject(t, map[string]string{
		"a.go": "one\nNeedle two\nthree\nfour\nfive\nneedle(six)\n", "src/b.go": "x\r\nneedle\r\ny\r\n", "src/deep/c.txt": "needle",
		".hidden": "needle", ".env": "needle", "binary": "needle\x00", "utf16.txt": "\xff\xfew\x00i\x00d\x00e\x00",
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

	grep(object{"query": "built"}).says("No line matches", "includeIgnoredFiles")
	grep(object{"query": "built", "includeIgnoredFiles": true}).says("build/out.go")
	grep(object{"query": "built", "includePattern": "build/**"}).says("build/out.go")
	grep(object{"query": "needle", "includePattern": "*.rs"}).says("No file matches includePattern")
	grep(object{"query": "needle", "includePattern": ".env"}).fails("needs approval")
	grep(object{"query": "needle", "includePattern": "../outside"}).fails("needs approval")
	grep(object{"query": "one|two"}).says("Set isRegexp")
	grep(object{"query": "needle(", "isRegexp": true}).fails("missing closing )")
	grep(object{"query": "needle", "output": "names"}).fails("one of lines, files, count")

	grep(object{"query": "needle", "maxResults": 2}).says("2:Needle two\n\n[Cut after 2 results")
	grep(object{"query": "straw", "maxResults": 5000}).says("[Cut after 1")
	if r := grep(object{"query": "haystack"}).says("[...]a", "ahaystackb", "b[...]"); len(r.text) > 500 {
		t.Errorf("a long line gave %d bytes", len(r.text))
	}

	find("*.go").is("a.go\nlink.go\nsrc/b.go")
	find("./*.go").is("a.go\nlink.go")
	find("deep/").is("src/deep/c.txt")
	find(p.dir + "/src/**").is("src/b.go\nsrc/deep/c.txt")
	find("*.log").says("No file matches", "includeIgnoredFiles")
	find("[").fails("unclosed")
	w.call("file_search", object{"query": "*.go", "maxResults": 1}).says("a.go\n[1 of 3 files")
}
