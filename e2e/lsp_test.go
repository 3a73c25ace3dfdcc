package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
)

func (w *wire) errors(paths ...string) result {
	w.Helper()
	return w.call("get_errors", object{"filePaths": paths})
}

func (w *wire) usages(symbol, path string) result {
	w.Helper()
	return w.call("list_code_usages", object{"symbol": symbol, "filePath": path})
}

func (w *wire) news() result {
	w.Helper()
	text, _ := w.request("resources/read", object{"uri": "cinch://context"})["contents"].([]any)[0].(object)["text"].(string)
	return result{w: w, text: text}
}

var stillChecking = regexp.MustCompile(`\[\S+ is still checking.*`)

// awaitNews reads again for as long as a server is too slow.
func (w *wire) awaitNews() (r result) {
	w.Helper()
	eventually(w.T, "the news is complete", func() bool {
		text := w.news().text
		r = result{w: w, text: r.text + stillChecking.ReplaceAllString(text, "")}
		return !stillChecking.MatchString(text)
	})
	return r
}

const lspConfig = "../home/.config/cinch/lsp.json"

// useFake installs the fake language server, with more fields for its definition.
func (p *project) useFake(manner string, fields object) *project {
	self, err := os.Executable()
	must(p.T, err)
	tools := p.path("../home/bin")
	if os.Mkdir(tools, 0o755) == nil {
		must(p.T, os.Symlink(self, tools+"/fake"))
		p.env = append(p.env, "PATH=.:"+tools+":"+bin+":"+os.Getenv("PATH"))
	}
	definition := object{"command": []string{"fake", fakeArgument, manner}, "install": "get fake", "files": object{".fk": "fake"}, "quietMs": 0}
	switch manner {
	case "project":
		definition["diagnostics"], definition["roots"] = "project", []string{"fake.toml"}
		p.write("fake.toml", "")
	case "unversioned":
		delete(definition, "quietMs")
	}
	maps.Copy(definition, fields)
	text, _ := json.Marshal(object{"servers": object{"fake": definition}})
	p.write(lspConfig, string(text))
	return p
}

func (p *project) connectLSP(flags ...string) *wire {
	return p.connect("lsp", append(flags, "--allow", "exec:fake")...)
}

// started is what the fake server in a folder said of itself: its id, and its environment.
func (p *project) started(dir string) string {
	text, _ := os.ReadFile(p.path(dir + "/started"))
	return string(text)
}

const noErrors = "No errors or warnings."

func TestErrorsAreCurrent(t *testing.T) {
	for _, manner := range []string{"pull", "versioned", "unversioned", "project"} {
		t.Run(manner, func(t *testing.T) {
			p := newProject(t, map[string]string{"a.fk": "\ufeffé😀 odd one\r\n😀😀 bad two\r\n", "b.fk": "import lib\n", "lib.fk": ""})
			w := p.useFake(manner, nil).connectLSP()
			w.errors("a.fk").is("a.fk:2:8: error: bad two\na.fk:1:8: warning: odd one")
			p.write("a.fk", "")
			w.errors("a.fk", "b.fk").is(noErrors)
			p.write("lib.fk", "private")
			w.errors("b.fk").is(`b.fk:1:8: error: cannot import "private"`)
			p.write("lib.fk", "public!")
			w.errors("b.fk").is(noErrors)
			must(t, os.Remove(p.path("lib.fk")))
			w.errors("b.fk").says("cannot import")
			w.errors("lib.fk").fails("Not checked: lib.fk: no such file")
		})
	}
}

