package search

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

const (
	defaultMaxLines = 100
	maxContextLines = 50
	// filesPerBatch is how many files are searched before the limit is checked.
	filesPerBatch = 128
)

type grepSearchArgs struct {
	Query               string `json:"query"`
	IsRegexp            bool   `json:"isRegexp,omitempty"`
	CaseSensitive       bool   `json:"caseSensitive,omitempty"`
	IncludePattern      string `json:"includePattern,omitempty" doc:"Path or glob"`
	ContextLines        int    `json:"contextLines,omitempty"`
	MaxResults          int    `json:"maxResults,omitempty"`
	IncludeIgnoredFiles bool   `json:"includeIgnoredFiles,omitempty"`
	Output              string `json:"output,omitempty" enum:"lines files count"`
}

var grepSearch = serverkit.NewTool(serverkit.Spec{Name: "grep_search", Title: "Search text", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args grepSearchArgs) (serverkit.Plan, error) {
		pattern, err := compilePattern(args.Query, args.IsRegexp, args.CaseSensitive)
		if err != nil {
			return serverkit.Plan{}, err
		}
		scope, err := newScope(call.Workspace, args.IncludePattern, args.IncludeIgnoredFiles)
		if err != nil {
			return serverkit.Plan{}, err
		}
		args.Output = cmp.Or(args.Output, "lines")
		args.ContextLines = min(max(0, args.ContextLines), maxContextLines)
		if args.MaxResults <= 0 {
			if args.MaxResults = defaultMaxFiles; args.Output == "lines" {
				args.MaxResults = defaultMaxLines
			}
		}
		g := &grep{grepSearchArgs: args, pattern: pattern, scope: scope, hides: call.Guard().Hides}
		return scope.plan(g.run), nil
	})

// A grep is one search, and the result as far as it has got.
type grep struct {
	grepSearchArgs
	pattern *pattern
	scope   *scope
	hides   func(path string) bool

	out     strings.Builder
	results int
	cut     bool
}

func (g *grep) run(ctx context.Context) string {
	files := slices.DeleteFunc(g.scope.files(ctx), func(file workspace.Entry) bool { return !file.Type.IsRegular() })
	selected := len(files)
	// A guarded file that is named outright has been judged, and so approved.
	files = slices.DeleteFunc(files, func(file workspace.Entry) bool {
		return g.hides(file.Path) && !slices.ContainsFunc(g.scope.parts, func(p part) bool { return p.path.Real == file.Path })
	})
	mapper := iter.Mapper[workspace.Entry, scanned]{MaxGoroutines: runtime.GOMAXPROCS(0)}
	for batch := range slices.Chunk(files, filesPerBatch) {
		if g.cut || ctx.Err() != nil {
			break
		}
		for i, found := range mapper.Map(batch, func(file *workspace.Entry) scanned { return g.scan(ctx, file.Path) }) {
			if found.err != nil {
				g.scope.couldNotRead(batch[i].Path, found.err)
			} else if found.count > 0 && !g.cut {
				g.add(g.scope.name(batch[i].Path), found)
			}
		}
	}
	return g.finish(selected, selected-len(files))
}

func (g *grep) add(name string, found scanned) {
	switch g.Output {
	case "files":
		g.emit(name+"\n", true)
	case "count":
		g.emit(fmt.Sprintf("%s:%d\n", name, found.count), true)
	default:
		heading := name + "\n"
		if g.cut = g.results == g.MaxResults; g.cut {
			return
		}
		for _, line := range found.lines {
			separator := "-"
			if line.matches {
				separator = ":"
			}
			if !g.emit(fmt.Sprintf("%s%d%s%s\n", heading, line.number, separator, line.text), line.matches) {
				break
			}
			heading = ""
		}
		if heading == "" {
			g.out.WriteString("\n")
		}
	}
}

// emit adds text if there is room for it.
func (g *grep) emit(text string, isResult bool) bool {
	if g.cut = isResult && g.results == g.MaxResults || g.out.Len()+len(text) > serverkit.ResultBudget; g.cut {
		return false
	}
	if g.out.WriteString(text); isResult {
		g.results++
	}
	return true
}

func (g *grep) finish(selected, hidden int) string {
	text := strings.TrimRight(g.out.String(), "\n")
	switch {
	case g.cut:
		return text + fmt.Sprintf("\n\n[Cut after %s; there are more. Narrow the search, raise maxResults, or set output to count.]", cli.Count(g.results, "result"))
	case g.results > 0:
		return text
	case selected == 0 && g.IncludePattern != "":
		return "[No file matches includePattern, so nothing was searched.]" + g.scope.ignoredRemark()
	}
	text = fmt.Sprintf("[No line matches in %s.]", cli.Count(selected-hidden, "file")) + g.scope.ignoredRemark()
	if !g.IsRegexp && strings.ContainsAny(g.Query, `|\*^$`) {
		text += "\n[The query was taken literally. Set isRegexp if it is a regular expression.]"
	}
	if hidden > 0 {
		text += fmt.Sprintf("\n[Not searched: %s that may hold secrets.]", cli.Count(hidden, "file"))
	}
	return text
}
