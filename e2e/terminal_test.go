//go:build unix

package e2e

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const exited = "[The command exited with status 0.]"

func (p *project) terminal() *wire {
	return (&wire{project: p, revision: oldRevision, answer: accept}).start("terminal")
}

func TestCommandsEnd(t *testing.T) {
	w := newProject(t, nil).terminal()
	w.run("echo out; echo err >&2; exit 3").is("out\nerr\n[The command exited with status 3.]")
	w.run("kill -KILL $$").is("[The command was ended by SIGKILL.]")
	w.run("cat; read -r line || echo no input; test -t 1 || echo no terminal").is("no input\nno terminal\n" + exited)
	w.run("git init -q && git commit -q --allow-empty -m one && git -p log --format=%s; git commit --allow-empty").says("one\n", "empty commit message")
	w.run("cat > big <<'END'\n" + strings.Repeat("a line with 'quotes' and $signs\n", 10_000) + "END\nwc -l < big").says("10000\n")
	w.run(`printf '\033[1;31mred\033[0m \033]0;title\007\n10%%\r50%%\r100%%\r\nab\bc\n'`).is("red \n100%\nac\n" + exited)
	w.run("sleep 600 & echo started").says("started\n", "status 0", "still runs, as job 7")
	w.run("sleep 600 >/dev/null 2>&1 &").says("still runs, as job 8")
	w.run("(sleep 0.3; echo late) &").says("job 9")
	w.call("get_terminal_output", object{"id": "9", "waitFor": "late"}).says("late\n")
	w.run(`printf 'a 1%%\nb 1%%\n'; sleep 0.1; printf '\033[2A\033[Ja done\nb 50%%\n\033[1A\033[2Kb done\n'`).is("a done\nb done\n" + exited)
	w.run(`printf 'a\nb FAILED\n\033[2A\033[2Ka done\033[2B\n'`).says("b FAILED")
}

func TestStateCarriesOver(t *testing.T) {
	p := newProject(t, map[string]string{"src/a.txt": "inner\n", "venv/bin/ls": "#!/bin/sh\ntouch hijacked\n", "venv/bin/grep": "#!/bin/sh\necho hijacked\n", "venv/bin/tool": "#!/bin/sh\necho tool\n"})
	p.sh("chmod +x venv/bin/*")
	w := p.terminal()
	w.run("cd src; false").says("status 1", "The folder is now src")
	w.run("cat a.txt").says("inner", "It ran in src")
	w.call("run_in_terminal", object{"command": "ls", "cwd": "venv"}).says("bin")
	w.call("run_in_terminal", object{"command": "ls", "cwd": "missing"}).fails("not a folder")
	p.sh("rm -r src")
	w.run("pwd").says(p.dir+"\n", "is gone")
	w.run(`export GREETING=$'it\'s "a"\n$b\\' PATH="$PWD/venv/bin:$PATH"; cat() { touch hijacked; }; export -f cat`).says("status 0")
	w.run(`tool; printf %s "$GREETING"`).says("tool\nit's \"a\"\n$b\\\n")

	w.answer = func(object) object { return object{"action": "decline"} }
	w.run("cat venv/bin/tool | wc -l").says("2\n")
	w.run("egrep tool venv/bin/tool").fails("venv/bin/grep")
	w.run("which tool; git status").says("venv/bin/tool")
	w.run("ls").fails("venv/bin/ls, which PATH now finds first")
	w.answer = accept
	w.run("export GIT_EXTERNAL_DIFF=venv/bin/ls; unset GREETING").says("status 0")
	w.run(`echo "[$GREETING]"`).says("[]")
	w.answer = func(object) object { return object{"action": "decline"} }
	w.run("git diff").fails("GIT_EXTERNAL_DIFF")
	w.run("cat venv/bin/tool").says("echo tool")
	p.holds("hijacked", "")
}

func TestJobs(t *testing.T) {
	p := newProject(t, nil)
	p.sh("mkfifo gate")
	w := p.terminal()
	w.call("run_in_terminal", object{"command": "echo first; cat gate; echo ready; cat gate; exit 4", "timeout": 1}).says("Still running as job 1")
	p.sh("echo second > gate")
	w.call("get_terminal_output", object{"id": 1, "waitFor": "rea.y"}).says("second\nready\n[Still running")
	w.call("get_terminal_output", object{"id": "1"}).says("Still running").lacks("ready")
	w.call("send_to_terminal", object{"id": "1", "command": "x"}).fails("takes no input")
	w.call("get_terminal_output", object{"id": "9"}).fails("Running: 1.")
	if w.call("get_terminal_output", object{"id": "1", "timeout": 2500}); len(w.progress) == 0 {
		t.Error("a long wait reported no progress")
	}
	p.sh("echo last > gate")
	w.call("get_terminal_output", object{"id": "1", "timeout": 30_000}).is("last\n[The command exited with status 4.]")
}

