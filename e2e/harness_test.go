//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func (p *project) harnessEntry(file string, entry object) {
	settings, _ := json.Marshal(object{"harnesses": object{"fake": entry}})
	p.write(file, string(settings))
}

const userSettingsFile = "../home/.config/cinch/settings.json"

// fakeHarness sets up the harness "fake", with one reply for each prompt to come.
func (p *project) fakeHarness(manner string, replies ...[]object) {
	self, err := os.Executable()
	must(p.T, err)
	p.harnessEntry(userSettingsFile, object{"command": self, "args": []string{fakeHarnessArgument, manner}, "env": object{"FAKE_TOKEN": "${env:GIVEN:-none}"}})
	for i, reply := range replies {
		text, _ := json.Marshal(reply)
		p.write(fmt.Sprintf("../home/reply-%d.json", i), string(text))
	}
}

// heard returns what the fake has been told since the last time.
func (p *project) heard() string { return p.sh(`cat ~/heard; : > ~/heard`) }

func (p *project) omits(out string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if strings.Contains(out, part) {
			p.Errorf("%q is in:\n%s", part, out)
		}
	}
}

func tells(text string) []object {
	return []object{{"update": object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}}}}
}

func endsCall(id string) []object {
	return []object{{"update": object{"sessionUpdate": "tool_call_update", "toolCallId": id, "status": "completed", "rawOutput": "output of " + id}}}
}

func opensCall(id, kind string, input object) object {
	return object{"update": object{"sessionUpdate": "tool_call", "toolCallId": id, "title": id, "kind": kind, "rawInput": input}}
}

// asking is a call that runs a script if it is approved. Its request says nothing new.
func asking(id, kind string, input object, script string) []object {
	return append([]object{opensCall(id, kind, input), {"ask": object{"toolCallId": id, "rawInput": object{}}, "run": script}}, endsCall(id)...)
}

func askingToRun(id, command string) []object {
	return asking(id, "execute", object{"command": command}, command)
}

func unasked(id, command string) []object {
	return append([]object{opensCall(id, "execute", object{"command": command}), {"run": command}}, endsCall(id)...)
}

func (p *project) fileRead(name string) object {
	return object{"read": object{"sessionId": "s", "path": p.path(name)}}
}

func (p *project) fileWrite(name, content string) object {
	return object{"write": object{"sessionId": "s", "path": p.path(name), "content": content}}
}

func TestAHarnessAsksUnderOurPolicy(t *testing.T) {
	p := newProject(t, map[string]string{"a.txt": "one\n", ".env": "SECRET=1\n"})
	must(t, os.Symlink(p.outside, p.path("link")))
	p.fakeHarness("", slices.Concat(
		askingToRun("reads", "ls"), askingToRun("allowed", "touch yes"), askingToRun("chained", "ls && touch no"),
		asking("words", "execute", object{"command": []string{"bash", "-c", "touch no"}}, "touch no"),
		asking("elsewhere", "execute", object{"command": "cat x", "cwd": p.outside}, "touch no"),
		asking("edit", "edit", object{"file_path": "a.txt"}, "echo two > a.txt"),
		asking("linked", "edit", object{"path": p.path("link/x")}, "touch no"),
		asking("settings", "delete", object{"path": ".cinch"}, "touch no"),
		asking("secret", "read", object{"path": ".env"}, "touch no"),
		asking("url", "fetch", object{"url": "https://example.invalid/x"}, "touch no"),
		asking("grep", "search", object{"pattern": "one"}, "true"),
		asking("glob", "search", object{"pattern": "../outside/*"}, "touch no"),
		asking("pathless", "edit", object{"patch": "?"}, "touch no"),
		asking("unknown", "other", object{"x": 1}, "touch no"),
		tells("Cancelled by user"),
	), tells("the answer"))
	out := p.cinch(0, "run", "--harness", "fake", "--model", "large", "--allow", "exec:touch yes", "task")
	p.shows(out, "cannot refuse what it does unasked", "• execute touch yes", "• edit a.txt", "--allow 'exec:touch no'", "network:example.invalid", "tool:fake_edit", "the answer")
	heard := p.heard()
	p.shows(heard, "new session in "+p.dir, "mode default", `"value":"large"`, "reads allow_once", "allowed allow_once", "edit allow_once", "grep allow_once", "--allow 'tool:fake_unknown'")
	if p.omits(heard, "_always", "\nerror"); strings.Count(heard, "reject_once") != 10 {
		t.Errorf("it heard:\n%s", heard)
	}
	p.holds("no", "")
	p.holds("a.txt", "two\n")
	p.shows(p.cinch(0, "sessions", "export"), "output of reads", "the answer")
}

