package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc"

	"cinch/internal/effect"
	"cinch/internal/serverkit"
)

const maxURLs = 10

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
	return f.nextPlan(kept, args, visits), nil
}

// nextPlan asks for all that the visits wait for.
func (f *fetcher) nextPlan(kept *shelf, args fetchArgs, visits []*visit) serverkit.Plan {
	return serverkit.Plan{Effects: awaited(visits), Run: func(ctx context.Context) (serverkit.Step, error) {
		var group conc.WaitGroup
		for _, v := range visits {
			if v.waitsFor != nil {
				group.Go(func() { v.proceed(ctx, f.network) })
			}
		}
		if group.Wait(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// A refusal ends the whole call, so a further plan is risked only while it can hide no page.
		if len(awaited(visits)) > 0 && !slices.ContainsFunc(visits, (*visit).succeeded) {
			return f.nextPlan(kept, args, visits), nil
		}
		return present(kept, args, visits), nil
	}}
}

func awaited(visits []*visit) (effects []effect.Effect) {
	for _, v := range visits {
		if v.waitsFor != nil {
			effects = append(effects, *v.waitsFor)
		}
	}
	return effects
}

func (v *visit) succeeded() bool { return v.waitsFor == nil && !v.page.failed }
