package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
)

const (
	maxURLs         = 10
	maxRefusalBytes = 1200
)

type fetchArgs struct {
	URLs   []string `json:"urls"`
	Query  string   `json:"query,omitempty" doc:"Keywords, to get only the matching parts of a long page"`
	Offset int      `json:"offset,omitempty" doc:"To read on"`
}

type fetcher struct {
	network network
	shelves serverkit.State[shelf]
}

func (f *fetcher) tool() serverkit.Tool {
	spec := serverkit.Spec{Name: "fetch_webpage", Title: "Fetch web page", Behaviour: serverkit.Behaviour{ReadOnly: true, OpenWorld: true}}
	return serverkit.NewTool(spec, func(_ context.Context, call *serverkit.Call, args fetchArgs) (serverkit.Plan, error) {
		return f.plan(f.shelves.For(call), args)
	})
}

func (f *fetcher) plan(kept *shelf, args fetchArgs) (serverkit.Plan, error) {
	if len(args.URLs) == 0 || len(args.URLs) > maxURLs {
		return serverkit.Plan{}, fmt.Errorf("urls must hold from 1 to %d URLs, not %d.", maxURLs, len(args.URLs))
	}
	var visits []*visit
	for _, address := range args.URLs {
		if v := newVisit(address); !slices.ContainsFunc(visits, func(other *visit) bool { return other.asked == v.asked }) {
			visits = append(visits, kept.reuse(v, args))
		}
	}
	if args.Offset < 0 || args.Offset > 0 && len(visits) > 1 {
		return serverkit.Plan{}, errors.New("offset must not be negative, and is for one URL at a time.")
	}
	return batch{f.network, kept, args, visits}.plan(), nil
}

// A batch is the visits of one call.
type batch struct {
	network network
	kept    *shelf
	args    fetchArgs
	visits  []*visit
}

// plan asks for one origin, so that its refusal costs the others nothing.
func (b batch) plan() serverkit.Plan {
	var asking []*visit
	var effects []effect.Effect
	for _, v := range b.visits {
		if v.waits() && (asking == nil || v.target.sameOrigin(asking[0].target)) {
			asking, effects = append(asking, v), append(effects, *v.waitsFor)
		}
	}
	plan := serverkit.Plan{Effects: effects, Run: func(ctx context.Context) (serverkit.Step, error) {
		for _, v := range asking {
			v.waitsFor = nil
		}
		if !slices.ContainsFunc(b.visits, (*visit).waits) {
			b.proceed(ctx)
		}
		return b.next(), ctx.Err()
	}}
	if asking != nil {
		plan.Refused = func(reason string) serverkit.Step {
			for _, v := range asking {
				v.waitsFor, v.page = nil, failed("%s", cli.OneLine(reason, maxRefusalBytes))
			}
			return b.next()
		}
	}
	return plan
}

// proceed takes the approved visits further, all at once.
func (b batch) proceed(ctx context.Context) {
	var group conc.WaitGroup
	for _, v := range b.visits {
		if !v.finished() {
			group.Go(func() { v.proceed(ctx, b.network) })
		}
	}
	group.Wait()
}

func (b batch) next() serverkit.Step {
	if slices.ContainsFunc(b.visits, func(v *visit) bool { return !v.finished() }) {
		return b.plan()
	}
	return present(b.kept, b.args, b.visits)
}