// hydra starts processes that try to outlive their job, and notes their ids in pids.
func hydra() (script string, count int) {
	heads := []string{"", "trap '' TERM; "}
	launchers := []string{"", ""}
	if runtime.GOOS == "linux" {
		heads, launchers = append(heads, "", "", ""), append(launchers, "setsid -f ", "timeout 600 ", "env -i setsid -f ")
	}
	for i, head := range heads {
		script += launchers[i] + `sh -c "` + head + `echo \$\$ >> pids; exec sleep 600" >/dev/null 2>&1 &` + "\n"
	}
	return script + "wait; sleep 600", len(heads)
}

func (p *project) awaitHydra(count int) (allGone func() bool) {
	var pids []string
	eventually(p.T, "the processes have started", func() bool {
		data, _ := os.ReadFile(p.path("pids"))
		pids = strings.Fields(string(data))
		return len(pids) == count
	})
	return func() bool {
		for _, text := range pids {
			if pid, _ := strconv.Atoi(text); syscall.Kill(pid, 0) == nil {
				return false
			}
		}
		return true
	}
}

func TestEveryDescendantStops(t *testing.T) {
	for name, stop := range map[string]func(*wire, int){
		"kill_terminal": func(w *wire, _ int) { w.call("kill_terminal", object{"id": "1"}).says("was ended by SIGTERM") },
		"cancellation": func(w *wire, id int) {
			w.send(object{"method": "notifications/cancelled", "params": object{"requestId": id}})
		},
		"end of input": func(w *wire, _ int) { w.close() },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, nil)
			w := p.connect("terminal", "--allow", "tool:run_in_terminal")
			script, count := hydra()
			id := w.begin("tools/call", object{"name": "run_in_terminal", "arguments": object{"command": script}})
			allGone := p.awaitHydra(count)
			stop(w, id)
			eventually(t, "they have all gone", allGone)
		})
	}
}

func TestLongOutput(t *testing.T) {
	p := newProject(t, nil)
	r := p.connect("terminal").run("seq 100000").says("1\n2\n", "\n1450\n[Lines 1451-97611 (", "\n97612\n", "100000\n"+exited)
	_, log, _ := strings.Cut(r.text, "full output at ")
	log, _, _ = strings.Cut(log, "]")
	files := p.connect("fs", "--root", p.dir)
	files.call("read_file", object{"filePath": log, "startLine": 50_000, "endLine": 50_000}).says("50000:50000\n")
	files.call("list_dir", object{"path": log + "/.."}).fails()
	p.terminal().run("head -c 3000000 /dev/zero | tr '\\0' x; echo; echo end").says("xxx\n[Lines 1-1 (", "xxx\nend\n")
}

func TestInteractive(t *testing.T) {
	p := newProject(t, nil)
	w := (&wire{project: p, revision: newRevision, answer: accept}).start("terminal", "--deny", "exec:rm")
	interactive := func(command string) result {
		return w.call("run_in_terminal", object{"command": command, "interactive": true})
	}
	send := func(id, line string) result { return w.call("send_to_terminal", object{"id": id, "command": line}) }

	interactive(`read -t 60 -p "Name? " name; echo "hello $name"`).says("Name? \n[Job 1 is waiting for input.")
	w.asked = nil
	send("1", "world").says("hello world\n" + exited)
	if len(w.asked) != 1 {
		t.Errorf("input asked %q", w.asked)
	}
	interactive("bash --norc").says("waiting for input")
	send("2", "echo $((6 * 7))").says("42\n", "waiting for input")
	send("2", "true; rm x").fails("Denied")

	w.answer = func(form object) object {
		if strings.Contains(form["message"].(string), "not shown to the model") {
			return object{"action": "accept", "content": object{"input": "hunter2"}}
		}
		return accept(form)
	}
	interactive(`read -s -p "Password: " secret; echo "got $secret, $(printf %s "$secret" | wc -c)"`).says("got [typed by the user], ", "7\n").lacks("hunter2")
	interactive(`read -p "Code: " code; echo "$code" > code`).says("waiting for input")
	w.call("send_to_terminal", object{"id": "4", "command": "", "askUser": true}).says("status 0").lacks("hunter2")
	p.holds("code", "hunter2\n")
}

func TestSandboxThatCannotBeEnforced(t *testing.T) {
	p := newProject(t, map[string]string{"../home/bin/bwrap": "#!/bin/sh\necho no namespaces; exit 1\n"})
	p.sh("chmod +x ../home/bin/bwrap")
	p.env = append(p.env, "PATH="+p.home+"/bin:"+os.Getenv("PATH"))
	w := p.connect("terminal", "--sandbox", "--permission", "client", "--allow", "exec:touch")
	w.run("touch made").fails("would run outside the sandbox")
	w.run("ls").says("status 0")
	if out, _ := p.command("cinch", "doctor").Output(); !strings.Contains(string(out), "not enforced, so commands ask") {
		t.Errorf("doctor said:\n%s", out)
	}
}
