// Command retrieval scores semantic_search on labelled queries, or fits its weights.
//
//	go run ./evals/retrieval [-whole] [-model DIR] LABELS TREES
//	go run ./evals/retrieval -fit -model DIR LABELS TREES [LABELS TREES]...
//
// LABELS holds a NAME.json for each repository, and TREES a folder NAME with its files:
//
//	{"root": "src", "queries": [{"query": "how routes match", "relevant": ["src/router.go"]}]}
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cinch/evals/internal/rig"
)

var (
	binary   = flag.String("server", "bin/cinch-search", "the binary to score")
	modelDir = flag.String("model", "", "the folder of a model2vec model")
	whole    = flag.Bool("whole", false, "search each whole repository, not only the root that its labels name")
	fit      = flag.Bool("fit", false, "cross-validate by repository, and rewrite "+weightsPath)
)

// A repository is one file of labels.
type repository struct {
	Root string
	// Semble is that tool's published score, if there is one.
	Semble  float64
	Queries []struct {
		Query    string
		Relevant []string
	}
	name, tree string
}

func main() {
	if flag.Parse(); flag.NArg() == 0 || flag.NArg()%2 != 0 {
		rig.Must(0, errors.New("usage: retrieval [FLAG]... LABELS TREES [LABELS TREES]..."))
	}
	var sets [][]repository
	for pair := range slices.Chunk(flag.Args(), 2) {
		sets = append(sets, load(pair[0], pair[1]))
	}
	if *fit {
		fitAll(context.Background(), sets)
		return
	}
	score(context.Background(), slices.Concat(sets...))
}

func load(labels, trees string) (repositories []repository) {
	for _, path := range rig.Must(filepath.Glob(filepath.Join(labels, "*.json"))) {
		r := repository{name: strings.TrimSuffix(filepath.Base(path), ".json")}
		rig.Must(0, json.Unmarshal(rig.Must(os.ReadFile(path)), &r))
		r.tree = rig.Must(filepath.EvalSymlinks(rig.Must(filepath.Abs(filepath.Join(trees, r.name)))))
		repositories = append(repositories, r)
	}
	if len(repositories) == 0 {
		rig.Must(0, fmt.Errorf("%s holds no labels", labels))
	}
	return repositories
}

// ndcg is NDCG@10. A relevant file counts only where it first appears.
func ndcg(ranked, relevant []string) float64 {
	var gain, ideal float64
	for i := range 10 {
		discount := 1 / math.Log2(float64(i+2))
		if i < len(ranked) && slices.Contains(relevant, ranked[i]) && slices.Index(ranked, ranked[i]) == i {
			gain += discount
		}
		if i < len(relevant) {
			ideal += discount
		}
	}
	return gain / ideal
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

var hitOpening = regexp.MustCompile(`(?:\A|\n\n)(.+):\d+-\d+(?m:$)`)

func score(ctx context.Context, repositories []repository) {
	home := rig.Must(os.MkdirTemp("", "retrieval"))
	defer os.RemoveAll(home)
	if *modelDir != "" {
		settings := map[string]any{"search": map[string]any{"model": rig.Must(filepath.Abs(*modelDir))}}
		rig.Must(0, os.Mkdir(filepath.Join(home, "cinch"), 0o700))
		rig.Must(0, os.WriteFile(filepath.Join(home, "cinch", "settings.json"), rig.Must(json.Marshal(settings)), 0o600))
	}
	const row = "%-22s %8.3f %8.3f %9.0f %9.1f %7.0f\n"
	fmt.Printf("%-22s %8s %8s %9s %9s %7s\n", "", "NDCG@10", "semble", "first ms", "warm ms", "bytes")
	var columns [5][]float64
	for _, r := range repositories {
		if *whole {
			r.Root = ""
		}
		server := rig.Must(rig.Start(ctx, *binary, filepath.Join(r.tree, r.Root), home))
		ask := func(query string) string {
			return rig.Must(server.Call(ctx, "semantic_search", map[string]any{"query": query}))
		}
		first := rig.Milliseconds(func() {
			for strings.Contains(ask("index"), "\n[Incomplete: ") {
				continue // it answers from what is ready
			}
		})
		var scores, times, sizes []float64
		for _, q := range r.Queries {
			var text string
			times = append(times, rig.Milliseconds(func() { text = ask(q.Query) }))
			var ranked []string
			for _, hit := range hitOpening.FindAllStringSubmatch(text, -1) {
				ranked = append(ranked, filepath.Join(r.Root, hit[1]))
			}
			scores, sizes = append(scores, ndcg(ranked, q.Relevant)), append(sizes, float64(len(text)))
		}
		server.Close()
		for i, value := range [5]float64{mean(scores), r.Semble, first, rig.Median(times), slices.Max(sizes)} {
			columns[i] = append(columns[i], value)
		}
		fmt.Printf(row, r.name, mean(scores), r.Semble, first, rig.Median(times), slices.Max(sizes))
	}
	fmt.Printf(row, "mean, median, most", mean(columns[0]), mean(columns[1]), rig.Median(columns[2]), rig.Median(columns[3]), slices.Max(columns[4]))
}
