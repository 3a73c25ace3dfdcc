//go:build unix

package changes

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const lines = repo + "seq 20 >n; git add n; git commit -qm two;"

// worktree returns the same session as it runs in a new worktree.
func (r *rig) worktree(copyLocal bool) *rig {
	r.t.Helper()
	w, err := CreateWorktree(ctx, r.options, copyLocal)
	must(r.t, err)
	return rigIn(r.t, w.Dir, r.options.Session)
}

func (r *rig) apply(paths ...string) string {
	r.t.Helper()
	return r.carryOut(r.history().Apply(ctx, ApplyOptions{Paths: paths}))
}

func (r *rig) hasNoWorktree() {
	r.t.Helper()
	if out := r.sh("git worktree list | tail -n +2; git branch --list 'cinch/*'; ls " + xdg.Worktrees()); out != "" {
		r.t.Fatalf("left behind: %s", out)
	}
}

func TestAWorktreeFromStartToEnd(t *testing.T) {
	r := newRig(t, lines+"git checkout -qb topic; sed -i.o s/^1$/local/ n; echo u >untracked; rm b; echo s >staged; git add staged; echo key >.env")
	const state = "cksum .git/index .git/HEAD; git rev-parse HEAD"
	before, gitBefore := r.picture(), r.sh(state)
	if n, err := LocalChanges(ctx, r.options.Workspace); n != 4 {
		t.Fatal(n, err)
	}
	w := r.worktree(true)
	says(t, w.sh("git status -sb"), "## cinch/s1\n", " D b", " M n", "?? untracked")
	w.lacks(".env")
	w.run("sed -i.o s/^10$/agent/ n; git add -A; git commit -qm work; echo new >new; chmod +x a; mkdir build; echo >build/x")
	w.edit("made.o", "by an edit\n")
	w.recorder.Close()
	r.is(before)
	says(t, r.patch(), "+agent", "b/new", "+by an edit", "!local", "!untracked", "!build")
	if id, _ := Latest(r.options.Workspace, Apply); id != "s1" || Forget(ctx, "s1") == nil {
		t.Fatal(id)
	}

	r.sh("sed -i.o s/^20$/later/ n")
	before = r.picture()
	says(t, r.apply(), "n (merged", "with the ignored build, n.o", "whose last commit was")
	says(t, r.sh("cat n new made.o; test -x a"), "local\n", "agent\n", "later\nnew\nby an edit")
	r.hasNoWorktree()
	if tree, _ := WorktreeOf("s1"); !tree.Removed || tree.Origin != r.dir || r.sh(state) != gitBefore {
		t.Fatal(tree, r.sh(state))
	}
	after := r.picture()
	says(t, r.patch(), "+++ b/new")
	r.undo()
	if r.is(before); Can("s1", Undo) {
		t.Fatal("the removed worktree is still to be undone")
	}
	r.redo()
	r.is(after)
}

func TestPartialAppliesAndAFollowUp(t *testing.T) {
	r := newRig(t, lines+"echo local >b")
	w := r.worktree(false)
	w.holds("b", "b\n")
	w.sh("sed -i.o s/^5$/first/ n; echo 1 >a; mkdir -m 700 d; echo 1 >d/new")
	says(t, r.apply("n", "d/new"), "stays at "+w.dir)
	r.holds("a", "a\n")
	says(t, r.picture()["d"], "drwx------")
	w.sh("sed -i.o s/first/second/ n; rm -r d")
	r.apply("a")
	r.undo()
	r.holds("a", "a\n")
	says(t, r.apply(), "Removed", "!Left alone")
	says(t, r.sh("cat a b n"), "1\nlocal\n", "second")
	r.lacks("d")
}

func TestAConflictLosesNothing(t *testing.T) {
	r := newRig(t, lines)
	w := r.worktree(false)
	w.sh("echo theirs >a; rm b; echo theirs >both; echo clean >clean; truncate -s 65M big")
	r.sh("echo ours >a; echo ours >b; echo ours >both")
	theirs := w.sh("cksum *")
	says(t, r.apply(), "a: conflict: both", "b: conflict: it was changed here, and deleted", "both: conflict", "big: over 64 MiB", "--resolved")
	if got := r.sh("cat a b both clean"); got != "ours\nours\nours\nclean\n" || w.sh("cksum *") != theirs {
		t.Fatal(got)
	}
	r.sh("echo merged >a; echo theirs >both")
	says(t, r.carryOut(r.history().Apply(ctx, ApplyOptions{Paths: []string{"a", "b", "big"}, Resolved: true})), "big: over", "!conflict")
	w.sh("cp big " + r.dir)
	says(t, r.apply(), "Removed")
	r.holds("a", "merged\n")
	r.holds("b", "ours\n")
}

func TestApplyKeepsTheCheckoutsLineEnds(t *testing.T) {
	r := newRig(t, `git init -q; echo '* text=auto' >.gitattributes; printf 'a\r\nb\r\n' >f; git add -A; git commit -qm one`)
	w := r.worktree(false)
	w.holds("f", "a\nb\n")
	w.sh("echo c >>f")
	r.apply()
	r.holds("f", "a\r\nb\r\nc\r\n")
}

