// Package shell works out what a bash command line would do, without running
// it. It walks the whole syntax tree, follows folders and variables as far as
// they can be known, and calls a command read-only only on positive knowledge,
// which is in programs.json.
package shell

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// Limits past which a command is not analysed further, and so is not read-only.
const (
	MaxScriptBytes = 1 << 20
	maxNesting     = 100
	maxSteps       = 20_000
	// maxPlainPaths is how many unremarkable paths are stated; of a large glob,
	// only those that bear on the verdict follow.
	maxPlainPaths = 20
)

// A Setting is where a command would run.
type Setting struct {
	Workspace workspace.Workspace
	Guard     policy.Guard
	// Dir is the real folder in which it starts.
	Dir string
	Env Environment
}

// An Analysis is the facts about a command line.
type Analysis struct {
	Commands []effect.Command
	// Effects are the files and addresses that it names.
	Effects []effect.Effect
	// Stateful means that it may change the shell's folder or exported variables.
	Stateful bool
	// Globs means that it expands a file name pattern of its own.
	Globs bool
	// Direct is set if it is one program with words that need no shell to expand.
	Direct []string
}

// ReadOnly reports whether every command is known to do nothing but read.
func (a Analysis) ReadOnly() bool {
	return !slices.ContainsFunc(a.Commands, func(c effect.Command) bool { return !c.ReadOnly })
}

type analyzer struct {
	Analysis
	Setting
	ctx context.Context

	// source is the text being walked: the line, or a string that it hands to a shell.
	source       string
	depth, steps int
	seen         map[string]bool
	plainPaths   int
	// jumps holds the states at each break or continue of the loops being walked.
	jumps     []*world
	functions map[string]bool
	// splitsUnknown means that unknown text stands unquoted, where it could expand as a pattern.
	// hasWildText means that such text could hold one.
	splitsUnknown, hasWildText bool
	// hasSubscript means that a variable holds text which arithmetic would run.
	hasSubscript bool
	// piped is set on the reading side of a pipe.
	piped bool
	// needGuard lists the commands that are read-only only under [git.Guard].
	needGuard []int
}

// Analyze states what a command line would do.
func Analyze(ctx context.Context, line string, setting Setting) Analysis {
	a := &analyzer{Setting: setting, ctx: ctx, seen: map[string]bool{}, functions: map[string]bool{}}
	a.script(line, &world{dir: setting.Dir})
	if a.steps > maxSteps {
		a.unknown(line, "is too long to analyse")
	}
	if a.Globs && a.splitsUnknown && a.hasWildText && a.ReadOnly() { // without globs of its own, it is run with them off
		a.doubt(line, "leaves text that is only known when it runs unquoted")
	}
	if !a.ReadOnly() { // then git runs as the user would run it
		for _, i := range a.needGuard {
			a.Commands[i].ReadOnly, a.Commands[i].Reason = false, "could start a program from this repository's config; run it on its own"
		}
	}
	if len(a.Commands) == 0 {
		a.Commands = []effect.Command{{Text: cli.OneLine(line, 200), ReadOnly: true}}
	}
	return a.Analysis
}

// script walks a text of shell code.
func (a *analyzer) script(text string, w *world) {
	// Bash and the parser disagree about these, even about where a comment starts.
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		a.unknown(text, "holds a control character")
	}
	if strings.HasSuffix(text, `\`) || hasContinuedComment(text) {
		a.unknown(text, "ends a line with a backslash in an unclear place")
	}
	if nestsTooDeeply(text) {
		a.unknown(text, "is nested too deeply to analyse")
		return
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		a.unknown(text, fmt.Sprintf("cannot be parsed (%v)", err))
		return
	}
	defer func(outer string) { a.source = outer }(a.source)
	a.source = text
	a.statements(file.Stmts, []*world{w})
	if a.depth == 0 && len(a.Commands) == 1 && !a.Globs && isPlainCall(file) {
		command := a.Commands[0]
		if command.ReadOnly && !command.Partial && len(command.Words) > 0 {
			if p := programs()[command.Words[0]]; p != nil && !p.Wraps && p.Builtin == p.Twin {
				a.Direct = command.Words
			}
		}
	}
}

// isPlainCall reports whether a script is one command, all of it literal text.
func isPlainCall(file *syntax.File) bool {
	plain := len(file.Stmts) == 1
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.CallExpr, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Stmt:
			plain = plain && !node.Negated && !node.Background
		default:
			plain = false
		}
		return plain
	})
	return plain
}

// hasContinuedComment errs towards yes: it takes any word that starts with # for a comment.
func hasContinuedComment(text string) bool {
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\\\n") && strings.Contains(line, "#") {
			for i := range len(line) {
				if line[i] == '#' && (i == 0 || strings.ContainsRune(" \t;&|()<>`", rune(line[i-1]))) {
					return true
				}
			}
		}
	}
	return false
}

// nestsTooDeeply keeps the parser's recursion within a small stack.
func nestsTooDeeply(text string) bool {
	const limit = 10 * maxNesting
	depth := 0
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch text[i] {
		case '(', '{':
			depth++
		case ')', '}':
			depth = max(0, depth-1)
		}
	}
	return depth > limit
}

