package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/servers/search/semantic"
	"cinch/servers/search/symbols"
	"cinch/servers/search/tree"
)

const (
	defaultMaxDefinitions = 20
	// maxDefinitions is more than a result can hold.
	maxDefinitions = 1000
	maxNameBytes   = 256
)

type symbolSearchArgs struct {
	Query      string `json:"query,omitempty" doc:"Name, Type.name, prefix or initials"`
	FilePath   string `json:"filePath,omitempty"`
	StartLine  int    `json:"startLine,omitempty"`
	MaxResults int    `json:"maxResults,omitempty"`
}

var symbolSearch = serverkit.NewTool(serverkit.Spec{Name: "symbol_search", Title: "Find definitions", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args symbolSearchArgs) (serverkit.Plan, error) {
		lookups := semantic.Lookups(cli.Prefix(args.Query, maxNameBytes))
		if len(lookups) == 0 && args.FilePath == "" {
			return serverkit.Plan{}, errors.New("Give query to find definitions by name, or filePath for the outline of a file.")
		}
		limit := min(max(0, args.MaxResults), maxDefinitions)
		if args.FilePath != "" {
			path, err := call.Workspace.ResolveToRead(args.FilePath)
			if err != nil || len(lookups) == 0 || !call.Workspace.Contains(path.Real) || !workspace.IsFolder(path.Real) {
				return planOutline(call.Workspace, path, lookups, args.StartLine, cmp.Or(limit, maxDefinitions)), err
			}
			args.FilePath = path.Real
		}
		scope, err := newIndexedScope(call.Workspace, call.Guard(), args.FilePath)
		if err != nil {
			return serverkit.Plan{}, err
		}
		return scope.plan(func(ctx context.Context) (string, error) {
			return findDefinitions(ctx, scope, lookups, cmp.Or(limit, defaultMaxDefinitions))
		}), nil
	})

// A definition is ready to be shown.
type definition struct {
	fit  semantic.Fit
	text string
}

func describe(name string, symbol symbols.Symbol, text []byte) string {
	kind := string(symbol.Kind)
	if symbol.Declaration {
		kind += " declaration"
	}
	if symbol.Owner != "" {
		kind += " in " + symbol.Owner
	}
	return fmt.Sprintf("%s:%d-%d\n%s: %s\n", name, symbol.Line, symbol.EndLine, kind, symbol.Signature(text))
}

// definitionsIn returns the best of a file's symbols that match, and how many do.
func definitionsIn(ctx context.Context, name, path string, text []byte, lookup *semantic.Lookup, lead semantic.Lead, limit int) (best []definition, count int) {
	found := lookup.Among(ctx, symbols.Scan(path, text), name, lead)
	slices.SortStableFunc(found, func(a, b semantic.Definition) int { return cmp.Compare(a.Fit, b.Fit) })
	if len(found) > 0 && !cmp.Or(lead.Fit, found[0].Fit).IsByInitials() {
		found = slices.DeleteFunc(found, func(d semantic.Definition) bool { return d.Fit.IsByInitials() })
	}
	for _, d := range found[:min(len(found), limit)] {
		best = append(best, definition{d.Fit, describe(name, d.Symbol, text)})
	}
	return best, len(found)
}

// findDefinitions has the index choose the files, and reads the definitions from those.
func findDefinitions(ctx context.Context, scope *scope, lookups []*semantic.Lookup, limit int) (string, error) {
	var found []definition
	total := 0
	model, _ := currentModel(scope.ws) // it decides only which index is shared with semantic_search
	remarks, err := scope.consult(ctx, model, func(s *source, view *semantic.View, accept func(int32) bool) error {
		var inTree []definition
		count := 0
		for _, lookup := range lookups {
			leads, err := lookup.Leads(ctx, view, s.root.dir, limit, accept)
			if err != nil {
				return err
			}
			inTree, count = append(inTree, follow(ctx, scope, s, lookup, leads.Best, limit)...), count+leads.Total
		}
		found, total = append(found, inTree...), total+count
		return nil
	})
	if len(found) == 0 {
		return scope.nothingFound("[No definition has that name. It may be a field, or come from a dependency, a macro or a language that is not scanned; try grep_search.]") + remarks, err
	}
	return listDefinitions(found, total, limit, func(int) string { return "Give more of the name" }) + remarks, err
}

