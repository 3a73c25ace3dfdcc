package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp/syntax"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/servers/search/grams"
	"cinch/servers/search/match"
	"cinch/servers/search/tree"
)

const (
	defaultMaxLines = 100
	maxContextLines = 50
	// maxUnshown is how far lines and files are counted beyond a full page.
	maxUnshown = 500
)

type grepSearchArgs struct {
	Query               string `json:"query"`
	IsRegexp            bool   `json:"isRegexp,omitempty"`
	CaseSensitive       bool   `json:"caseSensitive,omitempty"`
	IncludePattern      string `json:"includePattern,omitempty" doc:"Paths or globs; ! excludes"`
	ContextLines        int    `json:"contextLines,omitempty"`
	MaxResults          int    `json:"maxResults,omitempty"`
	IncludeIgnoredFiles bool   `json:"includeIgnoredFiles,omitempty"`
	Output              string `json:"output,omitempty" enum:"lines files count"`
}

var grepSearch = serverkit.NewTool(serverkit.Spec{Name: "grep_search", Title: "Search text", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args grepSearchArgs) (serverkit.Plan, error) {
		scope, err := newScope(call.Workspace, call.Guard(), args.IncludePattern, args.IncludeIgnoredFiles)
		if err != nil {
			return serverkit.Plan{}, err
		}
		g, err := newGrep(scope, args)
		if err != nil {
			return serverkit.Plan{}, err
		}
		return scope.plan(g.run), nil
	})

// A grep is one search, and the result as far as it has got.
type grep struct {
	grepSearchArgs
	pattern *match.Pattern
	scope   *scope

	page page
	// lines and files count what matches, shown or not.
	lines, files int
	hidden       int
	binary       []string
}

func newGrep(scope *scope, args grepSearchArgs) (*grep, error) {
	if args.Query == "" {
		return nil, errors.New("query is empty")
	}
	pattern, err := match.Compile(args.Query, match.Options{IsRegexp: args.IsRegexp, CaseSensitive: args.CaseSensitive})
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("query: %s: `%s`. The syntax is RE2, without lookaround or backreferences. For plain text, leave isRegexp off.", fault.Code, cli.OneLine(fault.Expr, 200))
	} else if err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	args.Output = cmp.Or(args.Output, "lines")
	if args.ContextLines = min(max(0, args.ContextLines), maxContextLines); args.Output != "lines" {
		args.ContextLines, args.MaxResults = 0, cmp.Or(max(0, args.MaxResults), defaultMaxFiles)
	}
	return &grep{grepSearchArgs: args, pattern: pattern, scope: scope, page: page{limit: cmp.Or(max(0, args.MaxResults), defaultMaxLines)}}, nil
}

func (g *grep) run(ctx context.Context) (string, error) {
	if err := g.scope.gather(ctx, func(r *root) tree.Detail { return tree.Detail(!r.grams.IsEmpty()) }); err != nil {
		return "", err
	}
	for _, source := range g.scope.sources {
		var candidates grams.Candidates
		if source.root == nil || !source.Versioned {
			candidates.Positions = source.positions()
		} else if candidates = grams.Find(source.root.grams, source.Snapshot, g.pattern); !source.all {
			isSelected := isIn(source.selected)
			candidates.Positions = slices.DeleteFunc(candidates.Positions, func(at int32) bool { return !isSelected(at) })
		}
		if !g.hasEnough() {
			g.scanAll(ctx, source.Files, candidates)
		}
	}
	return g.finish(), nil
}

// unshown counts the results that did not fit.
func (g *grep) unshown() int {
	if g.Output == "lines" {
		return g.lines - g.page.results
	}
	return g.files - g.page.results
}

func (g *grep) hasEnough() bool { return g.Output != "count" && g.unshown() > maxUnshown }

// add takes the files in order.
func (g *grep) add(path string, found *scanned) {
	switch {
	case found.err == errHidden:
		g.hidden++
	case found.err == tree.ErrBinary && g.scope.names(path):
		g.binary = append(g.binary, g.scope.name(path))
	case found.err != nil && found.err != tree.ErrBinary && !errors.Is(found.err, fs.ErrNotExist):
		g.scope.couldNotRead(path, found.err)
	}
	if found.count == 0 {
		return
	}
	if g.lines, g.files = g.lines+found.count, g.files+1; g.page.isFull {
		return
	}
	switch name := g.scope.name(path); g.Output {
	case "files":
		g.page.add(name+"\n", true)
	case "count":
		g.page.add(fmt.Sprintf("%s:%d\n", name, found.count), true)
	default:
		g.addLines(name, found.lines)
	}
}

func (g *grep) addLines(name string, lines []foundLine) {
	heading := name + "\n"
	g.page.isFull = g.page.results == g.page.limit // so that no context opens a file for nothing
	for _, line := range lines {
		separator := "-"
		if line.matches {
			separator = ":"
		}
		if !g.page.add(fmt.Sprintf("%s%d%s%s\n", heading, line.number, separator, line.text), line.matches) {
			return
		}
		heading = ""
	}
	g.page.add("\n", false)
}

func (g *grep) finish() string {
	shown, advice := g.page.results, g.page.orRaiseLimit()
	switch {
	case g.Output == "count" && g.unshown() > 0:
		return fmt.Sprintf("%s\n\n[Cut after %d of %d files, which hold %d matching lines in all. Narrow the search%s.]", &g.page, shown, g.files, g.lines, advice)
	case g.hasEnough():
		return fmt.Sprintf("%s\n\n[Cut after %s; there are over %d more. Narrow the search, set output to count%s.]", &g.page, cli.Count(shown, "result"), maxUnshown, advice)
	case g.unshown() > 0:
		return fmt.Sprintf("%s\n\n[Cut after %s of %d, in %s. Narrow the search%s.]", &g.page, cli.Count(shown, "result"), shown+g.unshown(), cli.Count(g.files, "file"), advice)
	case shown > 0:
		return g.page.String()
	case g.scope.size() == 0 && g.IncludePattern != "":
		return "[No file matches includePattern, so nothing was searched.]" + g.scope.ignoredRemark()
	}
	if g.scope.guard.HasRules() { // such a file may be in the index, whose say must not show
		g.hidden = g.scope.countHidden()
	}
	text := fmt.Sprintf("[No line matches in %s.]", cli.Count(g.scope.size()-g.hidden, "file")) + g.scope.ignoredRemark()
	if !g.IsRegexp && strings.ContainsAny(g.Query, `|\*^$`) {
		text += "\n[The query was taken literally. Set isRegexp if it is a regular expression.]"
	}
	if g.hidden > 0 {
		text += fmt.Sprintf("\n[Not searched: %s that may hold secrets.]", cli.Count(g.hidden, "file"))
	}
	if len(g.binary) > 0 {
		text += "\n[Not searched, as it is binary: " + cli.OneLine(strings.Join(g.binary, ", "), 100) + "]"
	}
	return text
}
