//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// editCase is a line of testdata/edits.jsonl, whose cases are model-labelled.
// With no After the edit must be refused.
type editCase struct {
	Name, Before, Old, New, Encoding, Link, Mode string
	After                                        *string
}

var encodings = map[string]encoding.Encoding{
	"": unicode.UTF8, "utf-8-sig": unicode.UTF8BOM, "latin-1": charmap.ISO8859_1,
	"utf-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf-16-be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

func TestEditCases(t *testing.T) {
	p := newProject(t, nil)
	w := p.connect("fs")
	cases, err := os.ReadFile("testdata/edits.jsonl")
	must(t, err)
	for i, line := range strings.Split(strings.TrimSpace(string(cases)), "\n") {
		var c editCase
		must(t, json.Unmarshal([]byte(line), &c))
		before, _ := encodings[c.Encoding].NewEncoder().String(c.Before)
		want, _ := encodings[c.Encoding].NewEncoder().String(*cmp.Or(c.After, &c.Before))
		file, name := fmt.Sprintf("%d.txt", i), fmt.Sprintf("%d.txt", i)
		mode, _ := strconv.ParseUint(cmp.Or(c.Mode, "644"), 8, 32)
		p.write(file, before)
		must(t, os.Chmod(p.path(file), os.FileMode(mode)))
		if link := map[string]func(string, string) error{"symbolic": os.Symlink, "hard": os.Link}[c.Link]; link != nil {
			name += ".link"
			must(t, link(p.path(file), p.path(name)))
		}
		r := w.call("replace_string_in_file", object{"filePath": name, "oldString": c.Old, "newString": c.New})
		got, _ := os.ReadFile(p.path(file))
		edited, _ := os.Stat(p.path(name))
		real, _ := os.Stat(p.path(file))
		if string(got) != want || r.failed != (c.After == nil) || !os.SameFile(edited, real) || real.Mode() != os.FileMode(mode) {
			t.Errorf("%s: got %q with mode %v, want %q\n%s", c.Name, got, real.Mode(), want, r.text)
		}
	}
}

func replace(file, old, replacement string) object {
	return object{"filePath": file, "oldString": old, "newString": replacement}
}

func TestEditResults(t *testing.T) {
	p := newProject(t, map[string]string{"a.py": "def f():\n    retries = 3\n    go()\n\n\n\ndef g():\n    go()\n", "crlf.txt": "\uFEFFa\r\nb\r\n"})
	w := p.connect("fs")
	w.call("replace_string_in_file", replace("a.py", "go()", "x")).fails("at lines 3, 8", "replaceAll")
	w.call("replace_string_in_file", replace("a.py", "def f():\n    retries = 5", "x")).fails("line 2 differs", "1:def f():\n2:    retries = 3")
	w.call("replace_string_in_file", replace("a.py", "retries", "retries")).fails("changes nothing")
	w.call("replace_string_in_file", replace("b.py", "a", "b")).fails("does not exist")
	r := w.call("replace_string_in_file", replace("a.py", "\tretries = 3", "\tretries = 4"))
	r.is("Edited a.py (matched apart from indentation).\n1:def f():\n2:    retries = 4\n3:    go()\n4:")
	if diff := r.raw["_meta"].(object)["cinch/diff"].(string); !strings.Contains(diff, "-    retries = 3\n+    retries = 4\n") {
		t.Errorf("the diff is %q", diff)
	}
	w.call("replace_string_in_file", object{"filePath": "a.py", "oldString": "go()", "newString": "run()", "replaceAll": true}).says("2 places", "8:    run()")

	w.call("create_file", object{"filePath": "crlf.txt", "content": "c\n"}).fails("overwrite")
	w.call("create_file", object{"filePath": "crlf.txt", "content": "c\nd\n", "overwrite": true}).says()
	p.holds("crlf.txt", "\uFEFFc\r\nd\r\n")
	w.call("create_file", object{"filePath": "crlf.txt", "content": "\uFEFFc\nd\n", "overwrite": true}).says()
	p.holds("crlf.txt", "\uFEFFc\nd\n")
	w.call("create_file", object{"filePath": "x/y/empty", "content": ""}).is("Created x/y/empty (0 lines).")
	w.call("create_file", object{"filePath": "x/y/empty", "content": "filled"}).says()
	w.call("create_file", object{"filePath": "x/y/empty/z", "content": ""}).fails("not a directory")
	w.call("create_file", object{"filePath": "x", "content": ""}).fails("is a folder")

	must(t, os.Truncate(p.path("a.py"), 65<<20))
	w.call("replace_string_in_file", replace("a.py", "def", "x")).fails("limit of 64 MiB")
}

func TestAllOrNothing(t *testing.T) {
	p := newProject(t, map[string]string{"a": "one\n", "b": "two\r\nend", "c": "three\n", "run.sh": "echo\n"})
	p.sh("chmod 751 run.sh; ln -s c link; ln a twin")
	w := p.connect("fs")
	several := func(items ...object) result {
		return w.call("multi_replace_string_in_file", object{"replacements": items})
	}
	patch := func(text string) result { return w.call("apply_patch", object{"input": text}) }

	several(replace("a", "one", "1"), replace("b", "missing", "2")).fails("replacement 2 of 2")
	several(replace("a", "one", "1"), replace("twin", "one", "2")).fails("are one file")
	patch("*** Add File: new/d\n+x\n*** Delete File: c\n*** Update File: a\n-missing\n+x").fails("hunk 1")
	patch("*** Add File: a\n+x").fails("already exists")
	patch("*** Update File: a\n*** Move to: b").fails("already exists")
	patch("*** Delete File: a\n*** Add File: ./a\n+x").fails("twice")
	patch("*** Add File: d\n+x\n*** Add File: d/e\n+x").fails("cannot both be files")
	if got := p.sh("cat a c; ls -A"); got != "one\nthree\na\nb\nc\nlink\nrun.sh\ntwin\n" {
		t.Fatalf("failed calls left:\n%s", got)
	}

	several(replace("a", "one", "1"), replace("./a", "1", "uno")).says()
	p.holds("twin", "uno\n")
	patch("*** Begin Patch\n*** Add File: new/d\n+x\n\n+y\n*** Delete File: link\n*** Update File: b\n@@\n two\n-end\n+fin\n+is\n*** End of File\n"+
		"*** Update File: run.sh\n*** Move to: bin/run.sh\n-echo\n+echo hi\n*** End Patch").says("Created new/d", "Deleted link", "Moved run.sh to bin/run.sh")
	p.holds("new/d", "x\n\ny\n")
	p.holds("b", "two\r\nfin\r\nis")
	if got := p.sh("cat c; bin/run.sh; ls -A"); got != "three\nhi\na\nb\nbin\nc\nnew\ntwin\n" {
		t.Errorf("the patch left:\n%s", got)
	}
}

func TestParallelEditsAllLand(t *testing.T) {
	const count = 30
	var before, after string
	for i := range 2 * count {
		before, after = before+fmt.Sprintf("<%d>\n", i), after+fmt.Sprintf("[%d]\n", i)
	}
	p := newProject(t, map[string]string{"a": before})
	servers := []*wire{p.connect("fs"), p.connect("fs")}
	for i := range 2 * count {
		servers[i%2].begin("tools/call", object{"name": "replace_string_in_file", "arguments": replace("a", fmt.Sprintf("<%d>", i), fmt.Sprintf("[%d]", i))})
	}
	for i := range 2 * count {
		servers[i%2].result(servers[i%2].reply()["result"].(object)).says()
	}
	p.holds("a", after)
}

// A limit on file size stands in for a full disk.
func TestWriteThatCannotFinish(t *testing.T) {
	p := newProject(t, map[string]string{"plain": "old\n", "linked": "old\n", "small": "old\n"})
	p.sh("ln linked twin")
	for _, name := range []string{"plain", "linked"} {
		arguments, _ := json.Marshal(object{"replacements": []object{replace("small", "old", "new"), replace(name, "old", strings.Repeat("x", 20_000))}})
		p.write("../home/mcp.json", `{"servers": {"fs": {"command": "../home/cinch-fs"}}}`)
		p.write("../home/cinch-fs", "#!/bin/sh\nulimit -f 16\nexec cinch-fs\n")
		p.sh("chmod +x ../home/cinch-fs")
		out, err := p.command("cinch", "call", "--mcp-config", "../home/mcp.json", "multi_replace_string_in_file", string(arguments)).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "file too large") {
			t.Errorf("%s: %v: %s", name, err, out)
		}
	}
	if got := p.sh("cat *; ls -A"); got != "old\nold\nold\nold\nlinked\nplain\nsmall\ntwin\n" {
		t.Errorf("failed writes left:\n%s", got)
	}
}

