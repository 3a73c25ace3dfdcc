package lsp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/serverkit"
	"cinch/servers/lsp/langserver"
)

const (
	// newsTimeout leaves time to answer within the host's 2 s.
	newsTimeout  = 1500 * time.Millisecond
	maxNews      = 15
	maxNewsBytes = 3000
	// A server that checks file by file is asked about so many changed files,
	// and so many each of their importers and of those last asked about.
	maxChanged = 40
	maxRelated = 20
)

// An agent is what one caller has been told of each project.
type agent map[*slot]*knowledge

type knowledge struct {
	told ledger
	// server's changes have all been reported on, up to generation.
	server     *langserver.Server
	generation int
	// mourned is the last server whose end it was told of.
	mourned *langserver.Server
}

// knowledgeOf needs the lock on memory.
func (s *server) knowledgeOf(call *serverkit.Call, l lease) *knowledge {
	a := s.agents.For(call)
	if *a == nil {
		*a = agent{}
	}
	k := (*a)[l.slot]
	if k == nil {
		k = &knowledge{told: ledger{}}
		(*a)[l.slot] = k
	}
	if k.server != l.server {
		k.server, k.generation = l.server, 0
	}
	return k
}

// noteTold records what get_errors has listed or counted.
func (s *server) noteTold(call *serverkit.Call, sc *scope, o outcome, problems []problem) {
	if o.lease.slot == nil {
		return
	}
	s.memory.Lock()
	defer s.memory.Unlock()
	if o.lease.baseline == nil && o.isFirst && o.err == nil {
		o.lease.baseline = sc.tally(problems)
	}
	now := sc.tally(slices.DeleteFunc(problems, func(p problem) bool { return !sc.covers(p.path) }))
	wasChecked := checkedBy(o.project, o.Findings, o.err == nil)
	wasListed := func(path string) bool { return sc.covers(path) && wasChecked(path) }
	told := s.knowledgeOf(call, o.lease).told
	told.forgetFixed(now, wasListed)
	o.lease.baseline.forgetFixed(now, wasListed)
	maps.Copy(told, now)
}

// news returns the errors that the caller has not been told of, if a file has
// changed. It starts no server.
func (s *server) news(ctx context.Context, call *serverkit.Call) string {
	ctx, cancel := context.WithTimeout(ctx, newsTimeout)
	defer cancel()
	parts := iter.Mapper[lease, []string]{MaxGoroutines: maxRunning}.Map(s.pool.in(call.Workspace), func(l *lease) []string {
		lines, err := s.newsOf(ctx, call, *l)
		if errors.Is(err, context.DeadlineExceeded) {
			return append(lines, remark("%s is still checking the latest changes. get_errors waits for it.", l.Name))
		}
		s.memory.Lock()
		defer s.memory.Unlock()
		if k := s.knowledgeOf(call, *l); err != nil && ctx.Err() == nil && k.mourned != l.server {
			k.mourned, lines = l.server, append(lines, remark("Changes go unchecked: %v. get_errors starts it again.", err))
		}
		return lines
	})
	return strings.Join(slices.Concat(parts...), "\n")
}

func (s *server) newsOf(ctx context.Context, call *serverkit.Call, l lease) (lines []string, err error) {
	if err := l.server.Begin(ctx); err != nil {
		return nil, err
	}
	defer l.server.End()
	s.memory.Lock()
	k := s.knowledgeOf(call, l)
	since, generation := k.generation, l.server.Generation()
	s.memory.Unlock()
	if since == generation {
		return nil, nil
	}
	v := newView(call)
	paths, skipped := s.affected(ctx, v, l, l.server.ChangedSince(since))
	found, err := l.server.Check(ctx, paths)
	if errors.Is(err, context.Canceled) { // nobody would read it
		return nil, err
	}

	s.memory.Lock()
	defer s.memory.Unlock()
	if fresh := k.learn(v, l.baseline, found, checkedBy(l.project, found, err == nil)); len(fresh) > 0 {
		lines = append([]string{l.Name + " finds errors that you have not seen yet:"}, v.describeAll(fresh, maxNews, maxNewsBytes, "get_errors lists them.")...)
	}
	if err == nil {
		if k.generation = generation; skipped > 0 {
			lines = append(lines, remark("%s did not check %d more changed files. Name them to get_errors.", l.Name, skipped))
		}
	}
	return lines, err
}

// learn returns the errors that are neither told nor in the baseline, and counts them as told.
func (k *knowledge) learn(v *view, baseline ledger, found langserver.Findings, wasChecked func(string) bool) (fresh []problem) {
	now := ledger{}
	for _, p := range problemsOf(found.Current) {
		if !p.isError() || v.sees(p.path) != content {
			continue
		}
		if key := v.keyOf(p); now.add(p.path, key) > max(k.told[p.path][key], baseline[p.path][key]) {
			fresh = append(fresh, p)
		}
	}
	baseline.forgetFixed(now, func(path string) bool { return wasChecked(path) && v.sees(path) == content })
	k.told.forgetFixed(now, wasChecked)
	maps.Copy(k.told, now)
	return fresh
}

// affected picks the files in which changes may have brought errors, for a
// server that must be asked about each.
func (s *server) affected(ctx context.Context, v *view, l lease, changed []string) (paths []string, skipped int) {
	if l.isWhole() {
		return nil, 0
	}
	files := s.pool.filesOf(v.ws, l.project)
	own := slices.DeleteFunc(slices.Clone(changed), func(path string) bool {
		_, isOwn := slices.BinarySearch(files, path)
		return !isOwn
	})
	paths = v.pick(nil, own, maxChanged)
	ctx, cancel := context.WithTimeout(ctx, newsTimeout/3)
	defer cancel()
	importers, _ := search(ctx, nearestFirst(files, changed[0]), importsAny(changed[:min(len(changed), maxChanged)]))
	paths = v.pick(paths, importers, len(paths)+maxRelated)
	return v.pick(paths, l.server.Recent(), len(paths)+maxRelated), max(0, len(own)-maxChanged)
}
