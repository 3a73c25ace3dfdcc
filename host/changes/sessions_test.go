//go:build unix

package changes

import (
	"fmt"
	"os"
	"testing"
	"time"

	"cinch/internal/effect"
)

func TestOtherSessionsWorkIsNotPresumed(t *testing.T) {
	for _, isKilled := range []bool{false, true} {
		r := newRig(t, repo)
		undone, applied, editor := r.other("undone"), r.other("applied"), r.other("editor")
		undone.edit("b", "to be undone")
		applied.worktree(false).sh("echo w >w")
		end := r.begin("long", command())
		if r.sh("echo ours >a; echo ours >both"); isKilled {
			r.kill()
		}
		undone.undo()
		applied.apply()
		editor.edit("new/e", "e")
		editor.edit("both", "theirs")
		if editor.run("echo c >c"); !isKilled {
			end()
		}
		says(t, r.patch(), "b/a\n", "!b/w", "!new/e")
		says(t, r.undo(), "by another session", "!Left alone")
		says(t, r.sh("cat a b w new/e both c"), "a\nb\nw\netheirsc\n")
		editor.undo()
		r.lacks("c")
		r.undo("w")
		r.lacks("w")
	}
}

func TestTheCommandThatNamesAPathHasItsChange(t *testing.T) {
	r := newRig(t, repo)
	idle := r.other("idle")
	end, endIdle := r.begin("long", command(), r.write("a", effect.Redirect)), idle.begin("short", command())
	r.sh("echo z >>a")
	endIdle()
	end()
	says(t, idle.patch(), "!+z")
	r.undo()
	r.holds("a", "a\n")
}

func TestSessionsThatTakeTurnsAreUndoneInTurn(t *testing.T) {
	a := newRig(t, repo+"mkdir sub nested; git init -q nested")
	b, below, nested := a.other("s2"), rigIn(t, a.path("sub"), ""), rigIn(t, a.path("nested"), "s3")
	a.run("echo 1 >a")
	b.run("echo 2 >a; echo 2 >b")
	a.request++
	a.run("echo 3 >a")
	nested.chooses("", Undo)
	nested.edit("x", "x")
	below.chooses("s2", Diff, "../b")
	for _, r := range []*rig{a, b, a} {
		below.chooses(r.options.Session, Undo)
		says(t, r.undo(), "!Left alone")
	}
	a.holds("a", "a\n")
	for _, r := range []*rig{a, b, a} {
		below.chooses(r.options.Session, Redo)
		r.redo()
	}
	a.holds("a", "3\n")
}

func TestAWorktreeWithoutWorkHidesNone(t *testing.T) {
	r := newRig(t, repo)
	w := r.worktree(false)
	w.run("echo w >w")
	w.recorder.Close()
	empty := r.other("s2").worktree(false)
	empty.run("touch q")
	empty.run("rm q")
	r.chooses("s1", Diff)
	r.other("s3").run("echo x >x")
	r.chooses("s3", Diff)
	r.chooses("s1", Diff, "w")
	r.chooses("s1", Apply)
	r.chooses("", Apply, "typo")
	says(t, r.carryOut(r.history().Apply(ctx, ApplyOptions{Keep: true})), "you asked to keep it")
	empty.chooses("s2", Apply)
}

func TestWhatChangesLongAfterAKillIsNotPresumed(t *testing.T) {
	r := newRig(t, repo)
	r.begin("command", command())
	r.sh("echo ours >a; sleep 0.05")
	r.kill()
	must(t, os.Chtimes(ledger("s1").lock().Path(), time.Time{}, time.Now().Add(-afterlife)))
	r.sh("sleep 0.05; echo mine >b; mkdir d; echo mine >d/new")
	says(t, r.undo(), "name them: b, d/new.", "!Left alone")
	says(t, r.sh("cat a b d/new"), "a\nmine\nmine\n")
}

func TestCheckpointsFollowARenamedWorkspace(t *testing.T) {
	top := newRig(t, "mkdir p elsewhere; cd p; mkdir sub;"+repo)
	p := rigIn(t, top.path("p"), "s1")
	p.run("rm b; echo x >x")
	p.recorder.Close()
	p.other("s2").worktree(false).sh("echo w >w")
	top.sh("mv p q")

	_, err := rigIn(t, top.path("elsewhere"), "s1").history().Undo(ctx, Scope{})
	says(t, fmt.Sprint(err), "is gone")
	rigIn(t, top.path("q/sub"), "s1").undo()
	q := rigIn(t, top.path("q"), "s2")
	says(t, q.apply(), "Removed the worktree and")
	q.chooses("s1", Redo)
	if top.lacks("p"); q.sh("git status --porcelain") != "?? w\n" {
		t.Fatal(q.sh("git status --porcelain"))
	}
}

func TestASessionIsFoundWhereItLastWorked(t *testing.T) {
	top := newRig(t, "mkdir p q")
	p, q := rigIn(t, top.path("p"), "s1"), rigIn(t, top.path("q"), "s1")
	p.run("echo x >x")
	p.recorder.Close()
	q.request++
	q.run("echo y >y")
	q.chooses("s1", Undo)
	q.undo()
	q.undo()
	says(t, top.sh("find p q"), "!x", "!y")
}