func TestRead(t *testing.T) {
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	p := newProject(t, map[string]string{
		"many": strings.Repeat("x\n", 5000), "wide": strings.Repeat(strings.Repeat("w", 99)+"\n", 1000), "empty": "",
		"long": strings.Repeat("é", 200_000) + "END\r\nnext", "utf16": "\xff\xfea\x00\r\x00\n\x00\xe9\x00", "latin": "caf\xe9\n",
		"binary": "\x7fELF\x00\x01", "picture.png": picture.String(), "re\u0301sume\u0301 9\u202fAM/a.txt": "found",
		".gitignore": "build/\n", "build/out": "",
	})
	p.sh("mkfifo pipe; ln -s loop loop")
	w := p.connect("fs", "--allow", "read:/dev/zero")
	read := func(name string, more ...any) result {
		arguments := object{"filePath": name}
		for i := 0; i < len(more); i += 2 {
			arguments[more[i].(string)] = more[i+1]
		}
		return w.call("read_file", arguments)
	}
	read("many").says("2000:x\n[Lines 1-2000 of 5000. Continue with startLine=2001.]")
	read("many", "startLine", 5000, "endLine", 4999).is("4999:x\n5000:x")
	read("many", "startLine", 6000).is("[The file has only 5000 lines.]")
	read("wide").says("299:w", "[Lines 1-299 of 1000. Continue with startLine=300.]")
	read("empty").is("[The file is empty.]")
	read("long").says("é\n[Line 1 is cut after 2000 of 400003 bytes", "startColumn=2001.]\n2:next")
	read("long", "startLine", 1, "endLine", 1, "startColumn", 399_999).says("1:éEND\n")
	read("utf16").is("1:a\n2:é")
	read("latin").says("1:caf\uFFFD", "not UTF-8")
	read("binary").says("binary file of 6 bytes")
	read("résumé 9 AM/a.txt").is("1:found")
	read("file://" + p.path("latin")).says("caf")
	read("pipe").fails("named pipe")
	read("/dev/zero").fails("device")
	read("loop").fails("loops")
	read("build").fails("list_dir")
	if content := read("picture.png").says("image/png").raw["content"].([]any); content[1].(object)["type"] != "image" {
		t.Errorf("got %v", content)
	}
	w.call("list_dir", object{"path": "."}).says(".gitignore\nbinary\nempty\n", "AM/\n", "[Ignored by git: build/]")
	w.call("list_dir", object{"path": "build"}).is("out")
	w.call("list_dir", object{"path": "pipe"}).fails("not a folder")
}

