package fs

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/servers/fs/text"
)

const (
	maxEditsPerCall = 1000
	excerptLines    = 40 // per call
	excerptContext  = 2
)

// A target is a path as a call names it.
type target struct {
	name string
	// entry means that a final link is itself meant, not the file behind it.
	entry bool
}

// An editing is a call that writes. Its apply function gets one draft for each
// target, and the same draft for targets that are the same file.
type editing struct {
	call    *serverkit.Call
	targets []target
	apply   func([]*draft) error

	attempts int
}

func planEditing(call *serverkit.Call, targets []target, apply func([]*draft) error) (serverkit.Plan, error) {
	return editing{call: call, targets: targets, apply: apply}.plan()
}

func (e editing) plan() (serverkit.Plan, error) {
	byTarget, drafts, err := e.resolve()
	if err != nil {
		return serverkit.Plan{}, err
	}
	changes, err := e.work(byTarget, drafts)
	plan := serverkit.Plan{Run: func(ctx context.Context) (serverkit.Step, error) { return e.commit(ctx, drafts, changes) }}
	for _, d := range drafts {
		plan.Effects = append(plan.Effects, d.effect())
	}
	if err != nil && e.touchesGuardedFile(drafts) {
		// The error tells of the file's content, so it is judged as success would be.
		plan.Run = func(context.Context) (serverkit.Step, error) { return nil, err }
		return plan, nil
	}
	return plan, err
}

func (e editing) resolve() (byTarget, drafts []*draft, err error) {
	if len(e.targets) > maxEditsPerCall {
		return nil, nil, fmt.Errorf("One call can make at most %d edits. Split it.", maxEditsPerCall)
	}
	ws, byPath := e.call.Workspace, map[string]*draft{}
	for _, t := range e.targets {
		resolve := ws.Resolve
		if t.entry {
			resolve = ws.ResolveEntry
		}
		path, err := resolve(t.name)
		if err == nil && os.IsPathSeparator(t.name[len(t.name)-1]) {
			err = errors.New("the path ends in a slash, but must name a file")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", cli.OneLine(t.name, 200), err)
		}
		if byPath[path.Real] == nil {
			byPath[path.Real] = &draft{path: path, name: ws.Name(path.Real)}
			drafts = append(drafts, byPath[path.Real])
		}
		byTarget = append(byTarget, byPath[path.Real])
	}
	return byTarget, drafts, nil
}

func (e editing) work(byTarget, drafts []*draft) (changes []workspace.Change, err error) {
	if err := e.apply(byTarget); err != nil {
		return nil, err
	}
	diffBudget := text.MaxDiffBytes
	for i, d := range drafts {
		if err := conflict(drafts[:i], d); err != nil {
			return nil, err
		}
		if change, ok := d.finish(); ok {
			changes = append(changes, change)
		}
		if kept := cli.Prefix(d.diff, diffBudget); len(kept) < len(d.diff) {
			d.diff = kept[:strings.LastIndexByte(kept, '\n')+1] + "[The rest of the diff is too large to show.]\n"
		}
		diffBudget = max(0, diffBudget-len(d.diff))
	}
	if len(changes) == 0 {
		return nil, errors.New("This changes nothing: the file already has that content. (Edits keep its line ends; to convert those, overwrite it.)")
	}
	return changes, nil
}

// conflict finds two drafts that cannot both come true.
func conflict(earlier []*draft, d *draft) error {
	for _, other := range earlier {
		if workspace.Within(other.path.Real, d.path.Real) || workspace.Within(d.path.Real, other.path.Real) {
			return fmt.Errorf("%s and %s cannot both be files. Nothing was changed.", other.name, d.name)
		}
		if d.hasContent && other.hasContent && d.before != nil && other.before != nil && os.SameFile(d.before.Info, other.before.Info) {
			return fmt.Errorf("%s and %s are one file. Use one of the names for all edits.", other.name, d.name)
		}
	}
	return nil
}

func (e editing) touchesGuardedFile(drafts []*draft) bool {
	guard := e.call.Guard()
	return slices.ContainsFunc(drafts, func(d *draft) bool { return !guard.Shows(d.path) })
}

// commit plans again if a file has changed, since an edit can apply to the new
// content as well. Replacing or deleting it would lose what nobody has seen.
func (e editing) commit(ctx context.Context, drafts []*draft, changes []workspace.Change) (serverkit.Step, error) {
	err := workspace.Commit(ctx, changes...)
	failed, ok := errors.AsType[*workspace.CommitError](err)
	switch {
	case err == nil:
		return report(drafts), nil
	case !ok:
		return nil, fmt.Errorf("The edit failed: %w.", err)
	case !errors.Is(err, workspace.ErrChanged):
		return nil, fmt.Errorf("The edit failed and was taken back: %w.", err)
	case slices.ContainsFunc(drafts, func(d *draft) bool { return d.replaced || d.deleted }):
		return nil, fmt.Errorf("%s changed while the call was waiting, so nothing was written. Read it again.", e.call.Workspace.Name(failed.Path))
	}
	// Parallel edits of one file would otherwise keep outdating each other's plans.
	e.attempts++
	time.Sleep(rand.N(time.Duration(min(e.attempts*e.attempts, 400)) * time.Millisecond))
	return e.plan()
}

func report(drafts []*draft) serverkit.Result {
	var sections []string
	var diff strings.Builder
	for _, d := range drafts {
		diff.WriteString(d.diff)
		if !d.arrives {
			sections = append(sections, d.summary(max(excerptLines/len(drafts), 5)))
		}
	}
	return serverkit.Result{Text: strings.Join(sections, "\n"), Meta: map[string]any{effect.DiffKey: diff.String()}}
}

func (d *draft) summary(limit int) string {
	lines := func() string {
		return cli.Count(strings.Count(strings.TrimSuffix(d.new, "\n"), "\n")+min(len(d.new), 1), "line")
	}
	summary := "Edited " + d.name
	switch {
	case d.deleted:
		return "Deleted " + d.name + "."
	case d.moveTo != nil:
		summary = "Moved " + d.name + " to " + d.moveTo.name
	case d.before == nil:
		return fmt.Sprintf("Created %s (%s).", d.name, lines())
	case d.replaced:
		return fmt.Sprintf("Wrote %s (%s).", d.name, lines())
	case len(d.changed) == 0:
		return d.name + " is unchanged."
	}
	if d.places > 1 {
		summary += fmt.Sprintf(" in %d places", d.places)
	}
	if d.tolerated != "" {
		summary += " (matched apart from " + d.tolerated + ")"
	}
	ranges := make([]text.LineRange, len(d.changed))
	for i, r := range d.changed {
		ranges[i] = text.LineRange{First: r.First - excerptContext, Last: r.Last + excerptContext}
	}
	return strings.TrimSuffix(summary+".\n"+text.Excerpt(d.new, ranges, limit), "\n")
}
