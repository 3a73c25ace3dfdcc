package watch

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
	"cinch/internal/workspace"
)

func write(path, content string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // a file may be in the way, and then nothing changes
	_ = os.WriteFile(path, []byte(content), 0o644)
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil {
			files[path] = string(data)
		}
		return nil
	})
	return files
}

func follow(dir string, n *notifier) (*Tree, *Feed) {
	tree := newTree(workspace.Workspace{Dir: dir, Roots: []string{dir}}.Folder(dir), n)
	return tree, tree.Follow(func(string) bool { return true })
}

// A reader who reads only the files that the feed names, and lists them only
// when the shape changes, must know them all.
func TestFeedMissesNothing(t *testing.T) {
	top := workspace.Real(t.TempDir())
	seeded.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(top, "")
		write(filepath.Join(dir, ".gitignore"), "gen\n")
		var n *notifier
		if rapid.Bool().Draw(t, "watched") {
			n = newNotifier()
		}
		tree, feed := follow(dir, n)
		defer tree.Close()
		shape, _ := feed.TakeWithShape()
		known, writes, listed := contents(dir), 0, tree.Files()
		path := rapid.Map(seeded.Join([]string{"/a", "/b", "/gen"}, 1, 3), func(name string) string { return filepath.Join(dir, name) })
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				writes++
				write(path.Draw(t, "path"), fmt.Sprintf("%05d", writes))
			},
			"remove": func(t *rapid.T) { os.RemoveAll(path.Draw(t, "path")) },
			"move":   func(t *rapid.T) { _ = os.Rename(path.Draw(t, "from"), path.Draw(t, "to")) },
			"take": func(t *rapid.T) {
				now := contents(dir)
				newShape, changes := feed.TakeWithShape()
				for path, change := range changes {
					if known[path] = now[path]; change == Deleted {
						delete(known, path)
					}
				}
				if newShape != shape {
					shape, listed = newShape, tree.Files()
				}
				kept := slices.DeleteFunc(slices.Sorted(maps.Keys(now)), func(path string) bool { return strings.Contains(path[len(dir):], "gen") })
				if !maps.Equal(known, now) || !slices.Equal(listed, kept) {
					t.Fatalf("known %v and listed %v, but there are %v", known, listed, now)
				}
			},
		})
	})
}

func TestLargeIgnoredFolder(t *testing.T) {
	dir := workspace.Real(t.TempDir())
	write(filepath.Join(dir, ".gitignore"), "packages\n")
	for i := range maxIgnoredEach + 50 {
		write(filepath.Join(dir, "packages", fmt.Sprint(i), "file"), "")
	}
	tree, feed := follow(dir, newNotifier())
	defer tree.Close()
	if tree.ignored != maxIgnoredEach {
		t.Errorf("%d ignored folders were read", tree.ignored)
	}
	installed := filepath.Join(dir, "packages", "new", "lib", "file")
	if write(installed, ""); feed.Take()[installed] != Created {
		t.Error("a new package went unseen")
	}
	write(filepath.Join(dir, ".gitignore"), "")
	if count := len(tree.Files()); count != maxIgnoredEach+52 {
		t.Errorf("%d files are listed once nothing is ignored", count)
	}
}

func TestMoreEventsThanTheKernelKeeps(t *testing.T) {
	dir := workspace.Real(t.TempDir())
	quiet := filepath.Join(dir, "sub", "quiet")
	write(quiet, "")
	tree, feed := follow(dir, newNotifier())
	defer tree.Close()
	busy, err := os.Create(filepath.Join(dir, "busy"))
	other, otherErr := os.Create(filepath.Join(dir, "other"))
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	defer busy.Close()
	defer other.Close()
	for range 10_000 {
		fmt.Fprint(busy, "x")
		fmt.Fprint(other, "x")
	}
	if write(quiet, "changed"); feed.Take()[quiet] != Changed {
		t.Error("the change was lost")
	}
}
