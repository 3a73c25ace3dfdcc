package shell

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cinch/internal/workspace"
)

// probeTimeout bounds the work of finding out which files a command would print.
const probeTimeout = 10 * time.Second

const notProbed = "may print a sensitive file, and finding that out failed"

// readTrees states the guarded files that a recursive read would print. Where
// there are any, a program that can list its hits is asked for them, since
// only it knows its own patterns and filters.
func (a *analyzer) readTrees(c *invocation, p *program, args arguments, trees []string) {
	if len(trees) == 0 || args.has("--files") { // rg then prints only names
		return
	}
	ctx, cancel := context.WithTimeout(a.ctx, probeTimeout)
	defer cancel()
	suspects, err := a.suspects(ctx, c.w, trees, len(p.Lister) == 0 || args.has(p.Follows...))
	// Patterns from a file may come from a pipe, which is not there yet. And
	// nothing outside the workspace is searched in order to plan.
	canList := len(p.Lister) > 0 && !args.has("-f", "--file") && !slices.ContainsFunc(slices.Concat(trees, suspects), func(name string) bool {
		return !a.Workspace.Contains(a.locate(c.w, name).Real)
	})
	if err == nil && len(suspects) > 0 && canList {
		// Trying the suspects alone first spares most searches a second full run.
		if suspects, err = a.hits(ctx, c, p, args, suspects); err == nil && len(suspects) > 0 {
			suspects, err = a.hits(ctx, c, p, args, trees)
		}
	}
	if err != nil {
		c.doubt(notProbed)
	}
	for _, name := range suspects {
		if path := a.locate(c.w, name); !a.Guard.Shows(path) {
			a.statePath(path)
		}
	}
}

// suspects lists the guarded files below the trees and, if links are followed,
// the links that lead to such a file or out of the workspace.
func (a *analyzer) suspects(ctx context.Context, w *world, trees []string, follows bool) (found []string, err error) {
	visited := map[string]bool{}
	var walk func(dir string) error
	walk = func(dir string) error {
		if visited[dir] || !a.Workspace.Contains(dir) || !workspace.IsFolder(dir) {
			return nil
		}
		visited[dir] = true
		return workspace.WalkAll(ctx, dir, func(path string, kind fs.FileMode) error {
			if kind.IsRegular() && a.Guard.Hides(path) {
				found = append(found, path)
			} else if follows && kind&fs.ModeSymlink != 0 {
				target := a.locate(w, path)
				if !a.Guard.Shows(target) {
					found = append(found, path)
				}
				return walk(target.Real)
			}
			return nil
		})
	}
	for _, tree := range trees {
		err = errors.Join(err, walk(a.locate(w, tree).Real))
	}
	return found, err
}

// hits runs the search so that it prints only the names of the files that match.
func (a *analyzer) hits(ctx context.Context, c *invocation, p *program, args arguments, paths []string) ([]string, error) {
	words := slices.Concat(args.optionsWithout(p.Hushes...), p.Lister)
	words = append(words, "--")
	if !args.has(p.Patterns...) && len(args.operands) > 0 {
		words = append(words, args.operands[0])
	}
	cmd := exec.CommandContext(ctx, c.fields[0].text, append(words, paths...)...)
	cmd.Dir, cmd.Env = c.w.dir, Environment{Launch: a.Env.Launch}.List(func(name, _ string) bool { return !SteersShell(name) })
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() || errors.Is(err, exec.ErrNotFound) {
		err = nil // no match, or a fault that the real run will meet as well
	}
	return splitNames(string(out)), err
}

func (args arguments) optionsWithout(names ...string) (words []string) {
	for _, o := range args.options {
		if !slices.Contains(names, o.name) {
			words = append(words, o.words...)
		}
	}
	return words
}

func splitNames(listing string) []string {
	return strings.FieldsFunc(listing, func(r rune) bool { return r == 0 || r == '\n' })
}
