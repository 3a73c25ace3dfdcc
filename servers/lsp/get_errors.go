package lsp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/servers/lsp/langserver"
)

const (
	maxProblems = 100
	// roomForRemarks is their part of a result.
	roomForRemarks = 6000
	guardedRemark  = "Files that may not be read unasked are left out."
)

type getErrorsArgs struct {
	FilePaths []string `json:"filePaths,omitempty" doc:"Files or folders. Default: the workspace"`
}

func (s *server) getErrors() serverkit.Tool {
	return serverkit.NewTool(serverkit.Spec{Name: "get_errors", Title: "Get errors", Behaviour: asksServer},
		func(_ context.Context, call *serverkit.Call, args getErrorsArgs) (serverkit.Plan, error) {
			return s.planErrors(call, args.FilePaths)
		})
}

func (s *server) planErrors(call *serverkit.Call, names []string) (serverkit.Plan, error) {
	sc, err := s.scopeOf(call, names)
	if err != nil {
		return serverkit.Plan{}, err
	}
	return serverkit.Plan{Effects: sc.effects(), Run: func(ctx context.Context) (serverkit.Step, error) {
		outcomes := iter.Mapper[*job, outcome]{MaxGoroutines: maxRunning}.Map(sc.jobs, func(j **job) outcome { return s.check(ctx, call, *j) })
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if slices.ContainsFunc(sc.jobs, func(j *job) bool { return s.pool.hasLost(j.launch) }) {
			return s.planErrors(call, names)
		}
		return s.report(call, sc, outcomes), nil
	}}, nil
}

// An outcome is what came of a job.
type outcome struct {
	*job
	lease lease
	langserver.Findings
	// opened are the files that the server was asked about.
	opened []string
	// isFirst means that nothing has changed since the server started.
	isFirst bool
	err     error
}

func (o outcome) isCurrent(path string) bool {
	_, ok := o.Current[path]
	return ok
}

// hasChecked reports whether any of what was asked for has been checked.
func (o outcome) hasChecked() bool {
	if slices.ContainsFunc(o.named, o.isCurrent) || slices.ContainsFunc(o.found, o.isCurrent) {
		return true
	}
	return o.err == nil && o.isWhole() && slices.ContainsFunc(o.found, func(path string) bool {
		_, isUnbuilt := slices.BinarySearch(o.unbuilt, path)
		return !isUnbuilt && o.Failed[path] == nil
	})
}

func (s *server) check(ctx context.Context, call *serverkit.Call, j *job) (o outcome) {
	o.job = j
	if j.program != "" {
		call.Progress(ctx, "Starting "+j.Name)
	}
	if o.lease, o.err = s.pool.take(call.Workspace, j.launch); o.err != nil {
		return o
	}
	ctx, cancel := context.WithTimeout(ctx, j.Timeout())
	defer cancel()
	server := o.lease.server
	if o.err = server.Begin(ctx); o.err != nil {
		return o
	}
	defer server.End()
	o.opened = j.toOpen(newView(call, j.named...), server)
	o.Findings, o.err = server.Check(ctx, o.opened)
	o.isFirst = server.Generation() == 0
	return o
}

// toOpen picks the named files and then, of a folder's, those that were last changed or checked.
func (j *job) toOpen(v *view, server *langserver.Server) []string {
	slices.Sort(j.found)
	slices.Sort(j.unbuilt)
	j.found, j.unbuilt = slices.Compact(j.found), slices.Compact(j.unbuilt)
	others := j.probes
	switch {
	case len(j.found) == 0:
	case !j.isWhole():
		others = append(among(append(server.ChangedSince(0), server.Recent()...), j.found), j.found...)
	case j.Language(j.marker) != "": // gopls keeps quiet about a failed load while nothing is open
		others = []string{j.marker}
	}
	return v.pick(slices.Clone(j.named), others, langserver.MaxOpen)
}

// pick adds to some files those others whose content may be seen, up to a limit.
func (v *view) pick(picked, others []string, limit int) []string {
	for _, path := range others {
		if len(picked) >= limit {
			break
		}
		if !slices.Contains(picked, path) && v.sees(path) == content {
			picked = append(picked, path)
		}
	}
	return picked
}

