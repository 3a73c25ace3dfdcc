//go:build unix

package changes

import (
	"errors"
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

func (r *rig) resolve(paths ...string) string {
	r.t.Helper()
	return r.carryOut(r.history().Apply(ctx, ApplyOptions{Paths: paths, Resolved: true}))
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
	if id := r.latest(Apply); id != "s1" || Forget(ctx, "s1") == nil {
		t.Fatal(id)
	}

	r.sh("sed -i.o s/^20$/later/ n")
	before = r.picture()
	says(t, r.apply(), "n (merged", "with the ignored build, n.o", "whose last commit was")
	says(t, r.sh("cat n new made.o; test -x a"), "local\n", "agent\n", "later\nnew\nby an edit")
	r.hasNoWorktree()
	if tree, isThere := WorktreeOf("s1"); isThere || r.sh(state) != gitBefore {
		t.Fatal(tree, r.sh(state))
	}
	after := r.picture()
	says(t, r.patch(), "+++ b/new")
	r.undo()
	r.is(before)
	r.chooses("", Undo)
	says(t, r.patch(), "+++ b/new")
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
	for _, name := range []string{".", "typo"} {
		_, err := r.history().Apply(ctx, ApplyOptions{Paths: []string{"a", name}, Resolved: true})
		says(t, fmt.Sprint(err), "name each file")
	}
	says(t, r.resolve("a", "b", "big"), "keep    a (resolved", "keep    b (resolved", "big: over", "!conflict")
	w.sh("cp big " + r.dir)
	says(t, r.apply(), "Removed")
	r.holds("a", "merged\n")
	r.holds("b", "ours\n")
	says(t, r.patch("a"), "-a\n+theirs")
}

func TestAWorktreeHasTheCheckoutsBytes(t *testing.T) {
	const rot13 = "git config filter.s.clean 'tr a-z n-za-m'; git config filter.s.smudge 'tr a-z n-za-m'; echo '[fk] filter=s' >.gitattributes"
	for setup, text := range map[string]string{"echo '* text=auto' >.gitattributes": "a\r\nb\r\n", "git config core.autocrlf true": "a\nb\n", rot13: "a\nb\n"} {
		for _, copyLocal := range []bool{false, true} {
			r := newRig(t, repo+setup+"; printf '"+text+"' | tee f >k; touch -t 202001010000 f k; git add -A; git commit -qm two; touch k")
			r.sh("git update-index --assume-unchanged a; echo private >a")
			w := r.worktree(copyLocal)
			w.holds("f", text)
			says(t, w.sh("git status --porcelain 2>/dev/null; cat a"), "!M", "!private")
			w.sh("cp f copy; echo c >>f; mv k k2")
			says(t, r.apply(), "Removed", "!Left alone")
			r.holds("f", text+"c\n")
			r.holds("copy", text)
			r.holds("k2", text)
		}
	}
	r := newRig(t, repo+rot13+"; echo a >f; git add -A; git commit -qm two; echo mine >>f")
	r.worktree(false).run("git checkout f", command("git", "checkout", "f"))
	says(t, r.apply(), "f: conflict: git took back")
}

func TestLineEndsMergeApartFromLines(t *testing.T) {
	r := newRig(t, lines+"git config core.autocrlf true; sed -i.o s/^1$/mine/ n")
	r.worktree(false).sh("sed -i.o s/^9/agent/ n")
	says(t, r.apply()+r.sh("cat n"), "mine\n", "agent\n", "!\r")
}

func TestAPrunedStartKeepsOnlyWork(t *testing.T) {
	for then, want := range map[string]string{"": "Removed", "echo b >b": "a change to b that its files do not"} {
		r := newRig(t, repo)
		r.worktree(false).sh("echo x >b; git commit -qa --amend -m work;" + then)
		r.sh("git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now")
		says(t, r.apply(), want)
	}
}

func TestWorkOnUncommittedFilesIsApplied(t *testing.T) {
	r := newRig(t, lines+"mkdir d; echo u | tee u >d/u; echo w >w; echo debug >>n; echo mine >>a; rm b")
	w := r.worktree(true)
	w.run("git checkout .gitignore; mv d e", command("git", "checkout", ".gitignore"))
	w.run("git checkout -qb topic; mv u v; rm w; sed -i.o /debug/d n; echo b >b", command("git", "checkout", "-b", "topic"))
	w.run("git restore --staged .; git reset -q; rm a *.o", command("git", "restore", "--staged", "."), command("git", "reset"))
	w.recorder.Close()
	want := w.picture()
	says(t, r.apply(), "Removed", "!Left alone")
	r.is(want)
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

func TestAWorktreeRemovedByHandStaysRemoved(t *testing.T) {
	for _, then := range []string{"", "mkdir $W; echo b >$W/b", "git worktree add -q --detach $W"} {
		r := newRig(t, repo)
		before, w := r.picture(), r.worktree(false)
		w.run("rm b")
		w.recorder.Close()
		r.sh("W=" + w.dir + "; git worktree remove --force $W; git branch -qD cinch/s1;" + then)
		_, undoErr := r.history().Undo(ctx, Scope{})
		_, applyErr := r.history().Apply(ctx, ApplyOptions{})
		if _, isThere := WorktreeOf("s1"); isThere || !errors.Is(undoErr, ErrNothing) || applyErr == nil {
			t.Fatal(then, undoErr, applyErr)
		}
		says(t, r.patch(), "--- a/b\n")
		r.is(before)
	}
}

func TestDiscardedWorkCanBeHadBack(t *testing.T) {
	r := newRig(t, repo)
	before, w := r.picture(), r.worktree(false)
	w.run(`echo more >>a; git commit -qam work; printf '\0' >image; echo key >.env`)
	if _, err := r.history().Discard(ctx); !errors.Is(err, errBusy) {
		t.Fatal(err)
	}
	w.recorder.Close()
	w.sh("echo hand >hand")
	says(t, r.carryOut(r.history().Discard(ctx)), "drop    a", "drop    hand", "not covered: image, .env.", "whose last commit was")
	r.hasNoWorktree()
	r.is(before)
	r.chooses("", Diff)
	must(t, sweep(ctx))
	must(t, os.WriteFile(r.path("../patch"), []byte(r.patch()), 0o600))
	says(t, r.sh("git apply ../patch; cat a hand"), "a\nmore\nhand\n")
}

func TestASecondWorktreeStartsAfresh(t *testing.T) {
	r := newRig(t, repo)
	w := r.worktree(false)
	w.run("echo first >>a; echo n >n")
	w.recorder.Close()
	r.apply()
	w = r.worktree(false)
	w.sh("echo k >k")
	says(t, r.apply(), "Removed", "!Left alone")
	r.sh("git add -A; git commit -qm two; echo mine >>a")
	w = r.worktree(true)
	w.sh("echo second >>a")
	says(t, r.apply(), "Removed", "!Left alone")
	says(t, r.sh("cat a n k"), "a\nfirst\nmine\nsecond\nn\nk\n")
}

func TestATidyAgentCostsNoUncommittedWork(t *testing.T) {
	for _, tidy := range []string{"git stash -qu", "git reset -q --hard; git clean -qfdx", "git checkout .; git clean -fd"} {
		r := newRig(t, lines+"echo mine >>a; rm b; mkdir d; echo u >d/u; sed -i.o s/^1$/mine/ n; chmod +x .gitignore")
		before, w := r.picture(), r.worktree(true)
		w.run(tidy, command(strings.Fields(strings.Split(tidy, ";")[0])...))
		w.run("sed -i.o s/^9$/agent/ n")
		w.recorder.Close()
		fork := r.other("s2")
		_, err := ForkWorktree(ctx, fork.options, w.dir)
		must(t, err)
		says(t, fork.apply(), "d/u: conflict")
		fork.apply("d/u")
		r.lacks("d/u")
		fork.undo()
		r.carryOut(fork.history().Discard(ctx))
		text := r.apply()
		for _, name := range []string{"a", "b", "d/u", "n", ".gitignore"} {
			says(t, text, "  "+name+": conflict: git took back")
		}
		r.is(before)
		r.resolve("a", "b", "d/u", "n", ".gitignore")
		r.is(before)
		r.hasNoWorktree()
	}
}

func TestIgnoredConfigIsPartOfTheBase(t *testing.T) {
	r := newRig(t, repo+"mkdir build; echo 1 >build/rules; echo 1 >.env")
	made, err := CreateWorktree(ctx, r.options, false, r.path("build/rules"), r.path(".env"))
	must(t, err)
	w := rigIn(t, made.Dir, "s1")
	w.edit("build/rules", "2\n")
	w.recorder.Close()
	says(t, r.apply(), "change  build/rules", "Removed", "!.env")
}

func TestWhatTheWorktreeMergedInIsNotItsWork(t *testing.T) {
	for _, crlf := range []string{"false", "true"} {
		r := newRig(t, lines+"git config core.autocrlf "+crlf)
		w := r.worktree(false)
		r.sh("sed -i.o s/^20$/main/ n; mkdir d; echo d >d/new; git add -A; git commit -qm three")
		w.sh("sed -i.o s/^5/agent/ n; rm b; git commit -qam work; git merge -q main -m merge")
		r.sh("sed -i.o s/main/later/ n; git rm -q d/new")
		says(t, r.apply(), "Removed", "!Left alone")
		says(t, r.sh("cat n"), "\nagent\n", "\nlater\n")
		r.lacks("d")
		r.lacks("b")
	}
}

func TestCommitsThatTheFilesLackAreNotTakenBack(t *testing.T) {
	r := newRig(t, lines)
	w := r.worktree(false)
	r.sh("sed -i.o s/^20$/main/ n; echo main >a; git commit -qam three")
	w.sh("sed -i.o s/^5$/agent/ n; git reset -q main")
	r.apply()
	says(t, r.sh("cat a n"), "main\n1\n", "agent", "19\nmain")
}

func TestAForkHasTheSameFiles(t *testing.T) {
	r := newRig(t, repo+"echo mine >>a")
	w := r.worktree(true)
	w.sh("rm b; mkdir d; echo work >d/w")
	fork := r.other("s2")
	made, err := ForkWorktree(ctx, fork.options, w.dir)
	must(t, err)
	samePicture(t, pictureOf(t, made.Dir), w.picture())
	if fork.patch() != r.patch() {
		t.Fatal(fork.patch())
	}
	r.carryOut(r.history().Discard(ctx))
	says(t, fork.apply(), "Removed")
	says(t, r.sh("cat a d/w"), "a\nmine\nwork\n")
	if _, err := ForkWorktree(ctx, r.other("s3").options, w.dir); !errors.Is(err, ErrNoWorktree) {
		t.Fatal(err)
	}
}

func TestAbandonedWorktreesAreCleared(t *testing.T) {
	r := newRig(t, repo)
	r.other("half").worktree(false)
	r.other("idle").worktree(false)
	r.other("work").worktree(false).sh("echo work >a")
	r.other("young").worktree(false)
	r.sh("cd " + ledgerFolder() + `; sed -i.o '$d' half.jsonl; sed -i.o 's/"time":"..../"time":"2001/' idle.jsonl work.jsonl`)
	r.worktree(false)
	if left := r.sh("git branch --list 'cinch/*' --format '%(refname:short)'; ls " + xdg.Worktrees()); left != "cinch/s1\ncinch/work\ncinch/young\ns1\nwork\nyoung\n" {
		t.Fatal(left)
	}
}
