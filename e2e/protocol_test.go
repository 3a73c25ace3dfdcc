package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func TestApprovalInEveryRevision(t *testing.T) {
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", oldRevision, newRevision} {
		t.Run(revision, func(t *testing.T) {
			p := newProject(t, map[string]string{"a.txt": "plain\n", ".env": "TOKEN=hunter2\n"})
			secret := object{"filePath": ".env"}
			mute := (&wire{project: p, revision: revision}).start("fs")
			mute.call("read_file", object{"filePath": "a.txt"}).is("1:plain")
			mute.call("read_file", secret).fails("cannot ask", "--allow 'read:.env'")

			w := (&wire{project: p, revision: revision, answer: accept}).start("fs")
			w.call("read_file", secret).says("hunter2")
			w.answer = func(object) object { return object{"action": "decline"} }
			w.call("read_file", secret).fails("gave no approval", "--allow 'read:.env'").lacks("user")
			if len(w.asked) != 2 {
				t.Errorf("asked %q", w.asked)
			}
		})
	}
}

func TestChangeDuringApproval(t *testing.T) {
	for _, revision := range []string{oldRevision, newRevision} {
		t.Run(revision, func(t *testing.T) {
			p := newProject(t, map[string]string{"package.json": "a\nb\n", "../outside/secret": "hunter2"})
			w := &wire{project: p, revision: revision}
			interfere := func(script string) {
				w.asked = nil
				w.answer = func(form object) object {
					if len(w.asked) == 1 {
						p.sh(script)
					}
					return accept(form)
				}
			}
			interfere("echo c >> package.json")
			w.start("fs").call("replace_string_in_file", object{"filePath": "package.json", "oldString": "a", "newString": "A"}).says()
			p.holds("package.json", "A\nb\nc\n")
			if len(w.asked) != 2 || !strings.Contains(w.asked[1], "-a\n+A\n b\n c") {
				t.Errorf("the new diff was not approved: %q", w.asked)
			}

			interfere("echo mine > package.json")
			w.call("create_file", object{"filePath": "package.json", "content": "x", "overwrite": true}).fails("changed while")
			p.holds("package.json", "mine\n")

			p.write("sub/.env", "A=1")
			interfere("rm -r sub; ln -s ../outside sub; mv sub/secret sub/.env")
			w.call("read_file", object{"filePath": "sub/.env"}).fails().lacks("hunter2")
		})
	}
}

func TestHandleIsGoodOnce(t *testing.T) {
	p := newProject(t, map[string]string{".env": "TOKEN=hunter2\n", "id_rsa": "other"})
	w := (&wire{project: p, revision: newRevision, answer: accept}).start("fs")
	retry := func(tool, file string, handle any) result {
		return w.result(w.request("tools/call", object{
			"name": tool, "arguments": object{"filePath": file}, "requestState": handle, "inputResponses": object{"question": accept(nil)},
		}))
	}
	handle := w.request("tools/call", object{"name": "read_file", "arguments": object{"filePath": ".env"}})["requestState"]
	retry("read_file", ".env", "made up").fails("unknown, used or expired")
	retry("create_file", ".env", handle).fails("unknown, used or expired")
	retry("read_file", "id_rsa", handle).says("hunter2") // what was shown, not what the retry says
	retry("read_file", ".env", handle).fails("unknown, used or expired")
}

func TestApprovalScopes(t *testing.T) {
	p := newProject(t, nil)
	approving := func(scope string) *wire {
		return (&wire{project: p, revision: oldRevision, answer: func(object) object {
			return object{"action": "accept", "content": object{"scope": scope}}
		}}).start("terminal")
	}
	for scope, wantAsked := range map[string]int{"once": 2, "session": 1, "workspace": 1, "always": 1} {
		w := approving(scope)
		w.run("touch " + scope).says("status 0")
		w.run("touch " + scope).says("status 0")
		if len(w.asked) != wantAsked || !strings.Contains(w.asked[0], "saves the rule exec:touch "+scope) {
			t.Errorf("%s: asked %q", scope, w.asked)
		}
	}
	restarted := p.connect("terminal")
	restarted.run("touch session").fails("needs approval")
	restarted.run("touch workspace always").says("status 0")
	elsewhere := p.connect("terminal", "--root", p.outside)
	elsewhere.run("touch workspace").fails("needs approval")
	elsewhere.run("touch always").says("status 0")
}

func TestWorkspaceChoice(t *testing.T) {
	for _, revision := range []string{oldRevision, newRevision} {
		t.Run(revision, func(t *testing.T) {
			p := newProject(t, map[string]string{"a.txt": "here", "../outside/a.txt": "there"})
			file := object{"filePath": "a.txt"}
			w := (&wire{project: p, revision: revision, roots: []string{p.outside}}).start("fs")
			w.call("read_file", file).is("1:there")
			if w.roots = []string{p.dir}; revision == oldRevision {
				w.send(object{"method": "notifications/roots/list_changed"})
			}
			w.call("read_file", file).is("1:here")

			must(t, os.Symlink(p.dir, p.home+"/link"))
			fenced := (&wire{project: p, revision: revision, roots: []string{p.outside}, answer: accept}).start("fs", "--root", p.home+"/link", "--allow", "read:/**")
			fenced.call("read_file", object{"filePath": p.home + "/link/a.txt"}).is("1:here")
			fenced.call("read_file", object{"filePath": "../outside/a.txt"}).fails("--root", p.dir)
		})
	}
}

func TestClientLevel(t *testing.T) {
	w := newProject(t, map[string]string{".env": "A=1"}).connect("terminal", "--permission", "client", "--deny", "exec:git push")
	w.run("touch made > log").says("status 0")
	w.run("cat .env").fails("sensitive")
	w.run("cp .env copy").fails("sensitive")
	w.run("touch ../outside/made").fails("outside the workspace")
	w.run("git -C . push").fails("Denied")
}

func TestUnrulyInput(t *testing.T) {
	p := newProject(t, map[string]string{"a.txt": "one\ntwo\n"})
	w := (&wire{project: p, revision: "2025-03-26"}).start("fs")
	for _, line := range []string{"not json", `{"jsonrpc":"2.0"}`, strings.Repeat("[", 100_000), strings.Repeat("x", 65<<20)} {
		_, err := io.WriteString(w.stdin, line+"\n")
		must(t, err)
		if reply := w.reply(); reply["error"] == nil {
			t.Errorf("%.20s got %v", line, reply)
		}
	}
	fmt.Fprintln(w.stdin, `[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","id":"b","method":"tools/list"}]`)
	var batch []object
	if w.receive(&batch); len(batch) != 2 {
		t.Errorf("a batch of two got %v", batch)
	}
	w.call("read_file", object{"filePath": "a.txt", "startLine": "2", "endLine": 2.0, "startColumn": nil}).is("2:two")
	w.call("multi_replace_string_in_file", object{"replacements": `[{"filePath":"a.txt","oldString":"one","newString":1,"replaceAll":"true"}]`}).says()
	p.holds("a.txt", "1\ntwo\n")
	w.call("multi_replace_string_in_file", object{"replacements": []object{{"filePath": "a.txt"}}}).fails("replacements[0].oldString is missing")
	w.call("create_file", object{"filePath": "b.json", "content": object{}}).fails("content must be of type string")

	// A reply is not lost when the input ends right after its request.
	w.begin("tools/call", object{"name": "read_file", "arguments": object{"filePath": "a.txt"}})
	w.stdin.Close()
	w.result(w.reply()["result"].(object)).says("two")
}
