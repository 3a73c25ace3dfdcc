// Package workspace is every server's way to the file system: it resolves and
// confines paths, applies git's ignore rules, walks trees and writes safely.
package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"cinch/internal/effect"
	"cinch/internal/xdg"
)

const (
	maxPathBytes = 4096
	maxLinkHops  = 40
)

// A Workspace is the folders that an agent works in. All its paths are real:
// absolute, with links resolved.
type Workspace struct {
	// Dir is where relative paths start.
	Dir string
	// Roots are the folders that count as inside. There may be none.
	Roots []string
	// Fence, if set, lists the only folders that file tools may touch.
	Fence []string
	// Readable lists folders beyond the fence that may be read, besides the job logs.
	Readable []string
	// Origin is the user's own checkout, if Dir is a worktree that stands in for it.
	Origin string
}

// Home is the folder for which the user has given trust and approvals.
func (w Workspace) Home() string { return cmp.Or(w.Origin, w.Dir) }

// New returns the workspace made of the given folders.
func New(roots ...string) (Workspace, error) {
	var w Workspace
	for _, root := range roots {
		abs, err := filepath.Abs(root)
		if err != nil {
			return w, err
		}
		if !IsFolder(abs) {
			return w, fmt.Errorf("%s is not a folder", root)
		}
		w.Roots = append(w.Roots, Real(abs))
	}
	w.Dir = w.Roots[0]
	return w, nil
}

// Fenced is like New, and lets file tools touch nothing but those folders.
func Fenced(roots ...string) (Workspace, error) {
	w, err := New(roots...)
	w.Fence = w.Roots
	return w, err
}

// At returns the workspace of a program that was started in dir. The home and
// root folders hold too much to count as one, so there nothing is inside.
func At(dir string) (Workspace, error) {
	w, err := New(dir)
	if err == nil && (w.Dir == filepath.Dir(w.Dir) || w.Dir == Real(xdg.Home())) {
		w.Roots = nil
	}
	return w, err
}

// RootOf returns the root that holds a real path, or "" if it lies outside.
func (w Workspace) RootOf(path string) string {
	for _, root := range w.Roots {
		if Within(root, path) {
			return root
		}
	}
	return ""
}

// Contains reports whether a real path lies inside the workspace.
func (w Workspace) Contains(path string) bool { return w.RootOf(path) != "" }

// Name is how results spell a real path: relative to Dir if it lies there.
func (w Workspace) Name(path string) string {
	if rel, ok := Below(w.Dir, path); ok {
		return rel
	}
	return filepath.ToSlash(path)
}

// Trees returns the folders that a search of the whole workspace covers.
func (w Workspace) Trees() []string {
	trees := w.Roots
	if len(trees) == 0 {
		trees = []string{w.Dir}
	}
	return overlap(trees, w.Fence)
}

// Narrow adds a fence to the one that the workspace may have.
func (w Workspace) Narrow(fence []string) (Workspace, error) {
	if len(w.Fence)+len(fence) > 0 {
		both := slices.Concat(w.Fence, fence)
		if w.Fence = overlap(w.Fence, fence); len(w.Fence) == 0 {
			return w, fmt.Errorf("the --root folders of the host and the server do not overlap: %s", strings.Join(both, ", "))
		}
	}
	return w, nil
}

