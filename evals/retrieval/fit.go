package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"cinch/evals/internal/rig"
	"cinch/internal/workspace"
	"cinch/servers/search/model2vec"
	"cinch/servers/search/semantic"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

const (
	weightsPath = "servers/search/semantic/weights.txt"
	folds       = 6
	// firstSetShare is how much more the first set of labels counts than the others.
	firstSetShare = 2
	// stiffness holds the weights to their priors.
	stiffness = 0.5
	// rolePrior is that of the last signals. The labels name only source files, so
	// without it a role would count for nothing or for everything.
	rolePrior = -2.5
)

// An example is a query, and the short list that it drew.
type example struct {
	set, repository int
	isWhole         bool
	// hasModel is as the index was. A name's column is the same either way.
	hasModel bool
	column   semantic.Column
	files    []string
	signals  []semantic.Signals
	relevant []string
}

func fitAll(ctx context.Context, sets [][]repository) {
	if *modelDir == "" {
		rig.Must(0, errors.New("-fit needs -model"))
	}
	var examples []example
	for _, model := range []*model2vec.Model{nil, rig.Must(model2vec.Load(*modelDir))} {
		for s, set := range sets {
			for i, r := range set {
				for _, isWhole := range []bool{false, true} {
					examples = append(examples, r.examples(ctx, model, example{set: s, repository: i, isWhole: isWhole, hasModel: model != nil})...)
				}
			}
		}
	}
	// Fold number folds holds nothing out.
	fitted := iter.Map(rangeOf(folds+1), func(fold *int) [semantic.Columns]semantic.Weights {
		return fitColumns(slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.repository%folds == *fold }))
	})
	fmt.Println("NDCG@10 on repositories that were held out:")
	for s, set := range sets {
		for _, variant := range []example{{}, {hasModel: true}, {isWhole: true}, {isWhole: true, hasModel: true}} {
			scores := make([][]float64, len(set))
			for _, e := range examples {
				if e.set == s && e.isWhole == variant.isWhole && e.hasModel == variant.hasModel {
					scores[e.repository] = append(scores[e.repository], e.score(&fitted[e.repository%folds][e.column]))
				}
			}
			fmt.Printf("  set %d, whole repositories %-5t, model %-5t  %.3f\n", s+1, variant.isWhole, variant.hasModel, mean(iter.Map(scores, func(of *[]float64) float64 { return mean(*of) })))
		}
	}
	writeWeights(fitted[folds])
}

func rangeOf(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func (r repository) examples(ctx context.Context, model *model2vec.Model, base example) (examples []example) {
	dir := r.tree
	if !base.isWhole {
		dir = filepath.Join(dir, r.Root)
	}
	snapshot := tree.New(rig.Must(workspace.New(dir)), dir, false).Snapshot(ctx, tree.Versions)
	view, _ := store.New(semantic.Format(dir, model), dir).Cover(ctx, snapshot, store.Job{Hides: func(string) bool { return false }}, math.MaxInt64)
	for _, q := range r.Queries {
		question, e := semantic.Ask(q.Query, model), base
		e.column, e.relevant = question.Column(), q.Relevant
		for _, hit := range rig.Must(question.Rank(view, dir, 10, func(int32) bool { return true })) {
			e.files, e.signals = append(e.files, rig.Must(filepath.Rel(r.tree, hit.File.Path))), append(e.signals, hit.Signals)
		}
		examples = append(examples, e)
	}
	return examples
}

func (e example) score(weights *semantic.Weights) float64 {
	order := rangeOf(len(e.files))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights.Score(&e.signals[b]), weights.Score(&e.signals[a])) })
	var ranked []string
	for _, i := range order {
		ranked = append(ranked, e.files[i])
	}
	return ndcg(ranked, e.relevant)
}

func fitColumns(examples []example) (columns [semantic.Columns]semantic.Weights) {
	for column := range semantic.Columns {
		columns[column] = fitColumn(slices.DeleteFunc(slices.Clone(examples), func(e example) bool {
			return e.column != column || column == semantic.ForName && e.hasModel
		}))
	}
	return columns
}

// fitColumn makes the relevant files likely under a softmax over each short list. It
// steps by the gradient's sign, in strides that grow for as long as that holds (Rprop).
func fitColumn(examples []example) (weights semantic.Weights) {
	var prior, stride, last semantic.Weights
	for i := range weights {
		if stride[i] = 0.1; i >= semantic.FirstRoleSignal {
			prior[i], weights[i] = rolePrior, rolePrior
		}
	}
	for range 200 {
		var gradient semantic.Weights
		for _, e := range examples {
			e.addGradient(&gradient, &weights)
		}
		for i := range weights {
			switch gradient[i] += 2 * stiffness * (weights[i] - prior[i]); {
			case gradient[i]*last[i] > 0:
				stride[i] *= 1.2
			case gradient[i]*last[i] < 0:
				stride[i], gradient[i] = stride[i]/2, 0
			}
			weights[i] -= stride[i] * float64(cmp.Compare(gradient[i], 0))
		}
		last = gradient
	}
	return weights
}

func (e example) addGradient(gradient, weights *semantic.Weights) {
	odds, wanted := make([]float64, len(e.files)), make([]float64, len(e.files))
	var allOdds, allWanted float64
	for i, file := range e.files {
		if odds[i] = math.Exp(weights.Score(&e.signals[i])); slices.Contains(e.relevant, file) {
			wanted[i] = 1
		}
		allOdds, allWanted = allOdds+odds[i], allWanted+wanted[i]
	}
	share := 0.5 // each query comes for its root and for the whole repository
	if e.set == 0 {
		share *= firstSetShare
	}
	for i := 0; i < len(e.files) && allWanted > 0; i++ {
		surplus := share * (odds[i]/allOdds - wanted[i]/allWanted)
		for s, value := range &e.signals[i] {
			gradient[s] += surplus * value
		}
	}
}

// writeWeights replaces the numbers in the file, and keeps all else.
func writeWeights(columns [semantic.Columns]semantic.Weights) {
	var out strings.Builder
	signal := 0
	for line := range strings.Lines(string(rig.Must(os.ReadFile(weightsPath)))) {
		if fields := strings.Fields(line); len(fields) > 0 && line[0] != '#' {
			line = fmt.Sprintf("%-16s", fields[0])
			for _, weights := range columns {
				line += fmt.Sprintf(" %6.2f", weights[signal])
			}
			line, signal = strings.TrimSpace(line+"  "+strings.Join(fields[1+len(columns):], " "))+"\n", signal+1
		}
		out.WriteString(line)
	}
	rig.Must(0, os.WriteFile(weightsPath, []byte(out.String()), 0o644))
}
