//go:build unix

package changes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
	"cinch/internal/effect"
	"cinch/internal/policy"
)

const repo = "git init -q; printf '.env\\nbuild/\\n*.o\\n' >.gitignore; echo a >a; echo b >b; git add -A; git commit -qm one;"

func TestUndoByEditRequestAndPath(t *testing.T) {
	r := newRig(t, repo)
	r.edit("a", "a1")
	r.request = 7
	r.edit("new/deep/c", "c")
	r.run("echo b1 >b; echo d >d")
	r.edit("a", "a2")
	r.carryOut(r.history().Undo(ctx, Scope{Edit: true}))
	r.holds("a", "a1")
	says(t, r.undo("b"), "change  b (presumed", "!remove")
	r.holds("d", "d\n")
	says(t, r.undo(), "remove  new/deep/c\n")
	r.lacks("new")
	r.redo("d")
	r.lacks("new")
	r.redo()
	r.holds("new/deep/c", "c")
	r.undo()
	r.undo()
	if _, err := r.history().Undo(ctx, Scope{}); !errors.Is(err, ErrNothing) || r.sh("git status --porcelain") != "" || r.patch() != "" {
		t.Fatal(err, r.patch())
	}
}

func TestAnUndoCarriesItsNote(t *testing.T) {
	r := newRig(t, "")
	p, err := r.history().Undo(ctx, Scope{NoFiles: true})
	must(t, err)
	_, err = p.Apply(ctx, 42)
	must(t, err)
	r.chooses("s1", Redo)
	if p, err = r.history().Redo(ctx); err != nil || p.Note != 42 {
		t.Fatal(p, err)
	}
	r.carryOut(p, nil)
	r.chooses("", Redo)
}

func TestOthersChangesAreRestoredOnlyWhenNamed(t *testing.T) {
	r := newRig(t, repo)
	r.run("echo ours >a")
	r.sh("echo mine >a; echo job >b; mkdir out; echo job >out/log")
	r.run("true")
	says(t, r.undo("a"), "a: someone else has changed it since")
	r.holds("a", "mine\n")
	if _, err := r.history().Undo(ctx, Scope{Paths: []string{"."}}); !errors.Is(err, ErrNothing) {
		t.Fatal(err)
	}
	says(t, r.undo("a", "b", "out"), "b (named: it changed between calls", "a (named: an earlier undo left it alone")
	if status := r.sh("git status --porcelain"); status != "" {
		t.Fatal(status)
	}
	r.redo()
	r.holds("a", "mine\n")
}

func TestAnUndoIsNotTakenForAChangeBetweenCalls(t *testing.T) {
	r := newRig(t, repo)
	r.run("echo ours >a")
	r.undo()
	r.run("true")
	if _, err := r.history().Undo(ctx, Scope{Paths: []string{"a"}}); !errors.Is(err, ErrNothing) {
		t.Fatal(err)
	}
}

func TestWhatChangesAfterThePreviewIsLeftAlone(t *testing.T) {
	r := newRig(t, repo+"mkdir d; echo x >d/x; mkdir ../elsewhere")
	r.run("echo ours >a; echo ours >b; rm d/x")
	p, err := r.history().Undo(ctx, Scope{})
	r.sh("echo mine >a; rmdir d; ln -s ../elsewhere d")
	says(t, r.carryOut(p, err), "a: it has changed since the preview", "d/x: a link has taken")
	r.holds("a", "mine\n")
	r.holds("b", "b\n")
	r.lacks("../elsewhere/x")
	says(t, r.undo(), "d/x: a file or link has taken")
	r.lacks("../elsewhere/x")
}