func (a *analyzer) text(node syntax.Node) string {
	start, end := int(node.Pos().Offset()), int(node.End().Offset())
	if start > end || end > len(a.source) {
		return a.source
	}
	return a.source[start:end]
}

// record adds a command, unless the very same one has been added.
func (a *analyzer) record(command effect.Command) {
	const maxTextBytes = 4000 // the script itself is stated in full
	command.Text, command.ReadOnly = cli.Prefix(command.Text, maxTextBytes), command.Reason == ""
	if key := strings.Join(append([]string{command.Text, command.Reason}, command.Words...), "\x00"); !a.seen[key] {
		a.Commands, a.seen[key] = append(a.Commands, command), true
	}
}

// doubt records something that is not read-only, but starts no program.
func (a *analyzer) doubt(text, reason string) { a.record(effect.Command{Text: text, Reason: reason}) }

// unknown records something that could run any program.
func (a *analyzer) unknown(text, reason string) {
	a.Stateful = true
	a.record(effect.Command{Text: text, Partial: true, Reason: reason})
}

// isStream reports whether a name stands for no file of its own.
func isStream(name string) bool {
	return slices.Contains([]string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", processFile}, name)
}

// locate resolves a name as the command would. What /proc and /dev lead to
// depends on who looks, so there it resolves nothing.
func (a *analyzer) locate(w *world, name string) workspace.Path {
	path := a.Workspace.Locate(w.dir, name)
	if named := cmp.Or(path.Link, path.Real); strings.HasPrefix(named, "/proc/") || strings.HasPrefix(named, "/dev/fd/") {
		return workspace.Path{Real: named}
	}
	return path
}

func (a *analyzer) state(e effect.Effect) {
	if key := fmt.Sprint(e.Kind, e.Presumed, e.Change, "\x00", e.Path, "\x00", e.Link, e.URL); !a.seen[key] {
		a.Effects, a.seen[key] = append(a.Effects, e), true
	}
}

func (a *analyzer) statePath(path workspace.Path) {
	if a.plainPaths++; a.plainPaths <= maxPlainPaths || !a.Guard.Shows(path) {
		a.state(path.Effect(effect.Read))
	}
}

// reach resolves a name that a command uses, and reports whether it is a file.
func (a *analyzer) reach(w *world, name string) (workspace.Path, bool) {
	if isStream(name) {
		return workspace.Path{}, false
	}
	if w.lost && !filepath.IsAbs(name) {
		a.doubt(name, "is in a folder that is only known when the command runs")
	}
	return a.locate(w, name), true
}

// read states that a file's content is read.
func (a *analyzer) read(w *world, name string) {
	if path, ok := a.reach(w, name); ok {
		a.statePath(path)
	}
}

// look states that only a name and its metadata are read, or a folder's
// listing. For a file of the workspace that is a read of its folder.
func (a *analyzer) look(w *world, name string) {
	path, ok := a.reach(w, name)
	if !ok {
		return
	}
	if a.Workspace.Contains(filepath.Dir(path.Real)) && !workspace.IsFolder(path.Real) {
		path = workspace.Path{Real: filepath.Dir(path.Real)}
	}
	a.statePath(path)
}

func (a *analyzer) write(w *world, name string, change effect.Change) {
	if name == unknownName || w.lost && !filepath.IsAbs(name) && !isStream(name) {
		a.state(effect.Effect{Kind: effect.Write})
	}
	if name == unknownName {
		return
	}
	path, ok := a.reach(w, name)
	if !ok {
		return
	}
	if folder, base, ok := a.splitLink(w, name); ok && (change == effect.Delete || change == effect.Move) {
		path = workspace.Path{Real: filepath.Join(a.locate(w, folder).Real, base)}
	}
	e := path.Effect(effect.Write)
	e.Change = change
	a.state(e)
}

// splitLink reports whether a name ends in a link, for programs that act on that
// itself. A trailing slash makes them follow it.
func (a *analyzer) splitLink(w *world, name string) (folder, base string, ok bool) {
	folder, base = filepath.Split(name)
	info, err := os.Lstat(filepath.Join(a.locate(w, folder+".").Real, base))
	return folder + ".", base, err == nil && info.Mode()&os.ModeSymlink != 0
}

// presume states the arguments of an unknown program that seem to be paths.
func (a *analyzer) presume(w *world, args []string) {
	const maxNameBytes = 1024
	for _, arg := range args {
		if _, value, ok := strings.Cut(arg, "="); ok {
			arg = value
		}
		arg = strings.TrimPrefix(arg, "@")
		if arg == "" || arg[0] == '-' || len(arg) > maxNameBytes || strings.Contains(arg, "\n") || strings.Contains(arg, "://") || isStream(arg) {
			continue
		}
		path := a.locate(w, arg)
		if _, err := os.Lstat(path.Real); err == nil || strings.Contains(arg, "/") || arg == ".cinch" {
			e := path.Effect(effect.Read)
			e.Presumed = true
			a.state(e)
		}
	}
}
