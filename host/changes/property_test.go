//go:build unix

package changes

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/effect"
	"cinch/internal/seeded"
	"cinch/internal/workspace"
)

func drawName(t *rapid.T) string {
	parts := []string{"a", "b", "a.b", "c d", "q\"\n"}
	if runtime.GOOS == "linux" {
		parts = append(parts, "\xff")
	}
	return filepath.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3).Draw(t, "name")...)
}

var contents = seeded.Join([]string{"one\n", "two\n", "six\r\n", "\n", "end", "\xfe", "-- x\n"}, 0, 12)

// isPlain reports whether no link is on the way to a path, which could lead out of the test's folder.
func isPlain(path string) bool { return workspace.Real(filepath.Dir(path)) == filepath.Dir(path) }

// disturb does something to a folder. Much of it fails, as commands do.
func disturb(t *rapid.T, dir string) {
	path, other := filepath.Join(dir, drawName(t)), filepath.Join(dir, drawName(t))
	if !isPlain(path) || !isPlain(other) {
		return
	}
	info, err := os.Lstat(path)
	isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
	switch op := rapid.IntRange(0, 7).Draw(t, "op"); {
	case op == 0:
		_ = os.RemoveAll(path)
	case op == 1:
		_ = os.Rename(path, other)
	case op == 2:
		_, _ = os.RemoveAll(path), os.MkdirAll(path, 0o777)
	case op == 3:
		_, _ = os.RemoveAll(path), os.Symlink(drawName(t), path)
	case op == 4 && !isLink:
		_ = os.Chmod(path, rapid.SampledFrom([]fs.FileMode{0o700, 0o755, 0o750 | fs.ModeSticky}).Draw(t, "mode"))
	default:
		if op == 5 || isLink {
			_ = os.RemoveAll(path)
		}
		_, _ = os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(contents.Draw(t, "content")), 0o666)
	}
}

func disturbOften(t *rapid.T, dir string, most int) {
	for range rapid.IntRange(1, most).Draw(t, "times") {
		disturb(t, dir)
	}
}

func (r *rig) randomCall(t *rapid.T) {
	path := r.path(drawName(t))
	if rapid.Bool().Draw(t, "exact") && workspace.Real(path) == path {
		defer r.begin("edit", effect.Effect{Kind: effect.Write, Path: path})()
		_, _ = os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(contents.Draw(t, "content")), 0o666)
		return
	}
	end := r.begin("command", command())
	disturbOften(t, r.dir, 5)
	if rapid.IntRange(0, 9).Draw(t, "killed") == 0 {
		r.kill()
		r.history()
	} else {
		end()
	}
}

// eachRig checks a property so many times, unless -rapid.checks says otherwise.
func eachRig(t *testing.T, times int, property func(*rapid.T, *rig)) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		must(t, checks.Value.Set(strconv.Itoa(times)))
		defer func() { must(t, checks.Value.Set(checks.DefValue)) }()
	}
	isolate(t)
	top := workspace.Real(t.TempDir())
	seeded.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "s")
		must(t, err)
		r := rigIn(t, dir, filepath.Base(dir))
		defer func() { r.recorder.Close() }()
		disturbOften(t, dir, 15)
		property(t, r)
	})
}

func TestUndoAndRedoGiveTheExactTree(t *testing.T) {
	eachRig(t, 20, func(t *rapid.T, r *rig) {
		pictures := []picture{r.picture()}
		for last := rapid.IntRange(1, 4).Draw(t, "requests"); r.request <= last; r.request++ {
			for range rapid.IntRange(1, 4).Draw(t, "calls") {
				r.randomCall(t)
			}
			pictures = append(pictures, r.picture())
		}
		var later []picture
		for {
			p, err := r.history().Undo(ctx, Scope{})
			if errors.Is(err, ErrNothing) {
				break
			}
			later = append(later, r.picture())
			says(t, r.carryOut(p, err), "!Left alone", "!Not covered")
			r.is(pictures[p.Request-1])
		}
		r.is(pictures[0])
		for _, want := range slices.Backward(later) {
			r.redo()
			r.is(want)
		}
		since := rapid.IntRange(1, len(pictures)-1).Draw(t, "since")
		r.carryOut(r.history().Undo(ctx, Scope{Since: since}))
		r.is(pictures[since-1])
	})
}