func TestErrorsOfFolders(t *testing.T) {
	files := map[string]string{"a.fk": "bad a", "sub/fake.toml": "", "sub/b.fk": "bad b", "gen/c.fk": "bad c", ".gitignore": "gen", "notes.txt": "", "wide.fk": "\xff\xfeb\x00a\x00d\x00 \x00w\x00"}
	p := newProject(t, files).useFake("pull", object{"roots": []string{"fake.toml"}})
	w := p.connectLSP()
	w.errors().is("a.fk:1:5: error: bad a\nwide.fk:1:5: error: bad w\n[fake checked 2 files in ./.]\n" +
		"[Not checked: 1 file for fake, such as sub/b.fk. Name one to start its language server.]")
	w.errors("sub").is("sub/b.fk:1:5: error: bad b\n[fake checked 1 file in sub/.]")
	if p.started("sub") == "" {
		t.Error("the nested project has no server of its own")
	}
	w.errors().says("bad a", "bad b")
	w.errors("gen/c.fk", "wide.fk").says("bad c", "wide.fk is in UTF-16")
	w.errors("notes.txt").fails("no language server is set up")
	w.errors("nowhere/").fails("nowhere does not exist")
	w.errors("../outside/o.fk").fails("outside the workspace")

	for i := range 210 {
		p.write(fmt.Sprintf("many/%d.fk", i), "odd first\nbad "+strings.Repeat("x", 2000))
	}
	r := w.errors("many").says("[Not shown: ", " errors and 200 warnings in ", "Not checked: 10 of the 210 files")
	r.lacks("warning: ")
	r.lacks("bytes were cut")
}

func TestNews(t *testing.T) {
	for _, manner := range []string{"pull", "versioned", "project"} {
		t.Run(manner, func(t *testing.T) {
			p := newProject(t, map[string]string{"a.fk": "bad old\n", "user.fk": "import lib\n", "lib.fk": "", "untouched.fk": "bad before"})
			w := p.useFake(manner, nil).connectLSP()
			const heading = "fake finds errors that you have not seen yet:\n"
			w.news().is("")
			w.errors("a.fk").says("bad old")
			w.awaitNews().is("")
			p.write("a.fk", "\n\nbad old\nodd warning\n")
			w.awaitNews().is("")
			p.write("a.fk", "bad old\nbad old\n")
			w.awaitNews().is(heading + "a.fk:2:5: error: bad old")
			p.write("a.fk", "")
			w.awaitNews().is("")
			p.write("a.fk", "bad old\n")
			w.awaitNews().is(heading + "a.fk:1:5: error: bad old")

			p.write("lib.fk", "private")
			w.errors("lib.fk").says(noErrors)
			w.awaitNews().opens(heading + `user.fk:1:8: error: cannot import "private"`).lacks("untouched")

			p.write("hold", "")
			p.write("new.fk", "bad late")
			if first := w.news().opens("[fake is still checking "); w.news().opens("[fake is still checking").text == first.text {
				t.Errorf("it repeated %s", first.text)
			}
			must(t, os.Remove(p.path("hold")))
			w.awaitNews().is(heading + "new.fk:1:5: error: bad late")

			p.write("new.fk", strings.Repeat("bad many\n", 40))
			w.awaitNews().says("[Not shown: 25 errors in new.fk.")
			w.awaitNews().is("")
		})
	}
}

func TestNewsFollowsImports(t *testing.T) {
	p := newProject(t, map[string]string{"core.fk": "", "barrel.fk": "import core", "app.fk": "import barrel\nbad far", "sub/fake.toml": "", "sub/b.fk": ""})
	w := p.useFake("pull", object{"roots": []string{"fake.toml"}}).connectLSP()
	w.errors("core.fk").is(noErrors)
	p.write("core.fk", "changed")
	w.awaitNews().says("app.fk:2:5: error: bad far").lacks("did not check")

	for i := range 50 {
		p.write(fmt.Sprintf("user%d.fk", i), "import barrel")
	}
	w.awaitNews().says("did not check 10 more changed files")
	p.write("core.fk", "again")
	w.awaitNews().says("did not check all files that may import the change, such as user")

	p.write("sub/b.fk", "bad unseen")
	w.awaitNews().says("[No running language server checks sub/b.fk. ")
	p.write("sub/b.fk", "bad still")
	w.awaitNews().is("")
}