func TestIgnoredFiles(t *testing.T) {
	r := newRig(t, repo+"echo key >.env; mkdir build src; echo x >build/x; echo y >src/y.o; echo z >z.o")
	before := r.picture()
	r.edit("build/x", "edited")
	r.run("rm .env", r.write(".env", effect.Delete))
	r.run("rm -r src", r.write("src", effect.Delete))
	r.run("echo more >>z.o", effect.Effect{Kind: effect.Read, Path: r.path("z.o"), Presumed: true})
	r.run("rm build/x")
	says(t, r.undo(), "!Not covered")
	r.is(before)

	r.request++
	r.run("echo o >new.o; echo 2 >z.o; echo c >a; git commit -qam two")
	r.request++
	r.run("rm new.o")
	r.run("echo 3 >z.o")
	if len(r.notices) > 0 {
		t.Fatal(r.notices)
	}
	r.run("rm .env")
	r.run("rm z.o")
	if got := fmt.Sprint(r.notices); got != "[Undo does not cover .env (ignored).]" {
		t.Fatal(got)
	}
	says(t, r.carryOut(r.history().Undo(ctx, Scope{Since: 2})), "change  a", ".env, z.o (ignored)", ".git (git's own data")
}

func TestTheOnlyCopyOfAMovedFileStays(t *testing.T) {
	r := newRig(t, repo+"echo key >.env; echo data >../data; touch -t 202001010000 .env ../data a; sleep 0.05")
	r.run("mv .env env.bak; mv a c; echo new >new")
	r.run("mv ../data .", r.write("../data", effect.Move))
	says(t, r.undo(), "env.bak: it may be the only copy", "data: it may be the only copy")
	if status := r.sh("git status --porcelain"); status != "?? data\n?? env.bak\n" {
		t.Fatal(status)
	}
	r.undo("data")
	r.lacks("data")
}

func TestAMoveThatNoCallNamesLosesNothing(t *testing.T) {
	r := newRig(t, repo+"mkdir -p build/in; echo q >build/in/q; echo over >build/b; echo out >../out; echo copy >../copy; sleep 0.05")
	r.run("find build -type f -exec mv {} . ';'; mv ../out .; mv a c; cp -p ../copy .")
	r.run("mv q r; mv c d")
	says(t, r.undo(), "r: it may be the only copy", "out: it may be the only copy", "b: it may be the only copy", "remove  d")
	says(t, r.sh("cat r b out a"), "q\nover\nout\na\n")
	if r.sh("touch -t 202001010000 ../copy"); !tree.MadeBefore(r.path("../copy"), time.Now().Add(-time.Hour)) { // the system knows when a file was made
		r.lacks("copy")
	}
}

func TestAnOnlyCopyStaysAfterLaterUndos(t *testing.T) {
	r := newRig(t, repo+"mkdir build; echo q >build/q; echo q >same; sleep 0.05")
	r.run("mv build/q .; cp -p a b")
	r.request++
	r.run("mv q r")
	says(t, r.undo()+r.undo(), "q: it may be the only copy", "change  b")
	r.holds("q", "q\n")
}

func TestTheRequestsOwnFilesAreNoOnlyCopies(t *testing.T) {
	for _, work := range []string{
		"sed s/a/x/ a >../new ;; mv ../new a",
		"tar xf ../t.tar; rm -r build ;; mkdir build",
		"mkdir ../x; tar xf ../t.tar -C ../x ;; mv ../x/o v",
		"cp -p ../o/f new; mv ../o/f ../o/g",
		"mv src ../s ;; mv ../s lib",
	} {
		r := newRig(t, repo+"rm -rf ../[xs]; mkdir -p src build ../o; echo s >src/s; echo f >../o/f; touch -t 202001010000 ../o/f; tar cf ../t.tar -C .. o; sleep 0.05")
		if keepsTimes := strings.Contains(work, "tar") || strings.Contains(work, "cp"); keepsTimes && tree.MadeBefore(r.path("../o/f"), time.Now().Add(-time.Hour)) {
			continue // the system does not know when a file was made
		}
		before := r.picture()
		for script := range strings.SplitSeq(work, ";;") {
			r.run(script+"; sleep 0.05", r.write("../o/f", effect.Move))
		}
		says(t, r.undo(), "!Left alone")
		r.is(before)
	}
}

func TestAHardLinkIsNoOnlyCopy(t *testing.T) {
	r := newRig(t, "echo a >a; sleep 0.05")
	r.run("ln a twin")
	r.request++
	r.run("rm a")
	says(t, r.undo()+r.undo(), "!Left alone")
	r.lacks("twin")
}