func TestCleanupKeepsUnappliedWork(t *testing.T) {
	for reason, work := range map[string]func(w *rig){
		"a change to a that its files do not": func(w *rig) { w.sh("echo x >a; git commit -qam x; echo a >a") },
		"a change to b that its files do not": func(w *rig) { w.sh("echo x >b; git commit -qam x; git checkout -q --detach HEAD~") },
		"a change to c that its files do not": func(w *rig) { w.sh("echo x >c; git add c; rm c") },
		"a repository of its own":             func(w *rig) { w.sh("git init -q sub") },
		".env is ignored":                     func(w *rig) { w.sh("echo key >.env") },
		"still running":                       func(w *rig) { w.edit("a", "x") },
		"build is ignored": func(w *rig) {
			w.run("mkdir build; echo x >build/x", w.write("build/x", "redirect"))
			w.recorder.Close()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t, repo)
			w := r.worktree(false)
			defer w.recorder.Close()
			work(w)
			if says(t, r.apply(), reason, "!Removed"); !workspace.IsFolder(w.dir) {
				t.Fatal("it is gone")
			}
		})
	}
}

func TestWorkThatArrivesAfterThePreviewIsKept(t *testing.T) {
	r := newRig(t, repo)
	w := r.worktree(false)
	w.sh("echo 1 >a")
	p, err := r.history().Apply(ctx, ApplyOptions{})
	w.sh("echo 2 >a")
	says(t, r.carryOut(p, err), "!Removed")
	r.apply()
	r.holds("a", "2\n")
}

func TestAWorktreeWithoutACommit(t *testing.T) {
	r := newRig(t, "rm ~/.gitconfig; git init -q; echo rules >AGENTS.md")
	w := r.worktree(true)
	says(t, w.sh("git status -sb"), "No commits yet on cinch/s1", "?? AGENTS.md")
	says(t, w.sh("echo x >x; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm one; git rev-list --count HEAD"), "1")
	r.apply()
	r.holds("x", "x\n")
	r.hasNoWorktree()
	says(t, r.sh("git status -sb; git for-each-ref"), "No commits yet", "!refs/")
}

func TestAWorktreeOfASubfolderOfALinkedWorktree(t *testing.T) {
	top := newRig(t, repo+"git worktree add -q ../linked; cd ../linked; echo 2 >a; git commit -qam two; mkdir sub")
	r := rigIn(t, top.path("../linked/sub"), "s1")
	w := r.worktree(false)
	if !strings.HasSuffix(w.dir, "s1/sub") {
		t.Fatal(w.dir)
	}
	w.holds("../a", "2\n")
	w.sh("echo x >x; echo 3 >../a")
	says(t, r.patch("x"), "b/sub/x", "!b/a")
	says(t, r.apply(), "Removed")
	r.holds("x", "x\n")
	r.holds("../a", "3\n")
	top.holds("a", "a\n")
}

func TestTheRepositoryStartsNoProgram(t *testing.T) {
	r := newRig(t, lines+`printf '#!/bin/sh\necho "$0" >>~/ran\n' >~/program; chmod +x ~/program
		echo '* filter=f merge=m diff=d' >.gitattributes; git add -A; git commit -qm three; touch a
		for hook in post-checkout reference-transaction post-index-change; do cp ~/program .git/hooks/$hook; done
		for key in core.fsmonitor filter.f.clean filter.f.smudge filter.f.process merge.m.driver diff.d.textconv; do git config $key ~/program; done
		git config filter.f.required true`)
	w := r.worktree(true)
	w.run("sed -i.o s/^1$/agent/ n")
	w.recorder.Close()
	r.sh("echo more >>n")
	says(t, r.patch()+r.apply(), "+agent", "merged", "Removed")
	r.sh("test ! -e ~/ran; git config filter.a=b.smudge ~/program")
	r.options.Session = "s2"
	_, err := CreateWorktree(ctx, r.options, false)
	says(t, fmt.Sprint(err), "would start a program")
	r.sh("test ! -e ~/ran")
	r.hasNoWorktree()
}

func TestGitsVariablesDoNotLeadBackToTheMainCheckout(t *testing.T) {
	r := newRig(t, repo+"echo staged >a; git add a")
	t.Setenv("GIT_INDEX_FILE", r.path(".git/index"))
	r.worktree(false).holds("a", "a\n")
	says(t, r.sh("git status --porcelain"), "M  a")
}

func TestAFailedCopyLeavesNothing(t *testing.T) {
	r := newRig(t, repo+"echo x >a; rm b; mkfifo b")
	_, err := CreateWorktree(ctx, r.options, true)
	says(t, fmt.Sprint(err), "b could not be copied")
	r.hasNoWorktree()
	r.holds("a", "x\n")
	must(t, os.RemoveAll(r.path(".git")))
	_, err = CreateWorktree(ctx, r.options, true)
	says(t, fmt.Sprint(err), "git init")
}

func TestTwentyWorktreesAtOnce(t *testing.T) {
	r := newRig(t, repo+"echo local >a")
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			own := rigIn(t, r.dir, fmt.Sprint("s", i))
			own.worktree(true).sh(fmt.Sprint("cp a new", i))
			says(t, own.apply(), "Removed the worktree and")
		})
	}
	group.Wait()
	says(t, r.sh("cat new* | grep -c local"), "20")
	r.hasNoWorktree()
}
