//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"
)

// snapshot describes the workspace byte for byte, but for git's data.
func (p *project) snapshot() string {
	return p.sh(`find . -name .git -prune -o -printf '%p %y %m %l\n' | sort; find . -name .git -prune -o -type f -exec cksum {} + | sort`)
}

func (p *project) isAt(snapshot string) {
	p.Helper()
	if now := p.snapshot(); now != snapshot {
		p.Errorf("the workspace holds\n%swant\n%s", now, snapshot)
	}
}

func TestUndoTakesBackEditsCommandsAndTheConversation(t *testing.T) {
	p := newProject(t, map[string]string{"a": "a\r\n", "dir/b": "b", "mine": "mine", ".gitignore": "ignored\n", "ignored": "old"})
	p.sh("git init -q && git add a && git commit -qm first")
	model := p.model(steps(
		calls("replace_string_in_file", object{"filePath": "ignored", "oldString": "old", "newString": "new"}), says("first answer"),
		runs("mv dir moved; chmod +x a; ln -s a link; echo agent >> mine"), creates("last"), says("second answer"), says("third answer"), says("fourth answer")))
	start, gitData := p.snapshot(), p.sh("find .git -type f -exec cksum {} + | sort")
	p.cinch(0, "run", "first")
	middle := p.snapshot()
	p.cinch(0, "run", "--continue", "--permission", "bypass", "second")
	end := p.snapshot()
	p.shows(p.cinch(0, "diff"), "+new", "+mineagent", "b/last")
	p.shows(p.cinch(1, "undo"), "moved", "before request 2", "--yes")
	p.isAt(end)

	p.cinch(0, "undo", "--edit", "--yes")
	p.holds("last", "")
	p.holds("mine", "mineagent\n")
	p.cinch(0, "redo", "--yes")
	p.cinch(0, "undo", "--yes")
	p.isAt(middle)
	p.cinch(0, "undo", "--yes")
	p.isAt(start)
	p.cinch(0, "redo", "--yes")
	p.cinch(0, "redo", "--yes")
	p.isAt(end)
	p.cinch(0, "run", "--continue", "third")

	p.write("mine", "my own work")
	p.shows(p.cinch(0, "undo", "--since", "2", "--yes"), "mine")
	p.holds("mine", "my own work")
	p.holds("dir/b", "b")
	p.cinch(0, "run", "--continue", "fourth")
	requests := requestsTo(model)
	if third, fourth := requests[5], requests[6]; !third.has("second answer") || fourth.has("second answer") || !fourth.has("first answer") {
		t.Errorf("it sent %s\nand %s", third.body, fourth.body)
	}
	if now := p.sh("find .git -type f -exec cksum {} + | sort"); now != gitData {
		t.Error("git's data has changed")
	}
}

func TestAnEarlierRequestIsEditedAndRunAgain(t *testing.T) {
	p := newProject(t, nil)
	model := p.model(steps(creates("one"), says("ok"), creates("two"), says("ok"), creates("three"), says("ok"), creates("other"), says("ok")))
	p.cinch(0, "run", "request 1")
	p.cinch(0, "run", "--continue", "request 2")
	p.cinch(0, "run", "--continue", "request 3")
	p.cinch(2, "run", "--continue", "--edit", "4", "x")
	p.cinch(0, "run", "--continue", "--edit", "2", "reworded")
	if last := requestsTo(model)[7]; p.sh("ls") != "one\nother\n" || !last.has("request 1") || last.has("request 2") || last.has("request 3") {
		t.Errorf("it left %s after %s", p.sh("ls"), last.body)
	}
}

func TestAnEditedRequestAsksBeforeItUndoesACommand(t *testing.T) {
	p := newProject(t, nil)
	p.model(steps(runs("echo 1 >a; echo 1 >b"), says("ok"), runs("echo 2 >a"), says("ok")))
	p.cinch(0, "run", "--permission", "bypass", "first")
	before := p.snapshot()
	p.shows(p.cinch(1, "run", "--continue", "--edit", "1", "second"), "a (presumed", "nothing was changed")
	p.isAt(before)
	p.shows(p.cinch(0, "run", "--permission", "bypass", "--continue", "--edit", "1", "--yes", "second"), "cinch redo")
	p.shows(p.cinch(0, "redo", "--yes"), "name it")
	p.cinch(0, "redo", "--yes", "--", "a")
	p.isAt(before)
}

func TestAnUndoThatRestoresNothingKeepsTheConversation(t *testing.T) {
	p := newProject(t, nil)
	p.model(steps(creates("a"), says("ok")))
	p.cinch(0, "run", "the request")
	p.write("a", "mine")
	p.shows(p.cinch(1, "undo", "--yes"), "Left alone", "the conversation stays")
	p.shows(p.cinch(0, "sessions", "show"), "the request")
}

func TestIsolationNeverEndsSilently(t *testing.T) {
	p := newProject(t, map[string]string{"a": "a\n"})
	p.sh("git init -q && git add . && git commit -qm first")
	p.model(steps(creates("one"), says("ok"), creates("two"), says("ok"), creates("three"), says("ok"), says("ok")))
	before := p.snapshot()
	p.cinch(0, "run", "--worktree", "go")
	id := p.sessions()[0].ID
	fork := strings.TrimSpace(p.cinch(0, "sessions", "fork", id))
	p.cinch(0, "run", "--resume", fork, "go on")
	p.shows(p.cinch(0, "diff", fork), "b/one", "b/two")
	p.cinch(1, "discard", fork)
	p.shows(p.cinch(0, "discard", fork, "--yes"), "drop    two", "Removed")
	p.isAt(before)

	p.cinch(0, "apply", "--keep", "--yes")
	p.cinch(0, "run", "--resume", id, "--edit", "1", "otherwise")
	p.holds("one", "made\n")
	p.shows(p.cinch(0, "run", "--resume", fork, "and now"), "worktree is gone")
}