func TestAWriteThatKeepsSizeAndTimeIsUndone(t *testing.T) {
	r := newRig(t, "echo a >a; cp -p a ../model; sleep 0.05")
	r.run("echo x >a; touch -r ../model a")
	says(t, r.patch(), "+x")
	r.undo()
	r.holds("a", "a\n")
}

func TestAnUndoThatRestoresNothingFails(t *testing.T) {
	r := newRig(t, repo)
	r.run("echo ours >a")
	r.sh("echo mine >a; echo job >late")
	r.run("true")
	p, err := r.history().Undo(ctx, Scope{})
	must(t, err)
	text := r.carryOut(p, nil)
	if says(t, text, "only if you name them: late."); !p.Fails() || strings.Count(text, "Left alone") != 1 {
		t.Fatal(text)
	}
	r.chooses("s1", Undo)
	_, err = r.history().Undo(ctx, Scope{})
	says(t, fmt.Sprint(err), "no such changes", "late")
	r.request++
	r.run("echo o >x.o; git commit -qam two")
	if p, err = r.history().Undo(ctx, Scope{Since: 2}); err != nil || p.Fails() {
		t.Fatal("a build or a commit stops an undo", err)
	}
}

func TestARedoByNameReachesPastLaterWork(t *testing.T) {
	r := newRig(t, repo)
	r.run("echo first >a; echo first >b")
	r.undo()
	r.request++
	r.edit("a", "second")
	says(t, r.redo(), "a: it has changed since the undo")
	r.holds("b", "first\n")
	r.chooses("s1", Redo, "a")
	r.redo("a")
	r.holds("a", "first\n")
	r.undo()
	r.holds("a", "second")
}

func TestIgnoreRulesThatChangeInACommand(t *testing.T) {
	r := newRig(t, repo+"echo key >.env; mkdir build docs; echo x >build/x; echo u >docs/untracked")
	before := r.picture()
	r.run("echo docs >.gitignore; echo changed >docs/untracked")
	r.undo()
	r.is(before)
}

func TestRulesAndTheIndexOutdateAListing(t *testing.T) {
	r := newRig(t, repo+"mkdir d; echo x >d/x.o; echo y >d/y.tmp; echo '*.tmp' >.git/info/exclude")
	time.Sleep(50 * time.Millisecond) // until the folders' times are trusted
	r.run("true")
	r.sh("git add -f d/x.o")
	r.run("echo 1 >d/x.o")
	r.sh(": >.git/info/exclude")
	r.run("echo 1 >d/y.tmp")
	r.undo()
	r.holds("d/x.o", "x\n")
	r.holds("d/y.tmp", "y\n")
}

func TestNestedRepositoriesKeepTheirGitData(t *testing.T) {
	r := newRig(t, repo+"mkdir sub; cd sub;"+repo)
	data := pictureOf(t, r.path(".git"))
	before := r.picture()
	r.run("echo x >sub/a; rm sub/b")
	r.undo()
	r.is(before)
	samePicture(t, pictureOf(t, r.path(".git")), data)
}