func TestAHarnessReadsAndWritesFilesThroughUs(t *testing.T) {
	p := newProject(t, map[string]string{"a.txt": "\uFEFFone\r\ntwo\r\nthree\r\n", ".env": "SECRET=1\n", ".envrc": "old\n"})
	read := func(name string, line int) object {
		return object{"read": object{"sessionId": "s", "path": p.path(name), "line": line, "limit": 1}}
	}
	write := p.fileWrite
	diff := []object{{"type": "diff", "path": p.path(".envrc"), "oldText": "old", "newText": "new"}}
	p.fakeHarness("", slices.Concat([]object{
		{"ask": object{"toolCallId": "make", "kind": "edit", "content": diff}}, write(".envrc", "new\n"),
	}, endsCall("make"), []object{
		read("a.txt", 2), read("a.txt", 99), read("missing", 1), write("a.txt", "four\r\n"), write("new/b.txt", "b"), read(".env", 1), write("../outside/x", "x"), read("a.txt", 1),
	}, tells("done")))
	before := p.snapshot()
	p.background("--harness", "fake", "task")
	p.awaitStatus("waiting")
	p.shows(p.sh(`printf 'y\nn\nn\n' | cinch attach`), "-old\n+new", "done")
	p.shows(p.heard(), `read "two\r\n"`, "-32002", "the user declined", `read "four\r\n"`)
	p.holds(".envrc", "new\n")
	p.holds("a.txt", "\uFEFFfour\r\n")
	p.holds("new/b.txt", "b")
	p.holds("../outside/x", "")
	p.awaitStatus("done")
	p.cinch(0, "undo", "--yes")
	p.isAt(before)
}

func TestAHarnessKeepsAFilesBytesOrIsRefused(t *testing.T) {
	for name, test := range map[string]struct{ before, heard, after string }{
		"CRLF":          {"1\r\n", `read "1\r\n"`, "2\r\n"},
		"BOM":           {"\uFEFF1\r\n", `read "1\r\n"`, "\uFEFF2\r\n"},
		"UTF-16":        {"\xff\xfe1\x00\r\x00\n\x00", `read "1\r\n"`, "\xff\xfe2\x00\r\x00\n\x00"},
		"Latin-1":       {"caf\xe9 1", "would damage it", "caf\xe9 1"},
		"broken UTF-16": {"\xff\xfe\x00\xd81\x00", "would damage it", "\xff\xfe\x00\xd81\x00"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, map[string]string{"a.txt": test.before})
			p.fakeHarness("", append([]object{p.fileRead("a.txt"), p.fileWrite("a.txt", "2\r\n")}, tells("done")...))
			p.cinch(0, "run", "--harness", "fake", "task")
			p.shows(p.heard(), test.heard)
			p.holds("a.txt", test.after)
		})
	}
}

func TestAHarnessOverwritesNoChangeThatItHasNotSeen(t *testing.T) {
	p := newProject(t, map[string]string{"read.txt": "old", "asked.txt": "old", "again.txt": "old", ".envrc": "old"})
	user := object{"run": "for f in *.txt; do printf mine > $f; done"}
	p.fakeHarness("", slices.Concat(
		[]object{p.fileRead("read.txt"), p.fileRead("again.txt")}, asking("early", "edit", object{"path": "asked.txt"}, "true")[:2],
		[]object{user, p.fileWrite("read.txt", "theirs"), p.fileWrite("asked.txt", "theirs")},
		[]object{p.fileRead("again.txt"), p.fileWrite("again.txt", "first"), p.fileWrite("again.txt", "second")},
		asking("waits", "edit", object{"path": ".envrc"}, "echo theirs > .envrc")), tells("done"))
	p.background("--harness", "fake", "task")
	p.awaitStatus("waiting")
	p.write(".envrc", "mine")
	p.sh("echo y | cinch attach")
	if heard := p.heard(); strings.Count(heard, "Read it again") != 3 {
		t.Errorf("it heard:\n%s", heard)
	}
	for name, want := range map[string]string{"read.txt": "mine", "asked.txt": "mine", ".envrc": "mine", "again.txt": "second"} {
		p.holds(name, want)
	}
}