func TestACommandThatWasKilledIsUndone(t *testing.T) {
	p := newProject(t, map[string]string{"a": "a"})
	p.model(steps(runs("rm a; touch started; sleep 100")))
	cmd := p.command("cinch", "run", "--permission", "bypass", "go")
	must(t, cmd.Start())
	eventually(t, "the command runs", func() bool { return p.command("test", "-e", "started").Run() == nil })
	p.shows(p.cinch(1, "undo", p.sessions()[0].ID, "--yes"), "still working")
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	p.cinch(0, "undo", "--yes")
	p.holds("a", "a")
	p.holds("started", "")
}

func TestFromAnEmptyRepositoryToAPullRequest(t *testing.T) {
	p := newProject(t, map[string]string{".github/copilot-instructions.md": "TEAM RULE", "notes": "1\n2\n3\n4\n5\n", "../outside/gh": "#!/bin/sh\necho \"$@\" > \"$HOME/gh\"; echo pull/1\n"})
	p.sh("chmod +x ../outside/gh; git init -q --bare ../outside/remote; git init -q -b main; git remote add origin ../outside/remote")
	p.env = append(p.env, "PATH="+p.outside+":"+bin+":"+os.Getenv("PATH"))
	model := p.model(steps(
		says("# Plan: greet\n1. make greeting"),
		calls("create_file", object{"filePath": p.path("greeting"), "content": "x"}, "Implement the plan."), runs("touch "+p.path("stray"), "main checkout"),
		creates("greeting", "main checkout"), calls("task_complete", object{"summary": "greeted"}),
		runs("sed -i s/1/one/ notes"), says("followed up"),
		runs("git checkout -qb greet && git add greeting notes .github && git commit -qm Greet && git push -qu origin HEAD && gh pr create --title Greet --body 'It greets.'", "Open a pull request"),
		says("opened", "pull/1")))
	p.cinch(0, "run", "--agent", "Plan", "add a greeting")
	before := p.snapshot()
	id := p.background("--continue", "--handoff", "--worktree", "--permission", "autopilot", "--verify", "test -e greeting")
	p.shows(p.cinch(0, "attach", id), "greeted", "cinch apply")
	if diff := p.cinch(0, "diff"); !strings.Contains(diff, "+made") || strings.Contains(diff, "TEAM RULE") {
		t.Errorf("the diff is %s", diff)
	}
	p.shows(p.cinch(0, "attach", p.background("--continue", "--permission", "bypass", "spell the number out")), "followed up")
	p.isAt(before)
	p.shows(p.cinch(1, "sessions", "delete", id), "worktree")

	p.write("notes", "1\n2\n3\n4\nfive\n")
	p.cinch(0, "apply", "--yes")
	p.holds("greeting", "made\n")
	p.holds("notes", "one\n2\n3\n4\nfive\n")
	if left := p.sh("git worktree list | tail -n +2; git branch --list 'cinch/*'"); left != "" {
		t.Errorf("this is left: %s", left)
	}
	p.shows(p.cinch(0, "run", "--continue", "--fast-model", "quick", "--allow", "exec:git", "--allow", "exec:gh pr create", "/pr"), "opened")
	p.holds("../home/gh", "pr create --title Greet --body It greets.\n")
	p.shows(p.sh("git -C ../outside/remote show greet:notes"), "one", "five")
	requests := requestsTo(model)
	if !requests[1].has("TEAM RULE") || !requests[1].has("make greeting") || requests[len(requests)-1].Model != "quick" {
		t.Errorf("the background session was sent %s", requests[1].body)
	}
}

func TestAWorktreeInheritsTrustApprovalsAndIgnoredGuards(t *testing.T) {
	p := newProject(t, map[string]string{
		".gitignore": ".cinch\n.claude\n", "a": "a\n", ".cinch/settings.json": `{"permissions": {"allow": ["exec:touch"], "deny": ["write:barred"]}}`,
		".claude/settings.local.json": `{"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "sh .claude/hooks/guard.sh"}]}]}}`,
		".claude/hooks/guard.sh":      "! grep -q guarded || { echo 'hands off' >&2; exit 2; }",
	})
	p.sh("git init -q && git add . && git commit -qm first && cinch trust --yes")
	edit := calls("replace_string_in_file", object{"filePath": "a", "oldString": "a", "newString": "theirs"}, "hands off")
	p.model(steps(runs("touch b"), creates("barred"), creates("guarded", "deny rule"), edit, says("ok")))
	if out := p.cinch(0, "run", "--worktree", "go"); strings.Contains(out, "trust") {
		t.Error(out)
	}
	p.write("a", "mine\n")
	p.shows(p.cinch(1, "apply", "--yes"), "conflict")
	p.holds("a", "mine\n")
	p.shows(p.cinch(0, "diff"), "+theirs")
	p.cinch(0, "apply", "--yes", "--resolved", "--", "a")
	if files := p.sh("ls; git worktree list | wc -l"); files != "a\nb\n1\n" {
		t.Errorf("there are %q", files)
	}
}

func TestAWorktreeOfASubfolderSparesTheWholeCheckout(t *testing.T) {
	p := newProject(t, map[string]string{"sub/a": "a"})
	p.sh("git init -q && git add . && git commit -qm first")
	p.model(steps(runs("touch "+p.path("stray")), runs("git stash", "main checkout"), creates("b", "stash"), says("ok")))
	p.sh("cd sub; cinch run --worktree --permission bypass go; cinch apply --yes")
	p.holds("stray", "")
	p.holds("sub/b", "made\n")
}