func TestUncovered(t *testing.T) {
	r := newRig(t, repo+"truncate -s 65M big; mkdir -p build sub/.git; truncate -s 40M build/x; echo key >.env")
	for want, effects := range map[string][]effect.Effect{
		"":                               {command("make"), r.write(".env", effect.Delete), r.write("new", effect.Redirect)},
		"big (over 64 MiB)":              {r.write("big", effect.Delete)},
		"build (ignored)":                {command("rm"), r.write("build", effect.Delete)},
		"sub/.git (git's":                {command("rm"), r.write("sub", effect.Delete)},
		"(outside the workspace)":        {command("rm"), r.write("../x", effect.Delete)},
		"cover what is ignored":          {command("git", "clean", "-fdx")},
		"cover git's own data, such as ": {command("git", "reset", "--hard")},
	} {
		if got := r.recorder.Uncovered(effects); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	r.run("echo x >big; rm -r build", r.write("build", effect.Delete))
	says(t, fmt.Sprint(r.notices), "big (over 64 MiB)", "build (ignored)")
	says(t, r.undo(), "No file changes", "big (over 64 MiB)")
	r.holds("big", "x\n")
}

func TestWithoutRootsOnlyEditsAreCovered(t *testing.T) {
	r := newRig(t, "echo a >a")
	r.options.Workspace.Roots = nil
	r.recorder = NewRecorder(r.options)
	r.edit("a", "1")
	r.run("echo b >b")
	says(t, fmt.Sprint(r.notices), "outside the workspace")
	r.undo()
	r.holds("a", "a\n")
	r.holds("b", "b\n")
}

func TestSeveralRoots(t *testing.T) {
	r := newRig(t, "mkdir -p x/in y; echo 1 >x/in/f; echo 2 >y/f")
	r.options.Workspace.Roots = []string{r.path("x/in"), r.path("x"), r.path("y")}
	r.recorder = NewRecorder(r.options)
	before := r.picture()
	r.run("rm -r x/in y/f")
	r.undo()
	r.is(before)
}

func TestUndoingAnEditKeepsHardLinks(t *testing.T) {
	r := newRig(t, "echo a >a; ln a twin; echo b >b; echo c >c")
	r.edit("a", "1")
	r.run("ln -f b c")
	r.undo()
	r.holds("twin", "a\n")
	r.holds("b", "b\n")
	r.holds("c", "c\n")

	before := r.picture()
	r.request++
	r.run("ln b new; ln -f b c; ln -f b a")
	r.edit("b", "1")
	says(t, r.undo(), "!Left alone")
	r.is(before)
}

// A hard link stands in for a file system that ignores case.
func TestARenameInCaseOnlyLosesNothing(t *testing.T) {
	r := newRig(t, "echo a >readme")
	r.run("mv readme README")
	r.sh("test -e readme || ln README readme")
	says(t, r.undo(), "takes for the same")
	r.holds("README", "a\n")
}

func TestReadOnlyFilesAndFolders(t *testing.T) {
	r := newRig(t, "mkdir -p shut open/in; echo s >shut/f; echo o >open/in/f; echo r >r; chmod a-w shut r")
	defer r.sh("chmod -R u+w .")
	before := r.picture()
	r.run("echo x >shut/f; echo x >open/in/f; rm -f r; mkdir -p new/in; echo n >new/in/f; chmod -R a-w open new")
	after := r.picture()
	r.undo()
	r.is(before)
	r.redo()
	r.is(after)
}

func TestOverlappingCalls(t *testing.T) {
	r := newRig(t, repo)
	before := r.picture()
	end := r.begin("long", command())
	r.sh("echo command >a")
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() { r.edit(fmt.Sprint("new/", i), "x") })
		group.Go(func() { r.run(fmt.Sprint("echo >c", i)) })
	}
	r.edit("a", "edit")
	group.Wait()
	if _, err := r.history().Undo(ctx, Scope{}); !errors.Is(err, errBusy) {
		t.Fatal(err)
	}
	end()
	r.undo()
	r.is(before)
}

// Each cut of the ledger is a kill or a full disk in the middle of a write.
func TestALedgerCutAnywhereAfterABegin(t *testing.T) {
	r := newRig(t, repo)
	before, path := r.picture(), ledger("s1").path()
	end := r.begin("command", command())
	begun, _ := os.ReadFile(path)
	r.sh("echo x >a; rm b")
	end()
	r.kill()
	whole, _ := os.ReadFile(path)
	for cut := len(begun); cut < len(whole); cut += 37 {
		must(t, os.WriteFile(path, append(whole[:cut:cut], 0, 0), 0o600))
		says(t, r.undo(), "presumed", "interrupted")
		r.is(before)
		r.sh("echo x >a; rm b")
	}
}

func TestAResumedSessionEndsAKilledCall(t *testing.T) {
	r := newRig(t, repo)
	r.begin("edit", r.write("a", effect.Edit))
	r.sh("echo half >a")
	r.kill()
	r.request++
	r.edit("b", "1")
	r.undo()
	says(t, r.undo(), "a (presumed")
	r.holds("a", "a\n")
}

