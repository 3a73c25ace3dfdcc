//go:build unix

package changes

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cinch/internal/effect"
	"cinch/internal/workspace"
)

var ctx = context.Background()

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A rig is a workspace with a session in it.
type rig struct {
	t        fataler
	dir      string
	options  Options
	recorder *Recorder
	request  int
	notices  []string
}

// isolate gives the test a home of its own.
func isolate(t testing.TB) {
	home := workspace.Real(t.TempDir())
	for _, name := range []string{"XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname=t\nemail=t@example.com\n[init]\ndefaultBranch=main\n"), 0o600))
}

func newRig(t testing.TB, setup string) *rig {
	isolate(t)
	r := rigIn(t, workspace.Real(t.TempDir()), "s1")
	t.Cleanup(func() { r.recorder.Close() })
	r.sh(setup)
	return r
}

func rigIn(t fataler, dir, session string) *rig {
	r := &rig{t: t, dir: dir, request: 1}
	r.options = Options{Workspace: workspace.Workspace{Dir: dir, Roots: []string{dir}}, Session: session}
	r.options.Notice = func(text string) { r.notices = append(r.notices, text) }
	r.recorder = NewRecorder(r.options)
	return r
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// sh is what the user does.
func (r *rig) sh(script string) string {
	r.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = r.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) begin(label string, effects ...effect.Effect) func() {
	r.t.Helper()
	end, err := r.recorder.Begin(ctx, Call{Request: r.request, Label: label, Effects: effects})
	must(r.t, err)
	return end
}

func command(words ...string) effect.Effect {
	return effect.Effect{Kind: effect.Exec, Script: &effect.Script{Commands: []effect.Command{{Words: words}}}}
}

func (r *rig) write(name string, change effect.Change) effect.Effect {
	return effect.Effect{Kind: effect.Write, Path: r.path(name), Change: change}
}

// run is a command of the session.
func (r *rig) run(script string, named ...effect.Effect) {
	r.t.Helper()
	defer r.begin(script, append(named, command())...)()
	r.sh(script)
}

// edit is an edit of the session.
func (r *rig) edit(name, content string) {
	r.t.Helper()
	defer r.begin("edit "+name, r.write(name, effect.Edit))()
	must(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o777))
	must(r.t, os.WriteFile(r.path(name), []byte(content), 0o666))
}

// kill drops the recorder as a kill would, and starts another.
func (r *rig) kill() {
	must(r.t, r.recorder.lock.Close())
	r.recorder = NewRecorder(r.options)
}

func (r *rig) history() *History {
	r.t.Helper()
	h, err := Open(ctx, r.options)
	must(r.t, err)
	return h
}

// carryOut returns the preview and the report.
func (r *rig) carryOut(p *Plan, err error) string {
	r.t.Helper()
	must(r.t, err)
	preview := p.Preview()
	report, err := p.Apply(ctx, 0)
	must(r.t, err)
	return preview + report
}

func (r *rig) undo(paths ...string) string {
	r.t.Helper()
	return r.carryOut(r.history().Undo(ctx, Scope{Paths: paths}))
}

func (r *rig) redo(paths ...string) string {
	r.t.Helper()
	return r.carryOut(r.history().Redo(ctx, paths...))
}

// latest returns the session that a command would choose, or "".
func (r *rig) latest(action Action, paths ...string) string {
	id, _ := Latest(ctx, r.options, action, paths...)
	return id
}

func (r *rig) chooses(want string, action Action, paths ...string) {
	r.t.Helper()
	if got := r.latest(action, paths...); got != want {
		r.t.Fatalf("it chose the session %q, want %q", got, want)
	}
}

// other returns another session in the same folder.
func (r *rig) other(session string) *rig { return rigIn(r.t, r.dir, session) }

func (r *rig) patch(paths ...string) string {
	r.t.Helper()
	files, err := r.history().Files(ctx, nil, paths...)
	must(r.t, err)
	return Patch(files)
}

// A picture has the mode and content of all in a folder but its own .git.
type picture map[string]string

func (r *rig) picture() picture { return pictureOf(r.t, r.dir) }

func pictureOf(t fataler, dir string) picture {
	p := picture{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := workspace.Below(dir, path)
		if err != nil || name == "." || name == ".git" && !entry.IsDir() {
			return err
		} else if name == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		p[name] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return p
}

func (r *rig) is(want picture) {
	r.t.Helper()
	samePicture(r.t, r.picture(), want)
}

func samePicture(t fataler, got, want picture) {
	t.Helper()
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if got[name] != want[name] {
			t.Fatalf("%q is %.200q, want %.200q", name, got[name], want[name])
		}
	}
}

func (r *rig) holds(name, want string) {
	r.t.Helper()
	if data, err := os.ReadFile(r.path(name)); err != nil || string(data) != want {
		r.t.Fatalf("%s holds %q (%v), want %q", name, data, err, want)
	}
}

func (r *rig) lacks(name string) {
	r.t.Helper()
	if _, err := os.Lstat(r.path(name)); err == nil {
		r.t.Fatalf("%s is there", name)
	}
}

// says checks for each part, or with a leading ! against it.
func says(t fataler, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			t.Fatalf("absent should be %v for %q in:\n%s", absent, part, text)
		}
	}
}
