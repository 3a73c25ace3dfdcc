package shell

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/git"
	"cinch/internal/workspace"
)

var (
	patchOptions   = strings.Fields("-p -u --patch -U --unified --cc -c -W --function-context --word-diff --color-words --check")
	summaryOptions = strings.Fields("--stat --numstat --shortstat --dirstat --summary --compact-summary --name-only --name-status --raw -s --no-patch --quiet")
	// layoutOptions would get in the way of a plain list of names.
	layoutOptions = slices.Concat(summaryOptions, strings.Fields("--graph --check --exit-code --relative --color --color-words --left-right"))

	objectName = lazyRegexp(`^([0-9a-fA-F]{4,}|.*-g[0-9a-fA-F]{4,})([~^].*)?$`)
	// nothingToShow are the failures that the command itself will meet too.
	nothingToShow = lazyRegexp(`unknown revision|bad revision|ambiguous argument|does not have any commits|bad object|` +
		`[Ii]nvalid (revision range|symmetric difference|object name)|no merge base|No stash entries|is not a valid reference|` +
		`no upstream configured|only has \d+ entries|unable to resolve revision|no such path`)
)

// checkGit judges git by its subcommand's entry, the repository that it would
// use, and the files whose content it would print.
func (a *analyzer) checkGit(c *invocation, global *program, words []string) (understood bool) {
	args := global.parse(words, true)
	w := c.w
	for _, o := range args.options {
		if o.name == "-C" {
			folder, _ := a.reach(w, o.value)
			w = w.in(folder.Real)
		} else if key, value, _ := strings.Cut(strings.ToLower(o.value), "="); o.name == "-c" && !isInertConfig(key, value) {
			if c.doubt("sets git's config"); strings.HasPrefix(key, "alias.") {
				a.unknown(c.text, "gives a git command another meaning")
			}
		}
	}
	if args.unknown == "" && len(args.operands) == 0 {
		return true
	}
	subcommand, p := gitSubcommand(args.operands)
	if args.unknown != "" || p == nil {
		c.doubt(notKnown)
		return false
	}
	args, c.mixed = p.parse(args.operands[len(subcommand):], false), true
	inner := *c
	inner.w = w
	understood = a.checkArguments(&inner, p, args)
	if a.look(w, "."); inner.reason == "" && a.Workspace.Contains(a.locate(w, ".").Real) {
		ctx, cancel := context.WithTimeout(a.ctx, probeTimeout)
		defer cancel()
		inner.doubt(a.checkRepository(ctx, &gitCommand{a, a.locate(w, ".").Real, git.Repo{}, subcommand, p, args}))
	}
	c.doubt(inner.reason)
	return understood
}

func isInertConfig(key, value string) bool {
	return strings.HasPrefix(key, "color.") || key == "core.quotepath" || key == "core.pager" && (value == "cat" || value == "")
}

func gitSubcommand(words []string) ([]string, *program) {
	for length := min(2, len(words)); length > 0; length-- {
		if p := programs()["git "+strings.Join(words[:length], " ")]; p != nil && !strings.Contains(words[0], " ") {
			return words[:length], p
		}
	}
	return nil, nil
}

// A gitCommand is a reading git command whose options are all known.
type gitCommand struct {
	*analyzer
	dir        string
	repo       git.Repo
	subcommand []string
	entry      *program
	args       arguments
}

func (a *analyzer) checkRepository(ctx context.Context, g *gitCommand) (reason string) {
	repo, found := git.Find(g.dir)
	g.repo = repo
	switch {
	case a.Env.Launch["GIT_DIR"]+a.Env.Launch["GIT_WORK_TREE"] != "":
		return "runs with GIT_DIR or GIT_WORK_TREE set"
	case git.InsideGitDir(g.dir, repo.Root):
		return "runs inside a git folder, whose config can start programs"
	case !found && g.subcommand[0] == "diff" && len(g.args.operands) > 0:
		return "is outside any repository, where it compares plain files"
	case !found:
		return ""
	case !slices.Contains(a.Workspace.Roots, repo.Root) && a.Workspace.Contains(repo.Root):
		return "runs in a nested repository, whose config can start programs"
	}
	repos := []git.Repo{repo}
	if hazard := repo.Config().Hazard; hazard != "" {
		return "could start a program, as " + hazard
	} else if g.entry.WorkTree {
		var err error
		if repos, err = repo.WithSubmodules(ctx); err != nil {
			return "would enter a submodule, and " + err.Error()
		}
	}
	if slices.ContainsFunc(repos, func(r git.Repo) bool { return r.Config().NeedsGuard() }) {
		a.needGuard = append(a.needGuard, len(a.Commands))
	}
	if g.entry.Check == "git-config" && !g.printsNoSecret() {
		return "prints git's config, which may hold a secret"
	}
	return g.statePrinted(ctx)
}