func TestAStoreThatCannotBeWritten(t *testing.T) {
	r := newRig(t, repo)
	path := ledger("s1").path()
	end := r.begin("command", command())
	r.sh("echo x >a; mv " + path + " ../ledger; mkdir " + path)
	end()
	says(t, fmt.Sprint(r.notices), "could not be recorded")
	if _, err := r.recorder.Begin(ctx, Call{Effects: []effect.Effect{command()}}); err == nil {
		t.Fatal("a call may run without a checkpoint")
	}
	r.sh("rmdir " + path + "; mv ../ledger " + path)
	r.run("true")
	r.undo()
	r.holds("a", "a\n")
}

func storeBytes(t *testing.T) (total int64) {
	s, err := store.Open(ctx, 0)
	must(t, err)
	defer s.Close()
	for _, size := range s.Sizes() {
		total += size
	}
	return total
}

func TestTheOldestAreEvicted(t *testing.T) {
	const limit = 1 << 20
	r := newRig(t, "")
	content := func(i int) string { return strings.Repeat(fmt.Sprintf("%3d\n", i), 25_000) }
	for i := range 30 {
		r.recorder.Close()
		r.options.Session, r.options.MaxBytes, r.request = fmt.Sprint("s", min(i, 15)), limit, i+1
		r.recorder = NewRecorder(r.options)
		if i%2 == 0 {
			r.edit("f", content(i))
		} else {
			end := r.begin("command", command())
			must(t, os.WriteFile(r.path("f"), []byte(content(i)), 0o666))
			end()
		}
		if size := storeBytes(t); size > limit || len(r.notices) > 0 {
			t.Fatal(i, size, r.notices)
		}
	}
	r.undo()
	r.undo()
	r.holds("f", content(27))
	must(t, os.WriteFile(r.path("f"), []byte(content(2)), 0o666))
	r.options.Session = "s2"
	says(t, r.undo(), "evicted", "Changed 0 paths")
}

func TestATreeThatDoesNotFit(t *testing.T) {
	r := newRig(t, "head -c 2000000 /dev/urandom >big; echo a >a")
	r.options.MaxBytes = 1 << 20
	r.recorder = NewRecorder(r.options)
	r.run("echo x >big; echo x >a")
	says(t, fmt.Sprint(r.notices), "store is full")
	says(t, r.undo(), "big (the checkpoint store is full)")
	r.holds("a", "a\n")
	r.holds("big", "x\n")
}

func TestSessionsShareTheStoreWhileItEvicts(t *testing.T) {
	isolate(t)
	var group sync.WaitGroup
	for i := range 6 {
		r := rigIn(t, t.TempDir(), fmt.Sprint("s", i))
		r.options.MaxBytes = 2 << 20
		r.recorder = NewRecorder(r.options)
		t.Cleanup(r.recorder.Close)
		group.Go(func() {
			var before picture
			for ; r.request < 15; r.request++ {
				before = r.picture()
				r.run("head -c 50000 /dev/urandom >f")
			}
			t.Cleanup(func() { r.undo(); r.is(before) })
		})
	}
	group.Wait()
}

func TestDamagedContentIsNotRestored(t *testing.T) {
	r := newRig(t, "echo a >a")
	r.run("rm a; mkdir a")
	hash := store.Sum([]byte("a\n")).String()
	must(t, os.WriteFile(filepath.Join(store.Dir(), "objects", hash[:2], hash[2:]), []byte("b\n"), 0o600))
	says(t, r.undo(), "a: its content in the checkpoint store is gone or damaged")
	r.sh("test -d a")
}