func TestAUsersEditsSurvive(t *testing.T) {
	eachRig(t, 20, func(t *rapid.T, r *rig) {
		mine := picture{}
		for i := range rapid.IntRange(1, 8).Draw(t, "calls") {
			before := r.picture()
			r.randomCall(t)
			after := r.picture()
			maps.DeleteFunc(mine, func(name, _ string) bool { return before[name] != after[name] })
			if name := drawName(t); workspace.Real(r.path(name)) == r.path(name) && os.WriteFile(r.path(name), []byte{'u', byte('0' + i)}, 0o666) == nil {
				mine[name] = r.picture()[name]
			}
		}
		if rapid.Bool().Draw(t, "closed") {
			r.recorder.Close()
		}
		before := r.picture()
		t.Log(r.carryOut(r.history().Undo(ctx, Scope{Since: 1})))
		after := r.picture()
		maps.DeleteFunc(after, func(name, _ string) bool { return mine[name] == "" })
		samePicture(t, after, mine)
		t.Log(r.redo())
		r.is(before)
	})
}

// asGitSees drops folders, and all of a mode but the kind and whether the owner may run it.
func (p picture) asGitSees() picture {
	seen := picture{}
	for name, state := range p {
		if mode, content, _ := strings.Cut(state, " "); mode[0] != 'd' {
			seen[name] = strings.Trim(mode[:1], "t-") + mode[len(mode)-7:][:1] + content
		}
	}
	return seen
}

func TestGitAppliesTheDiff(t *testing.T) {
	eachRig(t, 15, func(t *rapid.T, r *rig) {
		for name := range r.picture() {
			if _, err := os.Stat(r.path(name)); errors.Is(err, syscall.ELOOP) {
				t.Skip("git cannot put a folder in the place of a link that loops")
			}
		}
		r.sh("cp -a . ../copy-$(basename $PWD)")
		for range rapid.IntRange(1, 4).Draw(t, "calls") {
			r.randomCall(t)
		}
		twin := rigIn(t, filepath.Join(r.dir, "..", "copy-"+filepath.Base(r.dir)), "")
		must(t, os.WriteFile(twin.dir+".patch", []byte(r.patch()), 0o600))
		t.Log(r.patch())
		twin.sh("find . -mindepth 1 -type d -empty -delete; git apply --allow-empty --whitespace=nowarn $PWD.patch")
		samePicture(t, twin.picture().asGitSees(), r.picture().asGitSees())
	})
}

func TestApplyCarriesTheWorktreeOver(t *testing.T) {
	eachRig(t, 6, func(t *rapid.T, r *rig) {
		r.sh("git init -q; git add -A; git commit -q --allow-empty -m one")
		disturbOften(t, r.dir, 4)
		r.sh("find . -mindepth 1 -name .git -prune -o -type d -exec chmod 755 {} +; chmod -R go+r,-t .; find . -mindepth 1 -type d -empty -not -path './.git/*' -delete")
		before, w := r.picture(), r.worktree(true)
		samePicture(t, w.picture().asGitSees(), before.asGitSees())
		disturbOften(t, w.dir, 8)
		want := w.picture()
		p, err := r.history().Apply(ctx, ApplyOptions{})
		must(t, err)
		if slices.Contains(slices.Collect(maps.Values(p.left)), tookBack) {
			t.Skip("a copied file is back at HEAD, which is a conflict")
		}
		says(t, r.carryOut(p, nil), "Removed the worktree", "!Left alone")
		samePicture(t, r.picture().asGitSees(), want.asGitSees())
		if r.latest(Undo) != "" {
			r.undo()
		}
		r.is(before)
	})
}

func FuzzReplay(f *testing.F) {
	data, err := os.ReadFile("testdata/v1/sessions/fixture.jsonl")
	must(f, err)
	f.Add(data)
	f.Fuzz(func(_ *testing.T, data []byte) {
		if p, err := replay(data); err == nil {
			p.choose(Scope{}, nil)
			p.claims(true)
			p.net()
			p.edited()
		}
	})
}