func (g *gitCommand) printsNoSecret() bool {
	isPlainKey := func(key string) bool {
		section, _, _ := strings.Cut(strings.ToLower(key), ".")
		return slices.Contains([]string{"user", "init", "branch", "pull", "push"}, section) ||
			slices.Contains([]string{"core.autocrlf", "core.hookspath", "core.editor"}, strings.ToLower(key)) ||
			section == "remote" && strings.HasSuffix(key, ".url") && !g.repo.Config().HasCredentials
	}
	if g.subcommand[0] == "config" {
		return len(g.args.operands) == 1 && isPlainKey(g.args.operands[0])
	}
	return !g.repo.Config().HasCredentials || len(g.subcommand) == 1 && len(g.args.options) == 0
}

// statePrinted states the guarded or outside files whose content would be shown.
func (g *gitCommand) statePrinted(ctx context.Context) (reason string) {
	if g.entry.Prints == "" {
		return ""
	}
	operands, showsOnlyFiles := g.args.operands, g.subcommand[0] == "show" && len(g.args.operands) > 0
	if g.entry.Prints == "matches" && !g.args.has(g.entry.Patterns...) {
		operands = operands[min(1, len(operands)):]
	}
	for _, operand := range operands {
		if reason := g.checkOperand(ctx, operand); reason != "" {
			return reason
		}
		showsOnlyFiles = showsOnlyFiles && strings.Contains(operand, ":") && !strings.HasPrefix(operand, ":/") && !strings.Contains(operand, "{")
	}
	for _, o := range g.args.options {
		if o.name == "-L" && g.entry.Prints == "option" {
			g.stateNamed(o.value)
		}
	}
	asksForPatch := g.args.has(patchOptions...)
	switch {
	case showsOnlyFiles, g.entry.Prints == "object", g.entry.Prints == "option" && !asksForPatch,
		g.entry.Prints == "patch" && !asksForPatch && g.args.has(summaryOptions...):
		return ""
	}
	listing, err := g.repo.Output(ctx, g.dir, g.listingArguments()...)
	for _, name := range splitNames(string(listing)) {
		g.stateNamed(":" + name)
		for _, operand := range operands { // below REVISION:FOLDER, names are relative to that
			if strings.Contains(operand, ":") {
				g.stateNamed(operand + "/" + name)
			}
		}
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && (exit.ExitCode() == 1 && len(exit.Stderr) == 0 || nothingToShow().Match(exit.Stderr)) {
		return ""
	}
	return notProbed
}

func (g *gitCommand) checkOperand(ctx context.Context, operand string) (reason string) {
	path := g.Workspace.Locate(g.dir, operand)
	if !workspace.Within(g.repo.Root, path.Real) && path.Link == "" || path.Link != "" && !workspace.Within(g.repo.Root, path.Link) {
		return "names a path outside the repository" // git diff then compares plain files
	}
	if strings.Contains(operand, ":") && !strings.HasPrefix(operand, ":") && g.entry.Prints == "matches" {
		return notProbed
	}
	g.stateNamed(operand)
	for name := range strings.SplitSeq(operand, "..") {
		if name, _, _ = strings.Cut(strings.Trim(name, ".^"), ":"); objectName().MatchString(name) {
			if kind, _ := g.repo.Output(ctx, g.dir, "cat-file", "-t", name); string(kind) == "blob\n" || string(kind) == "tree\n" {
				return "names an object by its id, which may be a sensitive file"
			}
		}
	}
	return ""
}

// stateNamed takes whatever follows a colon for a path, as in REVISION:PATH.
func (g *gitCommand) stateNamed(text string) {
	for {
		var found bool
		if _, text, found = strings.Cut(text, ":"); !found {
			return
		}
		path := filepath.Join(g.repo.Root, text)
		if strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../") {
			path = filepath.Join(g.dir, text)
		}
		isStatus := len(text) <= len("R100") && strings.Trim(text, "ACDMRTUX0123456789") == ""
		if stored := (workspace.Path{Real: path}); !isStatus && !g.Guard.Shows(stored) {
			g.statePath(stored)
		}
	}
}

// listingArguments make the same command print only the names of its files.
func (g *gitCommand) listingArguments() []string {
	words := slices.Concat(g.subcommand, g.args.optionsWithout(slices.Concat(layoutOptions, patchOptions)...), []string{"--name-status", "-z", "--no-color", "--no-relative"})
	switch g.subcommand[0] {
	case "grep":
		words = slices.Concat(g.subcommand, g.args.optionsWithout(g.entry.Hushes...), []string{"-l", "-z", "--full-name", "--no-color"})
	case "diff-tree":
		words = append(words, "-r")
	case "log", "show":
		if words = append(words, "--format="); g.args.has("--cc", "-c") {
			words = append(words, "-c")
		}
	}
	if split := g.args.beforeSeparator; split >= 0 {
		return slices.Concat(words, g.args.operands[:split], []string{"--"}, g.args.operands[split:])
	}
	return append(words, g.args.operands...)
}