func follow(ctx context.Context, scope *scope, s *source, lookup *semantic.Lookup, leads []semantic.Lead, limit int) []definition {
	seen := map[int32]bool{}
	leads = slices.DeleteFunc(leads, func(lead semantic.Lead) (repeated bool) {
		repeated, seen[lead.Position] = seen[lead.Position], true
		return repeated
	})
	return slices.Concat(iter.Map(leads, func(lead *semantic.Lead) []definition {
		reader, file := readers.Get().(*tree.Reader), &s.Files[lead.Position]
		defer readers.Put(reader)
		text, _ := reader.Whole(file) // one that has just gone defines nothing
		best, _ := definitionsIn(ctx, scope.name(file.Path), file.Path, text, lookup, *lead, limit)
		return best
	})...)
}

// listDefinitions gives advice the number that are shown.
func listDefinitions(found []definition, total, limit int, advice func(shown int) string) string {
	slices.SortStableFunc(found, func(a, b definition) int { return cmp.Compare(a.fit, b.fit) })
	list, seen := page{limit: limit}, map[string]bool{}
	for _, d := range found {
		if seen[d.text] { // two names of the query match it
			total--
		} else {
			seen[d.text] = list.add(d.text, true)
		}
	}
	if list.results < total {
		return fmt.Sprintf("%s\n[%d of %d definitions are shown. %s%s.]", &list, list.results, total, advice(list.results), list.orRaiseLimit())
	}
	return list.String()
}

// planOutline needs no index, so it takes any file that may be read.
func planOutline(ws workspace.Workspace, path workspace.Path, lookups []*semantic.Lookup, startLine, limit int) serverkit.Plan {
	return serverkit.Plan{Effects: []effect.Effect{path.Effect(effect.Read)}, Run: func(ctx context.Context) (serverkit.Step, error) {
		name := workspace.Spell(ws.Name(path.Real))
		text, err := readSource(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("There is no file %s. Use file_search to find it.", name)
		case errors.Is(err, workspace.ErrFolder):
			return nil, fmt.Errorf("%s is a folder. Name a file, or add a query.", name)
		case err != nil:
			return nil, fmt.Errorf("Cannot outline %s: %w.", name, workspace.Cause(err))
		case !symbols.Supports(path.Real):
			return serverkit.Result{Text: "[The language of this file is not known. Use read_file or grep_search.]"}, nil
		}
		var found []definition
		total, advice := 0, func(int) string { return "Give more of the name" }
		for _, lookup := range lookups {
			best, count := definitionsIn(ctx, name, path.Real, text, lookup, semantic.Lead{}, limit)
			found, total = append(found, best...), total+count
		}
		if len(lookups) == 0 {
			defined := slices.DeleteFunc(symbols.Scan(path.Real, text), func(s symbols.Symbol) bool { return s.Line < startLine })
			for _, symbol := range defined[:min(len(defined), limit)] {
				found = append(found, definition{text: describe(name, symbol, text)})
			}
			total, advice = len(defined), func(shown int) string { return fmt.Sprintf("Continue with startLine=%d", defined[shown].Line) }
		}
		if total == 0 {
			return serverkit.Result{Text: "[No such definition was found in this file. Use read_file or grep_search.]"}, nil
		}
		return serverkit.Result{Text: listDefinitions(found, total, limit, advice)}, nil
	}}
}

func readSource(path workspace.Path) ([]byte, error) {
	file, _, err := path.Open() // for its checks
	if err != nil {
		return nil, err
	}
	file.Close()
	return new(tree.Reader).Whole(&tree.File{Path: path.Real})
}