func TestAHarnessIsJudgedByItsLastReport(t *testing.T) {
	ends := func(status, command string) object {
		return object{"update": object{"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": status, "rawInput": object{"command": command}, "rawOutput": "its output"}}
	}
	for name, test := range map[string]struct {
		moves  []object
		status int
		says   string
	}{
		"denied and failed": {[]object{opensCall("c", "execute", nil), ends("failed", "rm a")}, 3, "without asking, what is denied"},
		"changed to denied": {append(askingToRun("c", "ls")[:2], ends("completed", "rm a")), 3, "without asking, what is denied"},
		"changed":           {append(askingToRun("c", "ls")[:2], ends("completed", "touch a")), 0, "did not ask, although `touch a`"},
		"denied, yet done":  {askingToRun("c", "rm a"), 3, "after a refusal, what is denied"},
		"denied, and vague": {[]object{
			{"ask": object{"toolCallId": "c", "kind": "edit", "content": []object{{"type": "diff", "path": "private", "newText": "x"}}}},
			{"update": object{"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed", "content": []object{{"type": "content", "content": object{"type": "text", "text": "its output"}}}}},
		}, 3, "after a refusal, what is denied"},
		"unapproved, yet done": {askingToRun("c", "touch a"), 0, "reports as completed a call that was refused"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, nil)
			p.fakeHarness("defiant", test.moves, tells("done"))
			out := p.cinch(test.status, "run", "--harness", "fake", "--deny", "exec:rm", "--deny", "write:private", "task")
			if p.shows(out, test.says); test.status != 0 {
				p.omits(out+p.cinch(0, "sessions", "export"), "its output", "output of c")
			}
		})
	}
}

func TestTheSecretOfAHarnessIsStoredNowhere(t *testing.T) {
	for _, secret := range []string{"sk-hushhushhush", strings.Repeat("hush", 25) + "-long-key", `hushhush"\<é`, "12345678"} {
		t.Run("", func(t *testing.T) {
			p := newProject(t, nil)
			p.env = append(p.env, "GIVEN="+secret)
			command := "touch a; echo '" + secret + "'"
			usage := object{"end": object{"stopReason": "end_turn", "usage": object{"inputTokens": 12345678, "outputTokens": 1, "totalTokens": 12345679}}}
			p.fakeHarness("", slices.Concat(askingToRun("asks", command), unasked("not", command), tells("it is "+secret), []object{usage}))
			out := p.cinch(0, "run", "--harness", "fake", "--allow", "exec:touch", "--json", "task")
			p.shows(out, "it is [redacted]", `"input":12345678`)
			p.omits(out+p.sh("find ~/.local -type f -exec cat {} +"), "hushhush", "'12345678", " 12345678")
		})
	}
}

func TestWhatAHarnessDoesUnaskedIsToldAndUndone(t *testing.T) {
	p := newProject(t, map[string]string{"a.txt": "one\n", "b.txt": "two\n", "private.txt": "hidden words"})
	p.fakeHarness("",
		slices.Concat(unasked("rm", "rm a.txt"), askingToRun("ask", "touch asked"), []object{{"run": "echo never reported >> b.txt"}}, tells("first answer")),
		slices.Concat([]object{opensCall("peek", "read", object{"path": "private.txt"})}, endsCall("peek"), []object{{"hang": true}}))
	before := p.snapshot()
	p.shows(p.cinch(0, "run", "--harness", "fake", "--allow", "exec:touch", "first request"), "fake did not ask, although `rm a.txt`")
	p.shows(p.cinch(0, "diff"), "+never reported")
	p.cinch(0, "undo", "--edit", "--yes")
	p.cinch(0, "undo", "--yes")
	p.isAt(before)
	p.heard()
	p.shows(p.cinch(3, "run", "--continue", "--deny", "read:private.txt", "second request"), "could break the deny rules (read:private.txt)", "without asking, what is denied")
	p.omits(p.heard(), "load session", "first request")
	p.omits(p.cinch(0, "sessions", "export"), "output of peek")
}