func TestOutdatedLanguageServers(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": "bad a", "fake.toml": "", "sub/fake.toml": "", "sub/b.fk": "bad b"})
	w := p.useFake("pull", object{
		"roots": []string{"fake.toml"}, "restart": []string{"fake.toml", "RECORD"}, "restartIf": object{"fake.toml": "strict"},
	}).connectLSP()
	w.errors("a.fk", "sub/b.fk").says("bad a", "bad b")
	for _, step := range []struct{ file, content, restarted string }{
		{"fake.toml", "version", ""},
		{"sub/fake.toml", "strict", "sub"},
		{"fake.toml", "strict", "."},
		{"fake.toml", "", "."},
		{"sub/venv/RECORD", "", "sub"},
		{"venv/RECORD", "", ". sub"},
	} {
		before := map[string]string{".": p.started("."), "sub": p.started("sub")}
		p.write(step.file, step.content)
		if news := w.awaitNews(); step.restarted != "" {
			news.says("get_errors starts it again")
		}
		w.errors().says("bad a", "bad b")
		for dir, started := range before {
			if (p.started(dir) != started) != strings.Contains(step.restarted, dir) {
				t.Errorf("%v: the server in %s", step, dir)
			}
		}
	}
}

func TestGuardedFilesGetNoAdvice(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": "", "priv/b.fk": "", "priv/own/fake.toml": "", "priv/own/c.fk": ""})
	w := p.useFake("pull", object{"roots": []string{"fake.toml"}}).connectLSP("--deny", "read:priv/**")
	w.errors().is("No errors or warnings in what was checked.\n[Files that may not be read unasked are left out.]\n[fake checked 1 file in ./.]")
	p.write("priv/own/c.fk", "changed")
	w.awaitNews().is("")
}

func TestNewErrorsReachTheModel(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": "bad old\nfine\n"}).useFake("pull", nil)
	p.model(`[
		{"calls": [{"name": "get_errors", "args": {"filePaths": ["a.fk"]}}, {"name": "read_file", "args": {"filePath": "a.fk"}}]},
		{"expect": ["a.fk:1:5: error: bad old"], "reject": ["not seen yet"],
		 "calls": [{"name": "replace_string_in_file", "args": {"filePath": "a.fk", "oldString": "fine", "newString": "é bad new"}}]},
		{"expect": ["a.fk:2:7: error: bad new"], "reject": ["error: bad old"],
		 "calls": [{"name": "replace_string_in_file", "args": {"filePath": "a.fk", "oldString": "é bad new", "newString": "fine"}}]},
		{"reject": ["error: bad"], "text": "Mended."},
	]`)
	if out := p.sh("cinch run --allow exec:fake 'Edit a.fk.'"); !strings.Contains(out, "Mended.") {
		t.Error(out)
	}
}

func TestEachAgentIsToldOnce(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": "bad old\n"}).useFake("project", nil)
	p.model(`[
		{"calls": [{"name": "get_errors", "args": {}}]},
		{"expect": ["bad old"], "calls": [{"name": "run_subagent", "args": {"description": "add", "prompt": "Add b.fk."}}]},
		{"when": "Add b.fk.", "calls": [{"name": "create_file", "args": {"filePath": "b.fk", "content": "bad child"}}]},
		{"when": "Add b.fk.", "expect": ["b.fk:1:5: error: bad child"], "reject": ["bad old"], "text": "Added."},
		{"calls": [{"name": "create_file", "args": {"filePath": "c.fk", "content": "bad parent"}}]},
		{"expect": ["error: bad parent"], "reject": ["bad old"], "text": "Done."},
	]`)
	p.sh("cinch run --allow exec:fake 'Delegate.'; test $(cat ../home/.local/state/cinch/sessions/*.jsonl | grep -c 'error: bad child') = 2")
}

func TestStartingALanguageServer(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": "", "fake": "#!/bin/sh\ntouch hijacked"}).useFake("pull", nil)
	must(t, os.Chmod(p.path("fake"), 0o755))
	p.env = append(p.env, "OPENAI_API_KEY=sk-model")
	p.connect("lsp").errors("a.fk").fails("needs approval", "is a language server", "--allow 'exec:fake "+fakeArgument+"'")
	p.connect("lsp", "--read-only").usages("a", "a.fk").fails("Denied")
	if out, _ := p.command("cinch", "call", "--sandbox", "--allow", "exec:fake", "get_errors", "{}").CombinedOutput(); !strings.Contains(string(out), "outside the sandbox") {
		t.Errorf("under --sandbox: %s", out)
	}
	p.holds("started", "")

	w := (&wire{project: p, revision: newRevision, answer: func(object) object {
		return object{"action": "accept", "content": object{"scope": "workspace"}}
	}}).start("lsp")
	w.errors("a.fk").is(noErrors)
	w.errors("a.fk").is(noErrors)
	if started := p.started("."); len(w.asked) != 1 || strings.Contains(started, "sk-model") || strings.Contains(started, "PATH=.") {
		t.Errorf("it asked %q, and started with %s", w.asked, started)
	}
	p.holds("hijacked", "")
	p.connect("lsp").errors("a.fk").is(noErrors)
}