func TestPathsThatAsk(t *testing.T) {
	p := newProject(t, map[string]string{
		".env": "TOKEN=hunter2\n", "../outside/real": "hunter2\n", "notes": "text\n", "../project-twin/a": "",
		".mcp.json":            `{"mcpServers": {"a": {"command": "node", "args": ["${CLAUDE_PROJECT_DIR}/tools/server.js"]}}}`,
		".github/hooks/a.json": `{"hooks": {"Stop": [{"type": "command", "bash": "cd scripts && ./check.sh --fast"}]}}`,
	})
	p.sh("ln -s ../outside out; ln -s .env innocent; ln -s ../outside/new dangling; ln -s notes .env.local")
	w := p.connect("fs")
	for _, name := range []string{".env", ".ENV", ".env~", "#.env#", "sub/.env.production", "innocent", ".env.local", ".git/config", "out/real", "out/../outside/real", "../project-twin/a", "~/.ssh/config"} {
		w.call("read_file", object{"filePath": name}).fails("needs approval")
	}
	for _, name := range []string{".git/hooks/pre-commit", "sub/package.json", ".vscode/tasks.json", "mcp.json", ".cinch/settings.json", "tools/server.js", "scripts/check.sh", "dangling", "out/new"} {
		w.call("create_file", object{"filePath": name, "content": "x"}).fails("needs approval")
	}
	for _, name := range []string{".env.example", "src/environment.go", "tools/other.js", "README.md", ".gitignore"} {
		w.call("create_file", object{"filePath": name, "content": "x"}).says("Created")
	}
	w.call("apply_patch", object{"input": "*** Update File: .env\n*** Move to: plain"}).fails("needs approval")

	// A refusal is the same whether or not the file exists, or holds the text.
	for _, name := range []string{".env", "../outside/real"} {
		refusal := w.call("replace_string_in_file", replace(name, "hunter2", "x")).fails().text
		w.call("replace_string_in_file", replace(name, "hunter3", "x")).fails(refusal)
		must(t, os.Remove(p.path(name)))
		w.call("replace_string_in_file", replace(name, "hunter2", "x")).fails(refusal)
	}
}