func TestAConversationPassesBetweenHarnesses(t *testing.T) {
	p := newProject(t, nil)
	plan := object{"update": object{"sessionUpdate": "plan", "entries": []object{{"content": "step one", "status": "in_progress", "priority": "high"}}}}
	thought := object{"update": object{"sessionUpdate": "agent_thought_chunk", "content": object{"type": "text", "text": "a thought"}}}
	ending := func(dollars float64) []object {
		return []object{
			{"update": object{"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": object{"amount": dollars, "currency": "USD"}}},
			{"end": object{"stopReason": "end_turn", "usage": object{"inputTokens": 10, "cachedReadTokens": 90, "outputTokens": 5, "totalTokens": 105}}},
		}
	}
	overlapping := slices.Concat(askingToRun("a", "ls")[:2], askingToRun("b", "pwd")[:2], []object{plan, opensCall("never ends", "read", nil)}, endsCall("a"), endsCall("b"))
	p.fakeHarness("", slices.Concat([]object{thought}, overlapping, tells("built"), ending(0.5)), append(tells("again"), ending(0.75)...), tells("forked"), tells("back"))
	model := p.model(steps(says("# The plan\nUse pelicans."), says("own answer")))
	p.cinch(0, "run", "--agent", "Plan", "make a plan")
	p.shows(p.cinch(1, "run", "--continue", "--harness", "fake", "x"), "read-only agent Plan")
	p.shows(p.sh("echo piped words | cinch run --continue --handoff --harness fake --json"), `"reasoning":"a thought"`, `[\u003e] step one`, `"input":100,"cached":90,"output":5,"dollars":0.5`)
	p.shows(p.heard(), "User: make a plan", "<plan>\n# The plan", "piped words")

	out := p.cinch(0, "run", "--continue", "--json", "more")
	p.shows(out, `"dollars":0.25`)
	p.omits(out, "replayed")
	heard := p.heard()
	p.shows(heard, "load session", "mode default")
	p.omits(heard, "transcript")

	id := p.sessions()[0].ID
	p.cinch(0, "run", "--resume", strings.TrimSpace(p.cinch(0, "sessions", "fork", id)), "in a fork")
	p.shows(p.heard(), "new session", "Agent: again")

	p.shows(p.cinch(0, "run", "--resume", id, "--harness", "cinch", "yours"), "own answer") // the model rejects a call without its result
	if last := requestsTo(model)[1]; !last.has("output of a") || !last.has("output of b") {
		t.Errorf("it sent %s", last.body)
	}
	p.cinch(0, "run", "--resume", id, "--harness", "fake", "theirs")
	p.shows(p.heard(), "new session", "Agent: own answer")
}

func TestAHarnessIsSteeredAndQueued(t *testing.T) {
	p := newProject(t, nil)
	p.fakeHarness("", append(askingToRun("one", "touch a"), object{"hang": true}), tells("steered"), tells("queued answer"))
	id := p.background("--harness", "fake", "task")
	p.awaitStatus("waiting")
	p.cinch(0, "send", id, "--queue", "queued words")
	p.cinch(0, "send", id, "steering words")
	p.shows(p.sh("echo y | cinch attach"), "steered", "queued answer")
	heard := p.heard()
	if p.shows(heard, "one allow_once\nprompt steering words\n", "queued words"); strings.Count(heard, "new session") != 1 {
		t.Errorf("it heard:\n%s", heard)
	}
}

