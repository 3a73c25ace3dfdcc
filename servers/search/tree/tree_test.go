//go:build unix

package tree

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
	"cinch/internal/workspace"
)

type fataler interface{ Fatalf(string, ...any) }

// A subject is a tree, and what each version that it has reported stood for.
type subject struct {
	*Tree
	dir      string
	contents map[uint64]string
}

func newSubject(t *testing.T) *subject {
	top := workspace.Real(t.TempDir())
	s := &subject{dir: filepath.Join(top, "project"), contents: map[uint64]string{}}
	for _, dir := range []string{"project", "outside"} {
		if err := os.Mkdir(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	ws, _ := workspace.New(s.dir)
	s.Tree = New(ws, s.dir, false)
	return s
}

func isolate(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
}

// sh lets a script fail, as random ones do.
func (s *subject) sh(script string) {
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = s.dir
	_ = cmd.Run()
}

// settle leaves the kernel in charge of everything.
func (s *subject) settle(t fataler) {
	time.Sleep(Tick + 5*time.Millisecond)
	s.check(t)
	s.Watch(context.Background())
	s.check(t)
}

// check compares a snapshot with a new walk, and each version with its past.
func (s *subject) check(t fataler) {
	var got, want []string
	for _, file := range s.Snapshot(context.Background(), Versions).Files {
		got = append(got, fmt.Sprint(file.Path, file.Type))
		if content, err := os.ReadFile(file.Path); err == nil && file.Type.IsRegular() {
			if before, seen := s.contents[file.Version]; seen && before != string(content) {
				t.Fatalf("%s went from %q to %q under one version", file.Path, before, content)
			}
			s.contents[file.Version] = string(content)
		}
	}
	_ = s.ws.Folder(s.dir).Walk(context.Background(), func(entry workspace.Entry, _ error) error {
		if entry.Ignored {
			return fs.SkipDir
		}
		if !entry.Type.IsDir() {
			want = append(want, fmt.Sprint(entry.Path, entry.Type))
		}
		return nil
	})
	if !slices.Equal(got, want) {
		t.Fatalf("the snapshot has\n%s\nbut a walk finds\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

const furnish = `git init -q; mkdir -p a/a a/b b ../outside/a ~/.config/git; rm -f ~/.config/git/ignore
	for f in f g a/f a/g a/a/f a/b/g b/f ../outside/a/f ../outside/f; do echo 000 >$f; done`

func TestFollowsRandomChanges(t *testing.T) {
	isolate(t)
	file := rapid.SampledFrom([]string{"f", "g", "a/f", "a/g", "a/a/f", "a/b/g", "b/f", "../outside/f", "../outside/a/f"})
	folder := rapid.SampledFrom([]string{"a", "b", "a/a", "a/b", "c", "../outside/a"})
	rules := rapid.SampledFrom([]string{".gitignore", "a/.gitignore", ".git/info/exclude", "~/.config/git/ignore"})
	rule := rapid.SampledFrom([]string{"", "f", "a/", "b", "*", "!f", ".*"})
	change := rapid.SampledFrom([]string{
		"echo $N >$F", "echo $N >>$F", "echo $N >$F.new; mv $F.new $F", "cp -p $F ../outside/t; echo $N >$F; touch -r ../outside/t $F",
		"rm $F", "mv $F $G", "ln -f $F $G; echo $N >$G", "ln $F ../outside/l; echo $N >../outside/l; rm ../outside/l", "ln -sf $F $G",
		"mv $D $E", "mv $D t; mv $E $D; mv t $E", "rm -r $D", "rm -r $D; mkdir -p $D; echo $N >$D/f", "rm -r $D; ln -s ../outside $D",
		"echo \"$P\" >$R", "echo \"$P\" >$R", "rm $R", "git add -f $F", "git rm -q --cached $F", "git init -q $D", "rm -rf $D/.git",
		"cd ..; cp -a project copy; rm -rf old; mv project old; mv copy project; echo $N >project/f",
	})
	round := 0
	seeded.Check(t, func(r *rapid.T) {
		s := newSubject(t)
		defer s.Close()
		s.sh(furnish)
		for range 2 {
			s.settle(r)
			for range rapid.IntRange(1, 4).Draw(r, "changes") {
				round++
				s.sh(fmt.Sprintf("N=%03d F=%s G=%s D=%s E=%s R=%s P='%s'; %s", round%1000, file.Draw(r, "F"), file.Draw(r, "G"),
					folder.Draw(r, "D"), folder.Draw(r, "E"), rules.Draw(r, "R"), rule.Draw(r, "P"), change.Draw(r, "change")))
				switch rapid.IntRange(0, 3).Draw(r, "then") {
				case 0:
					s.Snapshot(t.Context(), Names)
				case 1:
					s.Watch(t.Context())
				default:
					s.check(r)
				}
			}
		}
		s.check(r)
	})
}

func TestPollsWithoutWatches(t *testing.T) {
	isolate(t)
	s := newSubject(t)
	s.sh(furnish)
	s.Close()
	for _, change := range []string{"echo 111 >a/f", "mv a c", "echo f >c/.gitignore", "echo g >c/.gitignore"} {
		s.settle(t)
		s.sh(change)
		s.check(t)
	}
}

func TestGoesOnAfterACancelledSnapshot(t *testing.T) {
	isolate(t)
	s := newSubject(t)
	s.sh(furnish)
	for _, wait := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond} {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		s.Snapshot(ctx, Versions)
		cancel()
		s.check(t)
		s.sh("cp -r a b; echo 1 >>f")
	}
}

func TestPiecesAreTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	length := rapid.SampledFrom([]int{0, 1, 70, pieceBytes - 1, pieceBytes, 3 * pieceBytes})
	seeded.Check(t, func(r *rapid.T) {
		var lines [][]byte
		for _, n := range rapid.SliceOfN(length, 0, 6).Draw(r, "lengths") {
			lines = append(lines, bytes.Repeat([]byte("x"), n))
		}
		want := bytes.Join(lines, []byte("\n"))
		if err := os.WriteFile(path, append([]byte(rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(r, "mark")), want...), 0o644); err != nil {
			r.Fatal(err)
		}
		var reader Reader
		var got []byte
		err := reader.Pieces(&File{Path: path}, nil, func(piece Piece) bool {
			if len(got) > 0 && got[len(got)-1] != '\n' || piece.Line != bytes.Count(got, []byte("\n"))+1 {
				r.Fatalf("a piece at %d claims line %d", len(got), piece.Line)
			}
			got = append(got, piece.Text...)
			return true
		})
		if whole, _ := reader.Whole(&File{Path: path}); err != nil || !bytes.Equal(got, want) || !bytes.Equal(whole, want) {
			r.Fatalf("read %d and %d bytes of %d: %v", len(got), len(whole), len(want), err)
		}
	})
}
