package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"cinch/internal/serverkit"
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
		scope, err := newScope(call.Workspace, args.Query, args.IncludeIgnoredFiles)
		if err != nil {
			return serverkit.Plan{}, err
		}
		return scope.plan(func(ctx context.Context) string {
			return listFiles(ctx, scope, cmp.Or(max(0, args.MaxResults), defaultMaxFiles))
		}), nil
	})

func listFiles(ctx context.Context, scope *scope, limit int) string {
	files := scope.files(ctx)
	if len(files) == 0 {
		return "[No file matches the glob. For a part of a name, use *part*.]" + scope.ignoredRemark()
	}
	var lines []string
	size := 0
	for i, file := range files {
		name := scope.name(file.Path)
		if size += len(name) + 1; i == limit || size > serverkit.ResultBudget {
			lines = append(lines, fmt.Sprintf("[%d of %d files are shown. Narrow the glob, or raise maxResults.]", i, len(files)))
			break
		}
		lines = append(lines, name)
	}
	return strings.Join(lines, "\n")
}