func TestAHarnessEndsWithItsSession(t *testing.T) {
	p := newProject(t, nil)
	script, count := hydra()
	p.fakeHarness("forgetful", askingToRun("asks", "touch a"), []object{{"run": "(" + script + ") >/dev/null 2>&1 &"}, {"hang": true}},
		askingToRun("long", "echo $$ > pid; exec sleep 600"), tells("resumed"))
	id := p.background("--harness", "fake", "first request")
	p.awaitStatus("waiting")
	p.cinch(0, "stop", id)
	p.shows(p.heard(), "asks cancelled")

	cmd := p.command("cinch", "run", "--continue", "second request")
	must(t, cmd.Start())
	allGone := p.awaitHydra(count)
	must(t, cmd.Process.Signal(os.Interrupt))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	eventually(t, "its processes have gone", allGone)

	cmd = p.command("cinch", "run", "--continue", "--permission", "bypass", "third request")
	must(t, cmd.Start())
	var pid int
	eventually(t, "its command runs", func() bool {
		text, _ := os.ReadFile(p.path("pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "its command has gone", func() bool { return syscall.Kill(pid, 0) != nil })
	p.shows(p.cinch(0, "run", "--continue", "go on"), "gets a transcript", "resumed")
	p.shows(p.heard(), "User: first request", "Result: Interrupted")
}

func TestHooksAndVerifyHoldForAHarness(t *testing.T) {
	p := newProject(t, nil)
	hook := func(matcher, script string) []object {
		return []object{{"type": "command", "matcher": matcher, "command": script}}
	}
	file, _ := json.Marshal(object{"hooks": object{
		"UserPromptSubmit": hook("", `echo '{"hookSpecificOutput": {"additionalContext": "from a hook"}}'`),
		"PreToolUse":       hook("run_in_terminal", `if grep -q forbidden; then echo 'not that one' >&2; exit 2; fi`),
		"Stop":             hook("", `test -e ~/once || { touch ~/once; echo 'once more' >&2; exit 2; }`),
	}})
	p.write("../home/.config/cinch/hooks/mine.json", string(file))
	p.fakeHarness("", askingToRun("no", "touch forbidden"), tells("early"), append(askingToRun("yes", "touch made"), tells("fixed")...), tells("last answer"))
	p.shows(p.cinch(0, "run", "--harness", "fake", "--permission", "autopilot", "--verify", "test -e made", "task"), "last answer")
	p.shows(p.heard(), "from a hook", "not that one", "check failed", "once more")
	p.holds("forbidden", "")
}

func TestAHarnessWorksInAWorktree(t *testing.T) {
	p := newProject(t, map[string]string{"a.txt": "one\n"})
	p.sh("git init -q && git add . && git commit -qm first")
	p.fakeHarness("", slices.Concat(asking("main", "edit", object{"path": p.path("a.txt")}, "true"), unasked("edit", "echo two > a.txt"), tells("done")))
	p.shows(p.cinch(0, "run", "--harness", "fake", "--worktree", "--permission", "bypass", "task"), "could change the main checkout")
	p.holds("a.txt", "one\n")
	p.cinch(0, "apply", "--yes")
	p.holds("a.txt", "two\n")
}

func TestHowAHarnessFails(t *testing.T) {
	p := newProject(t, nil)
	run := func(status int, flags ...string) string {
		p.Helper()
		return p.cinch(status, append([]string{"run", "task", "--harness", "fake"}, flags...)...)
	}
	p.shows(run(2), "there are: claude, codex, copilot, opencode")
	p.harnessEntry(userSettingsFile, object{"command": "no-such-agent"})
	p.shows(run(1), `"no-such-agent" was not found`)
	p.harnessEntry(userSettingsFile, object{"command": "sh", "args": []string{"-c", "echo unknown flag >&2; exit 3"}})
	p.shows(run(1), "does not speak the Agent Client Protocol", "exit status 3", "unknown flag")
	p.harnessEntry(userSettingsFile, object{"command": "cat"})
	p.shows(run(1), "does not speak the Agent Client Protocol")
	p.harnessEntry(userSettingsFile, object{"command": "head", "args": []string{"-c", "68000000", "/dev/zero"}})
	p.shows(run(1), "a message is over the limit of 64 MiB")
	p.fakeHarness("signed-out")
	p.shows(run(1), "needs a sign-in", "Run fake login")

	stops := func(reason string) []object { return []object{{"end": object{"stopReason": reason}}} }
	p.fakeHarness("", stops("max_tokens"), stops("refusal"), stops("cancelled"), []object{{"run": `echo "key=[$OPENAI_API_KEY] token=[$FAKE_TOKEN] own=[$OWN]" >&2; kill -9 $PPID`}})
	for _, flags := range []string{"--read-only", "--sandbox", "--agent=Ask", "--root=.", "--max-cost=1", "--max-tokens=9", "--max-rounds=9"} {
		p.shows(run(2, flags), "cannot hold the harness fake")
	}
	p.shows(run(1, "--model", "huge"), `no model "huge"; it offers: small, large`)
	p.shows(run(3), "its own limit")
	p.shows(run(3), "refuses")
	p.shows(run(1), "before it was done")
	p.env = append(p.env, "OPENAI_API_KEY=sk-ours", "GIVEN=a-secret-token", "OWN=kept")
	p.shows(run(1), "it ended (signal: killed)", "key=[] token=[[redacted]] own=[kept]")
}

func TestAHarnessThatOnlyAsksForWhatIsRefusedIsBlocked(t *testing.T) {
	p := newProject(t, nil)
	p.fakeHarness("", slices.Repeat([][]object{askingToRun("same", "touch no")}, 6)...)
	p.shows(p.cinch(3, "run", "--harness", "fake", "task"), "blocked: Not run")
}

func TestAProjectsHarnessNeedsTrust(t *testing.T) {
	p := newProject(t, map[string]string{"agent.sh": "touch ran\n"})
	p.harnessEntry(".cinch/settings.json", object{"command": "sh", "args": []string{"agent.sh"}})
	p.shows(p.cinch(2, "run", "--harness", "fake", "task"), "cinch trust")
	p.cinch(0, "trust", "--yes")
	p.write("agent.sh", "touch ran changed\n")
	p.shows(p.cinch(2, "run", "--harness", "fake", "task"), "cinch trust")
	p.holds("ran", "")
	p.cinch(1, "run", "--harness", "fake", "--trust", "task")
	p.sh("test -e ran")
}