func TestLoansFromGit(t *testing.T) {
	defer func(was int64) { tree.LargeIndexBytes = was }(tree.LargeIndexBytes)
	tree.LargeIndexBytes = 0
	const prune = "git reflog expire --expire=now --all; git gc -q --prune=now;"
	for name, work := range map[string]func(*rig){
		"plain":   func(r *rig) { r.run("rm big crlf staged") },
		"later":   func(r *rig) { r.run("rm big crlf staged"); r.sh("rm -rf .git") },
		"killed":  func(r *rig) { r.begin("rm", command()); r.sh("rm big"); r.kill() },
		"named":   func(r *rig) { r.run("rm -rf .git big", r.write(".git", effect.Delete)) },
		"removed": func(r *rig) { r.sh("rm -rf .git"); r.run("rm big") },
		"amended": func(r *rig) { r.run("git rm -q --cached big; git commit -q --amend -m two;" + prune); r.run("rm big") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, repo+`git config core.autocrlf input; printf 'x\r\n' >crlf; head -c 999999 /dev/urandom >big
				git add -A; git commit -qm two; echo staged >staged; git add staged; sleep 0.05`)
			before := r.picture()
			if r.run("true"); storeBytes(t) > 500_000 {
				t.Fatal("nothing was borrowed")
			}
			work(r)
			r.undo()
			r.is(before)
		})
	}
}

func TestFilesForAView(t *testing.T) {
	r := newRig(t, repo+"mkdir sub")
	r.edit(".env", "KEY=secret\n")
	r.run(`printf '\0' >image; echo more >>a; echo o >x.o; chmod +x b`)
	guard := policy.NewGuard(r.options.Workspace, nil)
	files, err := r.history().Files(ctx, &guard)
	must(t, err)
	const want = "# create .env (hidden)\n# create image (binary)\n" +
		"diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1,2 @@\n a\n+more\n" + "diff --git a/b b/b\nold mode 100644\nnew mode 100755\n"
	if Patch(files) != want || files[0].Presumed || !files[1].Presumed {
		t.Fatal(Patch(files), files)
	}
	says(t, r.patch(".env"), "+KEY=secret", "!a/a")
}

func TestLatestAndForget(t *testing.T) {
	r := newRig(t, "echo private >a")
	r.run("rm a")
	idle, elsewhere := rigIn(t, r.dir, "s2"), rigIn(t, t.TempDir(), "s3")
	idle.run("true")
	elsewhere.edit("x", "x")
	idle.recorder.Close()
	elsewhere.recorder.Close()
	r.chooses("s1", Undo)
	if Forget(ctx, "s1") == nil || Forget(ctx, "../s1") == nil {
		t.Fatal("a running session, or a path, was forgotten")
	}
	r.recorder.Close()
	must(t, Forget(ctx, "s1"))
	r.chooses("", Undo)
	r.sh("! grep -r private " + store.Dir() + ` && test -z "$(find ` + store.Dir() + ` -perm -004 -o -perm -040)"`)
	elsewhere.undo()
	elsewhere.lacks("x")
}

// fixture opens a session of the store of version 1, whose workspace is /fixture. Never write it anew.
func fixture(t *testing.T, session, setup string) *rig {
	r := newRig(t, setup)
	must(t, os.CopyFS(store.Dir(), os.DirFS("testdata/v1")))
	r.options.Session = session
	data, err := os.ReadFile(ledger(session).path())
	must(t, err)
	must(t, os.WriteFile(ledger(session).path(), []byte(strings.ReplaceAll(string(data), "/fixture", r.dir)), 0o600))
	return r
}

// The session moved data in. In a worktree, it had git take back a change to a, and renamed u
// to v. The rename was applied, undone and redone, and then the rest was applied.
func TestVersion1WorktreesStillOpen(t *testing.T) {
	r := fixture(t, "worktree", "umask 022; echo a >a; echo u >v; echo data >data")
	says(t, r.patch(), "-mine", "--- a/u", "+++ b/v")
	says(t, r.undo(), "the apply of cinch/worktree")
	r.undo()
	says(t, r.undo(), "data: it may be the only copy")
	says(t, r.sh("cat *"), "a\nmine\ndata\nu\n")
	r.holds("u", "u\n")
	r.lacks("v")
}

// The session edited a, and was killed in a command that removed d/b and link.
func TestVersion1StillOpens(t *testing.T) {
	r := fixture(t, "fixture", "echo edited >a; mkdir d")
	r.undo()
	r.holds("link", "b\n")
	r.undo()
	r.holds("a", "a\n")

	must(t, os.WriteFile(ledger("fixture").path(), []byte(`{"type":"session","version":2}`), 0o600))
	_, err := Open(ctx, r.options)
	says(t, fmt.Sprint(err), "needs a newer cinch")
}