func TestFailingLanguageServers(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": "bad a"})
	w := p.useFake("pull", object{"command": []string{"no-such-server"}}).connectLSP()
	w.errors("a.fk").fails("no-such-server is not on PATH. To install it: get fake")
	w.usages("a", "a.fk").fails("To install it: get fake")

	p.useFake("unusable", nil)
	w.errors("a.fk").fails("fake did not start (exit status 1: no toolchain). To install it")
	w.errors("a.fk").fails("did not start")
	w.errors("a.fk").fails("2 times in a row, and can start again in")

	p.useFake("pull", object{"restart": []string{"fake.toml"}})
	w.errors("a.fk").says("bad a")
	for _, cause := range []string{"crash", "fake.toml"} {
		before := p.started(".")
		p.write(cause, "")
		if w.errors("a.fk").says("bad a"); p.started(".") == before {
			t.Errorf("no new server followed %s", cause)
		}
	}
	p.write("crash", "")
	p.write("a.fk", "")
	w.awaitNews().says("Changes go unchecked: fake has ended (exit status 7: out of cheese)")
	w.awaitNews().is("")

	p.useFake("pull", object{"timeoutMs": 50}).write("hold", "")
	w.errors("a.fk").fails("Not checked: a.fk: fake is not ready").lacks("No errors")
}

func TestLanguageServersSeeMoreThanTheyShow(t *testing.T) {
	p := newProject(t, map[string]string{
		"a.fk": "# name\ndef name\n😀 name name\nimport secret\n", "secret.fk": "private name bad hunter2", "../outside/o.fk": "name bad far",
	}).useFake("project", nil)
	w := p.connectLSP("--deny", "read:secret.fk")
	const inside = "a.fk:2: definition: def name\n"
	w.usages("name", "a.fk").is(inside + p.outside + "/o.fk:1: reference\na.fk:3: reference: 😀 name name\n[Left out: 1 in files that may not be read unasked.]")
	r := w.errors().says("a.fk:4:8: error: (the message is left out", "may not be read unasked are left out")
	r.lacks("hunter2")
	r.lacks("far")
	w.errors("secret.fk").fails("Denied")
	w.usages("name", "secret.fk").fails("Denied")
	p.write("secret.fk", "private name bad hunter3")
	w.awaitNews().lacks("hunter")

	w = p.connectLSP("--root", p.dir)
	w.usages("name", "a.fk").says(inside, "secret.fk:1: reference", "Left out: 1").lacks("outside")
	w.usages("nam", "a.fk").fails("nam is not in a.fk")
	w.call("list_code_usages", object{"symbol": "name", "filePath": "a.fk", "line": 1}).fails("in a comment or string")
	w.call("list_code_usages", object{"symbol": "name", "filePath": "a.fk", "line": 4}).fails("but on lines 1, 2, 3")
}

func TestLanguageToolsAreSmall(t *testing.T) {
	size := 0
	for _, tool := range newProject(t, nil).connect("lsp").request("tools/list", object{})["tools"].([]any) {
		tool := tool.(object)
		sent, _ := json.Marshal(object{"type": "function", "function": object{"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}})
		size += len(sent)
	}
	if t.Log(size, "bytes"); size >= 750 {
		t.Error("the definitions must stay under 750 bytes")
	}
}

func TestFolderOutsideTheBuild(t *testing.T) {
	p := newProject(t, map[string]string{"ex/a.fk": "odd unlinked"}).useFake("project", object{"skipCode": "odd unlinked"})
	p.connectLSP().errors("ex").fails("Not checked: ex/a.fk: it is no part of the build").lacks("No errors")
}
