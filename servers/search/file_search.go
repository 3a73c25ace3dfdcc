package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/servers/search/tree"
)

const defaultMaxFiles = 200

type fileSearchArgs struct {
	Query               string `json:"query" doc:"Glob, such as *.go or src/**/test_*.py"`
	MaxResults          int    `json:"maxResults,omitempty"`
	IncludeIgnoredFiles bool   `json:"includeIgnoredFiles,omitempty"`
}

var fileSearch = serverkit.NewTool(serverkit.Spec{Name: "file_search", Title: "Find files", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args fileSearchArgs) (serverkit.Plan, error) {
		if strings.TrimSpace(args.Query) == "" {
			return serverkit.Plan{}, errors.New("query is empty. Use ** for all files.")
		}
		scope, err := newScope(call.Workspace, call.Guard(), args.Query, args.IncludeIgnoredFiles)
		if err != nil {
			return serverkit.Plan{}, err
		}
		return scope.plan(func(ctx context.Context) (string, error) {
			err := scope.gather(ctx, func(*root) tree.Detail { return tree.Names })
			return listFiles(scope, cmp.Or(max(0, args.MaxResults), defaultMaxFiles)), err
		}), nil
	})

// listFiles names links apart, since no search follows them.
func listFiles(scope *scope, limit int) string {
	list, total := page{limit: limit}, 0
	var links []string
	for _, source := range scope.sources {
		for _, at := range source.positions() {
			switch file := &source.Files[at]; {
			case file.Type&fs.ModeSymlink != 0:
				links = append(links, scope.name(file.Path))
			case !file.Type.IsRegular():
			case list.isFull:
				total++
			default:
				total++
				list.add(scope.name(file.Path)+"\n", true)
			}
		}
	}
	text := list.String()
	if list.isFull {
		text += fmt.Sprintf("\n[%d of %d files are shown. Narrow the glob%s.]", list.results, total, list.orRaiseLimit())
	}
	if len(links) > 0 {
		text += "\n[Links that match: " + cli.OneLine(strings.Join(links, ", "), 400) + "]"
	}
	if text == "" {
		return "[No file matches the glob. For a part of a name, use *part*.]" + scope.ignoredRemark()
	}
	return strings.TrimPrefix(text, "\n")
}
