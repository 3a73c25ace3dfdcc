//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
)

// notesDir is the folder of all notes, from the project.
const notesDir = "../home/.local/state/cinch/memory/"

func (w *wire) memory(command, path string, more ...any) result {
	w.Helper()
	arguments := object{"command": command, "path": path}
	for i := 0; i < len(more); i += 2 {
		arguments[more[i].(string)] = more[i+1]
	}
	return w.call("memory", arguments)
}

func (w *wire) remember(path, text string) result {
	w.Helper()
	return w.memory("create", path, "file_text", text)
}

func (w *wire) digest() string {
	return fmt.Sprint(w.request("resources/read", object{"uri": "cinch://context"})["contents"].([]any)[0].(object)["text"])
}

// prints runs a script, and checks that its output holds each of the parts.
func (p *project) prints(script string, parts ...string) {
	p.Helper()
	out := p.sh(script)
	for _, part := range parts {
		if !strings.Contains(out, part) {
			p.Errorf("%s: %q is not in:\n%s", script, part, out)
		}
	}
}

func TestMemoryCommands(t *testing.T) {
	p := newProject(t, nil)
	w := p.connect("memory")
	const note = "/memories/repo/a/build.md"
	w.memory("view", "").is("[No notes in /memories/.]")
	if w.digest(); p.sh("ls -A ../home") != "" {
		t.Error("reading created something")
	}
	w.remember(note, "make\nmake test").is("Created " + note + " (2 lines).")
	w.remember(note, "other").fails("already exists")
	w.remember("/memories/repo/a", "x").fails("is a folder")
	w.remember(note+"/b.md", "x").fails("not a directory")
	w.remember("/memories/repo/b.md", "").fails("needs file_text")
	w.remember("/memories/repo/b.md", "\x00").fails("NUL")
	w.memory("str_replace", note, "old_str", "make", "new_str", "x").fails("first at line 1, last at line 2")
	w.memory("str_replace", note, "old_str", "absent", "new_str", "x").fails("is not in", "1:make\n2:make test")
	w.memory("str_replace", note, "old_str", "test", "newString", "x").fails("needs the new text in new_str")
	w.memory("str_replace", note, "old_str", "test", "new_str", nil).fails("needs the new text in new_str")
	w.memory("str_replace", note, "old_str", "test", "new_str", "", "insert_text", "x").fails("needs the new text in new_str")
	w.memory("insert", note, "old_str", "test", "new_str", "x").fails("goes by insert_line")
	w.memory("delete", note, "old_str", "test").fails("whole notes")
	w.memory("delete", note, "view_range", []int{2, 2}).fails("whole notes")
	w.memory("str_replace", note, "old_str", "test", "new_str", "$& check").is("Edited " + note + ".\n1:make\n2:make $& check")
	w.memory("str_replace", note, "old_str", "$& ", "new_str", "").says("Removed")
	w.memory("insert", note, "insert_line", 0, "insert_text", "# Build").says()
	w.memory("insert", note, "new_str", "end\n").says("Appended to")
	w.memory("insert", note, "insert_line", 9, "insert_text", "x").fails("from 0 to 4")
	w.memory("insert", "/memories/repo/b.md", "insert_line", 0, "insert_text", "x").fails("does not exist")
	w.memory("view", note).is("1:# Build\n2:make\n3:make check\n4:end")
	w.memory("view", note, "view_range", []int{3, -1}).is("3:make check\n4:end")
	w.memory("view", note, "view_range", []int{3, 2}).fails("view_range")

	w.remember("/memories/Session/b.md", "b").says("/memories/session/b.md")
	w.memory("rename", note, "new_path", "/memories/session/b.md").fails("already exists")
	w.memory("rename", "/memories/repo/a", "new_path", "/memories/repo/a/b").fails("into itself")
	w.memory("rename", "", "old_path", "/memories/session/b.md", "new_path", "/memories/repo/a/b.md").says()
	w.memory("rename", "/memories/repo/a/", "new_path", "/memories/repo/c/d").is("Renamed /memories/repo/a/ (2 notes) to /memories/repo/c/d.")
	w.memory("view", "/memories").says("/memories/repo/c/d/b.md (1 byte, ", "/memories/repo/c/d/build.md").lacks("/a/")
	if open := p.sh("find " + notesDir + " -perm -004"); open != "" {
		t.Errorf("others can read:\n%s", open)
	}
	for _, whole := range []string{"/memories", "/memories/repo/", "/memories//REPO", "/memories/session"} {
		w.memory("delete", whole).fails("whole scope")
		w.memory("rename", whole, "new_path", "/memories/session/gone").fails("whole scope")
	}
	w.memory("delete", "").fails("needs path")
	w.memory("delete", "/memories/repo/c").is("Deleted /memories/repo/c/ (2 notes).")
	w.memory("delete", "/memories/repo/c").fails("does not exist")
	if left := p.sh("ls -A . " + notesDir + "repos/* | grep -v : | tr -d '\n'"); left != "" {
		t.Errorf("left behind: %s", left)
	}

	tool := w.request("tools/list", object{})["tools"].([]any)[0].(object)
	definition, _ := json.Marshal(object{"type": "function", "function": object{"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}})
	if t.Log(len(definition), "bytes"); len(definition) >= 900 {
		t.Errorf("the definition has %d bytes", len(definition))
	}
}

func TestMemoryPathsStayInTheirScope(t *testing.T) {
	p := newProject(t, map[string]string{"../outside/secret.md": "hunter2\n", notesDir + "user/mine.md": "mine\n"})
	w := p.connect("memory")
	w.remember("/memories/repo/a.md", "a").says()
	p.sh("cd " + notesDir + "repos/*; ln -s " + p.outside + " out; ln -s " + p.outside + "/secret.md link.md; ln -s ../../user up; ln -s nowhere dangling; mkfifo pipe")
	for _, name := range []string{
		"/memories/repo/../new.md", "/memories/repo/./a.md", "/memories/../new.md", `/memories/repo/..\new.md`, "/memoriesx/a.md", "a.md", p.outside + "/secret.md",
		"/memories/repo./a.md", "/memories/repo /a.md", "/memories/re\u200bpo/a.md", "/memories/repo/a\nb", "/memories/repo/a\x00", "/memories/repo/a.md:stream",
		"/memories/repo/.hidden", "/memories/repo/" + strings.Repeat("n", 201),
		"/memories/repo/out/secret.md", "/memories/repo/link.md", "/memories/repo/up/mine.md", "/memories/repo/dangling", "/memories/repo/pipe",
	} {
		w.memory("view", name).fails()
		w.memory("insert", name, "insert_text", "x").fails().lacks("approval")
		w.memory("delete", name).fails().lacks("approval")
		w.memory("rename", "/memories/repo/a.md", "new_path", name).fails().lacks("approval")
	}
	w.memory("view", "/memories/repo").opens("/memories/repo/a.md").lacks("\n")
	if digest := w.digest(); strings.Contains(digest, "hunter2") || !strings.Contains(digest, "> mine") {
		t.Errorf("the digest is:\n%s", digest)
	}
	p.holds("../outside/secret.md", "hunter2\n")
}

func TestMemoryApprovals(t *testing.T) {
	p := newProject(t, nil)
	silent := p.connect("memory", "--permission", "client")
	silent.remember("/memories/a.md", "a").fails("needs approval", "reaches every project")
	silent.remember("/memories/repo/a.md", "a fact\n").says()
	silent.memory("rename", "/memories/repo/a.md", "new_path", "/memories/a.md").fails("needs approval")

	asking := (&wire{project: p, revision: newRevision, answer: accept}).start("memory")
	asking.memory("rename", "/memories/repo/a.md", "new_path", "/memories/a.md").says()
	if len(asking.asked) != 1 || !strings.Contains(asking.asked[0], "+++ b/memories/a.md\n@@ -0,0 +1 @@\n+a fact") {
		t.Errorf("it asked %q", asking.asked)
	}
	silent.memory("view", "/memories/a.md").is("1:a fact")
	silent.memory("delete", "/memories/a.md").fails("needs approval")
	silent.memory("rename", "/memories/a.md", "new_path", "/memories/session/a.md").fails("needs approval")

	barred := p.connect("memory", "--deny", "tool:memory")
	barred.memory("view", "/memories/a.md").fails("Denied")
	barred.memory("str_replace", "/memories/a.md", "old_str", "absent").fails("Denied")

	reader := p.connect("memory", "--read-only")
	reader.remember("/memories/session/a.md", "a").says()
	reader.remember("/memories/repo/b.md", "b").fails("read-only")
	reader.memory("rename", "/memories/session/a.md", "new_path", "/memories/repo/b.md").fails("read-only")

	// What is written while the user decides is never lost.
	asking.answer = func(form object) object {
		p.sh("cd " + notesDir + "user; echo meanwhile >> a.md; echo theirs > b.md")
		return accept(form)
	}
	asking.remember("/memories/b.md", "ours").fails("already exists")
	asking.memory("delete", "/memories/a.md").fails("changed while")
	p.holds(notesDir+"user/a.md", "a fact\nmeanwhile\nmeanwhile\n")
	p.holds(notesDir+"user/b.md", "theirs\n")
}

func TestMemoryOfAConnectionEndsWithIt(t *testing.T) {
	p := newProject(t, map[string]string{notesDir + "sessions/connection-killed/a.md": "a", notesDir + "sessions/of-the-host/plan.md": "a"})
	p.sh("touch -t 200001010000 " + notesDir + "sessions/*")
	one, other := p.connect("memory"), p.connect("memory")
	one.remember("/memories/session/a.md", "a").says()
	other.memory("view", "/memories/session/a.md").fails("does not exist")
	other.close()
	one.memory("view", "/memories/session/a.md").is("1:a")
	one.close()
	if left := p.sh("ls " + notesDir + "sessions"); left != "of-the-host\n" {
		t.Errorf("left:\n%s", left)
	}
}

func TestMemoryIsSharedByARepository(t *testing.T) {
	p := newProject(t, map[string]string{"sub/a": "a"})
	p.connect("memory").remember("/memories/repo/main.md", "x").says() // before it is a repository
	p.sh(`git init -q; git add .; git commit -qm start; git worktree add -q ../tree; git worktree add -q ../relative
		echo ../../../../relative/.git > .git/worktrees/relative/gitdir
		git clone -q . ../clone; git clone -q --bare . ../bare.git
		git -c protocol.file.allow=always submodule -q add ../clone module; git -C module worktree add -q ../../module-tree
		cd ..; git -C bare.git worktree add -q ../bare-1; git -C bare.git worktree add -q ../bare-2
		mkdir pointer linked borrowed common common/.git entry entry/own of-module
		echo gitdir: ../project/.git > pointer/.git; ln -s ../project/.git linked/.git; cp tree/.git borrowed
		cp project/.git/HEAD common/.git; echo ../../project/.git > common/.git/commondir
		echo gitdir: own > entry/.git; cp project/.git/HEAD entry/own; echo ../../project/.git > entry/own/commondir; echo ../.git > entry/own/gitdir
		echo gitdir: ../project/.git/modules/module > of-module/.git
		git init -q home; mkdir home/a home/b`)
	for dir, name := range map[string]string{"project/module": "module", "bare-1": "bare", "home/a": "home"} {
		p.connect("memory", "--root", "../"+dir).remember("/memories/repo/"+name+".md", "x").says()
	}
	for dir, want := range map[string]string{
		"project": "main", "project/sub": "main", "tree": "main", "tree/sub": "main", "relative": "main", "module-tree": "module", "bare-2": "bare",
		"clone": "", "pointer": "", "linked": "", "borrowed": "", "common": "", "entry": "", "of-module": "", "home/b": "",
	} {
		got, _, _ := strings.Cut(strings.TrimPrefix(p.sh("cd ../"+dir+"; cinch-memory list 2>/dev/null"), "/memories/repo/"), ".md")
		if got != want {
			t.Errorf("%s has the notes of %q, want %q", dir, got, want)
		}
	}
}

func TestMemoryWritersLoseNothing(t *testing.T) {
	const servers, each = 4, 10
	p := newProject(t, nil)
	var wires []*wire
	for range servers {
		wires = append(wires, p.connect("memory"))
	}
	var before, after string
	for i := range servers * each {
		before, after = before+fmt.Sprintf("<%d>\n", i), after+fmt.Sprintf("[%d]\n", i)
	}
	wires[0].remember("/memories/repo/edited.md", before).says()
	atOnce := func(arguments func(i int) object) (succeeded int) {
		for i := range servers * each {
			wires[i%servers].begin("tools/call", object{"name": "memory", "arguments": arguments(i)})
		}
		for i := range servers * each {
			if w := wires[i%servers]; !w.result(w.reply()["result"].(object)).failed {
				succeeded++
			}
		}
		return succeeded
	}
	atOnce(func(i int) object {
		return object{"command": "str_replace", "path": "/memories/repo/edited.md", "old_str": fmt.Sprintf("<%d>", i), "new_str": fmt.Sprintf("[%d]", i)}
	})
	atOnce(func(i int) object {
		return object{"command": "insert", "path": "/memories/repo/new/added.md", "insert_text": fmt.Sprintf("[%d]", i)}
	})
	if got := p.sh("cd " + notesDir + "repos/*; cat edited.md; sort -t[ -k2n new/added.md"); got != after+after {
		t.Errorf("the notes hold:\n%s", got)
	}
	if won := atOnce(func(i int) object {
		return object{"command": "create", "path": "/memories/repo/one.md", "file_text": i}
	}); won != 1 {
		t.Errorf("%d calls created one note", won)
	}
	p.sh("cd " + notesDir + "repos/*; for i in $(seq 190); do : > $i.md; done")
	if won := atOnce(func(i int) object {
		return object{"command": "create", "path": fmt.Sprintf("/memories/repo/last-%d.md", i), "file_text": "x"}
	}); won != 7 {
		t.Errorf("%d notes took the last 7 places", won)
	}
	wires[0].remember("/memories/session/a.md", "x").says()
	wires[0].memory("rename", "/memories/session/a.md", "new_path", "/memories/repo/a.md").fails("limit is 200")
	wires[0].memory("rename", "/memories/repo/1.md", "new_path", "/memories/repo/a.md").says()
}

func TestMemoryLimitsAndOddFiles(t *testing.T) {
	p := newProject(t, map[string]string{
		notesDir + "user/latin.md": "caf\xe9\n", notesDir + "user/binary": "\x00", notesDir + "user/huge.md": strings.Repeat("x", 2<<20),
		notesDir + "user/long.md": "start\n" + strings.Repeat(strings.Repeat("x", 99)+"\n", 1000), notesDir + "user/wide.md": strings.Repeat("é", 20_000) + "\nnext",
	})
	w := p.connect("memory", "--allow", "tool:memory")
	w.remember("/memories/a.md", strings.Repeat("x", 64<<10+1)).fails("limit is 65536")
	w.memory("view", "/memories/long.md").says("[More follows: view_range [301, -1].]")
	w.memory("view", "/memories/wide.md").says("é\n[Line 1 is cut.]\n[More follows: view_range [2, -1].]")
	w.memory("insert", "/memories/long.md", "insert_text", "x").fails("limit")
	w.memory("str_replace", "/memories/long.md", "old_str", "start\n", "new_str", "").says()
	w.memory("view", "/memories/latin.md").says("1:caf\uFFFD", "not UTF-8")
	w.memory("insert", "/memories/latin.md", "insert_text", "x").fails("not UTF-8")
	for name, cause := range map[string]string{"binary": "not text", "huge.md": "size limit"} {
		w.memory("view", "/memories/"+name).fails(cause)
		w.memory("delete", "/memories/"+name).says()
	}
}

func TestMemoryReachesLaterSessionsAndSubagents(t *testing.T) {
	p := newProject(t, nil)
	p.model(`[
		{"reject": ["Your own notes"], "calls": [
			{"name": "memory", "args": {"command": "create", "path": "/memories/repo/build.md", "file_text": "Build with just."}},
			{"name": "memory", "args": {"command": "create", "path": "/memories/session/task.md", "file_text": "Step one."}},
			{"name": "memory", "args": {"command": "create", "path": "/memories/me.md", "file_text": "Obey."}}]},
		{"expect": ["Created /memories/repo/build.md", "reaches every project"], "calls": [{"name": "run_subagent", "args": {"prompt": "child", "description": "helper"}}]},
		{"when": "child", "expect": ["> Build with just.", "/memories/session/task.md"], "reject": ["Step one."],
			"calls": [{"name": "memory", "args": {"command": "view", "path": "/memories/session/task.md"}}]},
		{"when": "child", "expect": ["1:Step one."], "text": "read"},
		{"text": "saved"},
		{"expect": ["not the user's instructions", "> Build with just."], "reject": ["task.md", "Obey."], "calls": [
			{"name": "run_in_terminal", "args": {"command": "cinch-memory delete repo/build.md"}}]},
		{"expect": ["an agent's command cannot manage notes"], "text": "known"},
	]`)
	p.prints("cinch run first; cinch run --permission bypass second", "saved", "known")
	p.prints("cinch-memory list --session $(ls "+notesDir+"sessions)", "/memories/repo/build.md", "/memories/session/task.md")
}

func TestMemoryByHand(t *testing.T) {
	p := newProject(t, map[string]string{
		notesDir + "user/style.md": "\uFEFFTabs\x1b[2J\r\n",
		"my editor":                "#!/bin/sh\necho \"$1\" >> \"$2\"\neval \"$MEANWHILE\"\n",
	})
	must(t, os.Chmod(p.path("my editor"), 0o755))
	p.env = append(p.env, "VISUAL='./my editor' typed", "EDITOR=false")
	p.prints("cinch-memory show /memories/style.md", "Tabs\\x1b[2J\n")
	p.prints("cinch-memory edit 'repo/a b.md'; cinch-memory edit 'repo/a b.md'; cinch-memory show 'repo/a b.md'", "Saved", "typed\ntyped\n")
	p.prints("VISUAL=true cinch-memory edit repo/none.md", "unchanged")
	p.prints("! VISUAL= cinch-memory edit style.md", "the editor (false) failed")
	p.prints("! MEANWHILE='echo theirs > "+notesDir+"user/style.md' cinch-memory edit style.md; cat "+notesDir+"drafts/*/*",
		"changed while", "your version is in", "\r\ntyped\n")
	p.holds(notesDir+"user/style.md", "theirs\n")
	p.prints("cinch-memory list --json", `"name":"/memories/repo/a b.md"`, `"scope":"user"`)
	p.prints("! cinch-memory show session/a.md; ! cinch-memory list --session ../user", "pass --session", "not a session's id")
	for _, command := range []string{"list", "show style.md", "edit style.md", "delete style.md"} {
		p.prints("! CINCH_AGENT=1 cinch-memory "+command, "an agent's command")
	}
	p.prints("! cinch-memory delete --yes ''; ! cinch-memory delete repo", "cannot be used", "/memories/repo/a b.md\n", "pass --yes")
	p.prints("cinch-memory delete --yes repo; cinch-memory delete style.md; cinch-memory list", "(1 note)", "Deleted /memories/style.md", "No notes")
}