func (s *server) report(call *serverkit.Call, sc *scope, outcomes []outcome) serverkit.Result {
	var asked, others []problem
	var remarks []string
	isChecked, isComplete := false, len(sc.remarks) == 0
	for _, o := range outcomes {
		sc.adopt(o.Texts)
		maps.Copy(sc.configs, o.Configs)
		if len(o.Current) > 0 {
			sc.withholdLiterals(s.pool.census(sc.ws, o.top), o.project, o.Current)
		}
		problems := problemsOf(o.Current)
		for _, p := range problems {
			switch isAsked := sc.covers(p.path); {
			case !isAsked && !p.isError():
			case sc.sees(p.path) != content:
				if isAsked {
					isComplete, remarks = false, append(remarks, remark(guardedRemark))
				}
			case isAsked:
				asked = append(asked, p)
			default:
				others = append(others, p)
			}
		}
		s.noteTold(call, sc, o, problems)
		gaps := sc.gaps(o)
		remarks = slices.Concat(remarks, gaps, sc.coverage(o))
		isChecked, isComplete = isChecked || o.hasChecked(), isComplete && len(gaps) == 0
	}
	slices.SortFunc(asked, problem.compare)
	lines := sc.describeAll(asked, maxProblems, serverkit.ResultBudget-roomForRemarks, "Fix these first, or name fewer files.")
	switch {
	case len(lines) > 0 || !isChecked:
	case isComplete:
		lines = []string{"No errors or warnings."}
	default:
		lines = []string{"No errors or warnings in what was checked."}
	}
	if len(others) > 0 {
		remarks = append(remarks, remark("Elsewhere: %s.", sc.count(others)))
	}
	return serverkit.Result{Text: strings.Join(append(lines, fit(distinct(append(remarks, sc.remarks...)), roomForRemarks)...), "\n"), Failed: !isChecked}
}

// gaps says what a server was asked about and did not check.
func (sc *scope) gaps(o outcome) (remarks []string) {
	for _, path := range slices.Sorted(maps.Keys(o.Failed)) {
		remarks = append(remarks, remark("Not checked: %s: %v.", sc.name(path), o.Failed[path]))
	}
	if o.err != nil {
		missed := slices.DeleteFunc(slices.Clone(o.named), func(path string) bool { return o.isCurrent(path) || o.Failed[path] != nil })
		what := sc.names(missed)
		if len(o.found) > 0 {
			what = fmt.Sprintf("%s's files in %s", o.Name, sc.folder(o.root))
		}
		if len(o.found) > 0 && len(o.Current) > 0 {
			what = "some of " + what
		}
		remarks = append(remarks, remark("Not checked: %s: %v.", what, explain(o.project, o.err)))
	} else {
		remarks = append(remarks, sc.unasked(o)...)
	}
	if o.err == nil && o.lease.server.Trouble() != "" {
		remarks = append(remarks, troubleRemark(o.lease.server))
	}
	return remarks
}

// unasked says which of the folders' files a server was not asked about.
func (sc *scope) unasked(o outcome) (remarks []string) {
	left := o.found
	if o.isWhole() {
		left = o.unbuilt
	}
	left = slices.DeleteFunc(slices.Clone(left), func(path string) bool { return o.isCurrent(path) || o.Failed[path] != nil })
	shown := sc.unguarded(left)
	if len(shown) < len(left) {
		remarks = append(remarks, remark(guardedRemark))
	}
	switch {
	case len(shown) == 0:
	case o.isWhole():
		remarks = append(remarks, remark("Not checked: %s, which the build leaves out.", sc.names(shown)))
	default:
		remarks = append(remarks, remark("Not checked: %d of the %d files for %s. Name files, or a smaller folder.", len(shown), len(o.found), o.Name))
	}
	return remarks
}

// coverage says what was checked, where that is not simply the files named.
func (sc *scope) coverage(o outcome) (remarks []string) {
	switch {
	case len(o.found) == 0 || !o.hasChecked() || o.err == nil && o.lease.server.Trouble() != "":
	case o.isWhole() && o.err == nil:
		remarks = append(remarks, remark("%s checked the files that the build in %s includes.", o.Name, sc.folder(o.root)))
	case len(o.Current) > 0:
		remarks = append(remarks, remark("%s checked %s in %s.", o.Name, cli.Count(len(o.Current)-len(o.Configs), "file"), sc.folder(o.root)))
	}
	for _, path := range o.named {
		if o.isCurrent(path) && sc.text(path).Wide {
			remarks = append(remarks, remark("%s is in UTF-16, which most compilers refuse. Its text was checked.", sc.name(path)))
		}
	}
	return remarks
}

func troubleRemark(server *langserver.Server) string {
	return remark("This may be incomplete, since %s reports: %s", server.Name, server.Trouble())
}

// explain words a timeout for a model.
func explain(p project, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s is not ready after %v, and is still working. Call again", p.Name, p.Timeout())
	}
	return err
}
