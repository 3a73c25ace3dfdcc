package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/servers/search/semantic"
	"cinch/servers/search/tree"
)

const (
	defaultMaxHits = 10
	maxHits        = 50
	// hitBytes is the mean room for a hit. The first few get more.
	hitBytes         = 760
	leadingHits      = 3
	maxQuestionBytes = 4 << 10
)

type semanticSearchArgs struct {
	Query          string `json:"query"`
	MaxResults     int    `json:"maxResults,omitempty"`
	IncludePattern string `json:"includePattern,omitempty" doc:"Paths or globs"`
}

// toldOfModel is set once an agent knows that there is no model.
var toldOfModel serverkit.State[atomic.Bool]

var semanticSearch = serverkit.NewTool(serverkit.Spec{Name: "semantic_search", Title: "Search by meaning", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args semanticSearchArgs) (serverkit.Plan, error) {
		model, modelErr := currentModel(call.Workspace)
		question := semantic.Ask(cli.Prefix(args.Query, maxQuestionBytes), model)
		if question == nil {
			return serverkit.Plan{}, errors.New("query has no words. Say what the code does, or use grep_search for exact text.")
		}
		scope, err := newIndexedScope(call.Workspace, call.Guard(), args.IncludePattern)
		if err != nil {
			return serverkit.Plan{}, err
		}
		limit := min(cmp.Or(max(0, args.MaxResults), defaultMaxHits), maxHits)
		return scope.plan(func(ctx context.Context) (string, error) {
			var hits []semantic.Hit
			remarks, err := scope.consult(ctx, model, func(s *source, view *semantic.View, accept func(int32) bool) error {
				found, err := question.Rank(view, s.root.dir, limit, accept)
				hits = append(hits, found...)
				return err
			})
			if model == nil && !toldOfModel.For(call).Swap(true) {
				remarks += noModelRemark(modelErr)
			}
			if len(hits) > 0 && !slices.ContainsFunc(hits, semantic.Hit.SharesWords) {
				remarks += "\n[No file has any word of the query; these are only the nearest in meaning.]"
			}
			slices.SortStableFunc(hits, func(a, b semantic.Hit) int { return cmp.Compare(b.Score, a.Score) })
			return showHits(scope, question, hits[:min(len(hits), limit)]) + remarks, err
		}), nil
	})

func noModelRemark(err error) string {
	if err != nil {
		return fmt.Sprintf("\n[Ranked by words and structure alone, as %v. Tell the user.]", err)
	}
	return "\n[Ranked by words and structure alone: there is no embedding model. The user can add one with `cinch-search pull-model`.]"
}

func showHits(scope *scope, question *semantic.Question, hits []semantic.Hit) string {
	reader := readers.Get().(*tree.Reader)
	defer readers.Put(reader)
	var shown []string
	room := min(hitBytes*max(len(hits), 2*leadingHits), serverkit.ResultBudget)
	for i, hit := range hits {
		text, err := reader.Whole(hit.File)
		if err != nil || reader.Outdated { // it is being written at this moment
			continue
		}
		budget := room / (len(hits) - i)
		if i < leadingHits && len(hits) > 2*leadingHits {
			budget += budget / 3
		}
		shown = append(shown, showHit(scope.name(hit.File.Path), text, hit.Chunks, question, budget))
		room -= len(shown[len(shown)-1]) + len("\n\n")
	}
	if len(shown) == 0 {
		return scope.nothingFound("[Nothing matches. Try other words, or grep_search, which also covers all of a very large file.]")
	}
	return strings.Join(shown, "\n\n")
}