// overlap returns the folders that both lists cover, none inside another. An
// empty list covers everything.
func overlap(a, b []string) []string {
	var dirs []string
	for _, dir := range slices.Concat(a, b) {
		if (len(a) == 0 || withinAny(a, dir)) && (len(b) == 0 || withinAny(b, dir)) && !withinAny(dirs, dir) {
			dirs = slices.DeleteFunc(dirs, func(inner string) bool { return Within(dir, inner) })
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// A Path is a location whose links have been resolved. It need not exist.
type Path struct {
	Real string
	// Link is the absolute path as it was named, if that differs from Real.
	Link string
	// root is the workspace root that holds it, if any.
	root string
}

// Effect states an access to the path.
func (p Path) Effect(kind effect.Kind) effect.Effect {
	return effect.Effect{Kind: kind, Path: p.Real, Link: p.Link}
}

// Resolve turns a model's path into a real one, within the fence. Its errors
// never depend on whether the path exists.
func (w Workspace) Resolve(name string) (Path, error) {
	abs, err := w.absolute(name)
	if err != nil {
		return Path{}, err
	}
	path := w.Locate(w.Dir, abs)
	if respelled := w.respell(path.Real); respelled != path.Real {
		path = w.Locate(w.Dir, respelled)
	}
	return path, w.fenced(path.Real)
}

// ResolveToRead is like Resolve, but lets job logs, skills and readable folders through the fence.
func (w Workspace) ResolveToRead(name string) (Path, error) {
	path, err := w.Resolve(name)
	if err != nil && path.Real != "" && (Within(Real(xdg.JobLogs()), path.Real) || IsUserSkill(path.Real) || withinAny(w.Readable, path.Real)) {
		return path, nil
	}
	return path, err
}

// IsUserSkill reports whether a real path lies in one of the folders for the user's own skills.
func IsUserSkill(path string) bool {
	return strings.Contains(path, "skills") && slices.ContainsFunc(xdg.Skills(), func(dir string) bool {
		return Within(filepath.Join(Real(filepath.Dir(dir)), "skills"), path)
	})
}

// ResolveEntry is like Resolve, but a final link is itself the path. That is
// what deleting and moving act on.
func (w Workspace) ResolveEntry(name string) (Path, error) {
	abs, err := w.absolute(name)
	if err != nil {
		return Path{}, err
	}
	dir, base := filepath.Split(abs)
	real := w.respell(filepath.Join(Real(dir), base))
	return Path{Real: real, root: w.RootOf(real)}, w.fenced(real)
}

// Locate resolves a path as the kernel would for a program running in dir.
// It ignores the fence.
func (w Workspace) Locate(dir, name string) Path {
	abs := join(dir, name)
	named := filepath.Clean(abs)
	if root := w.RootOf(named); root != "" && !strings.Contains(abs, "..") && !hasLinkBelow(root, named) {
		return Path{Real: named, root: root} // the root is real already, which saves most of the work
	}
	path := Path{Real: Real(abs)}
	if path.root = w.RootOf(path.Real); named != path.Real {
		path.Link = named
	}
	return path
}

// hasLinkBelow errs towards yes on Windows, where a name has several spellings.
func hasLinkBelow(root, path string) bool {
	for ; path != root; path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 || runtime.GOOS == "windows" {
			return true
		}
	}
	return false
}

func (w Workspace) absolute(name string) (string, error) {
	switch {
	case name == "":
		return "", errors.New("the path is empty; use . for the workspace")
	case len(name) > maxPathBytes:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPathBytes)
	case strings.ContainsRune(name, 0):
		return "", errors.New("the path holds a NUL character")
	case strings.HasPrefix(name, "file://"):
		return FromURI(name)
	}
	return join(w.Dir, xdg.ExpandHome(name)), nil
}

func (w Workspace) fenced(path string) error {
	if len(w.Fence) == 0 || withinAny(w.Fence, path) {
		return nil
	}
	return fmt.Errorf("the path is outside the folders that this server may use (--root): %s", strings.Join(w.Fence, ", "))
}

// FromURI returns the path of a file: URI.
func FromURI(uri string) (string, error) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" || parsed.Host != "" && parsed.Host != "localhost" {
		return "", fmt.Errorf("%s is not a local file URI", uri)
	}
	if drivePath := strings.TrimPrefix(parsed.Path, "/"); filepath.VolumeName(drivePath) != "" {
		return filepath.FromSlash(drivePath), nil
	}
	return filepath.FromSlash(parsed.Path), nil
}

// join does not clean, because ".." after a link leads to the target's parent.
func join(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + string(filepath.Separator) + name
}

// Real resolves the links in an absolute path. What does not exist is kept as
// it is named, and a dangling link leads to its target.
func Real(path string) string {
	hops := 0
	var resolve func(path string) string
	resolve = func(path string) string {
		if real, err := filepath.EvalSymlinks(path); err == nil {
			return real
		}
		dir, base := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
		if dir == "" || base == "" {
			return filepath.Clean(path)
		}
		dir = resolve(dir)
		path = filepath.Join(dir, base)
		if target, err := os.Readlink(path); err == nil && hops < maxLinkHops {
			hops++
			return resolve(join(dir, target))
		}
		return path
	}
	return resolve(path)
}

// IsFolder reports whether a path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Below returns a clean path relative to dir, with slashes, if it lies there.
func Below(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	switch {
	case !ok || dir == "":
		return "", false
	case rest == "":
		return ".", true
	case os.IsPathSeparator(dir[len(dir)-1]):
		return filepath.ToSlash(rest), true
	case os.IsPathSeparator(rest[0]):
		return filepath.ToSlash(rest[1:]), true
	}
	return "", false
}

// Within reports whether a clean path is dir or lies below it.
func Within(dir, path string) bool {
	_, ok := Below(dir, path)
	return ok
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}
