package lsp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/servers/lsp/langserver"
)

const (
	// newsTimeout leaves time to answer within the host's 2 s.
	newsTimeout  = 1500 * time.Millisecond
	maxNews      = 15
	maxNewsBytes = 3000
	// A server that checks file by file is asked about so many changed files, and importers of them.
	// Recent and open files fill what those leave of maxOthers.
	maxChanged   = 40
	maxImporters = 30
	maxOthers    = maxImporters + maxRecent
)

// news returns the errors that the caller has not been told of, if a file has
// changed. It starts no server.
func (s *server) news(ctx context.Context, call *serverkit.Call) string {
	ctx, cancel := context.WithTimeout(ctx, newsTimeout)
	defer cancel()
	leases := s.pool.in(call.Workspace)
	strays := s.strays(call, leases)
	parts := iter.Mapper[lease, []string]{MaxGoroutines: maxRunning}.Map(leases, func(l *lease) []string {
		v := newView(call)
		lines, err := s.newsOf(ctx, call, v, *l)
		s.memory.Lock()
		defer s.memory.Unlock()
		switch k := s.knowledgeOf(call, *l); {
		case errors.Is(err, context.DeadlineExceeded) && len(k.owed) > 0:
			lines = append(lines, k.delay.remind(l.Name, v.names(k.owed), time.Now())...)
		case errors.Is(err, context.DeadlineExceeded):
			lines = append(lines, k.delay.remind(l.Name, "the latest changes", time.Now())...)
		case err == nil:
			k.delay = delay{}
		case ctx.Err() == nil && k.mourned != l.server:
			k.mourned, lines = l.server, append(lines, remark("Changes go unchecked: %v. get_errors starts it again.", err))
		}
		return lines
	})
	return strings.Join(append(slices.Concat(parts...), strays...), "\n")
}

func (s *server) newsOf(ctx context.Context, call *serverkit.Call, v *view, l lease) (lines []string, err error) {
	if err := l.server.Begin(ctx); err != nil {
		return nil, err
	}
	defer l.server.End()
	s.memory.Lock()
	k := s.knowledgeOf(call, l)
	k.delay.follow(l.server.Generation())
	before := *k
	// A file that it has never been told of would bring its old errors.
	familiar := slices.DeleteFunc(l.server.Recent(), func(path string) bool { return k.told[path] == nil })
	s.memory.Unlock()
	generation, changed := l.server.Generation(), l.server.ChangedSince(before.generation)
	if len(changed)+len(before.owed) == 0 {
		return nil, nil
	}
	var own, paths, remarks []string
	if !l.isWhole() {
		own, paths, remarks = s.affected(ctx, v, l, changed, before.owed, slices.Concat(before.recent, familiar))
	}
	found, err := l.server.Check(ctx, paths)
	if errors.Is(err, context.Canceled) { // nobody would read it
		return nil, err
	}
	v.adopt(found.Texts)
	v.withholdLiterals(s.pool.census(v.ws, l.top), l.project, found.Current)

	s.memory.Lock()
	defer s.memory.Unlock()
	wasChecked := checkedBy(l.project, found, err == nil)
	strangers := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return k.told[path] != nil || l.server.HasChanged(path) })
	lines = v.announce(l.Name, k.learn(v, l.baseline, found, wasChecked), strangers)
	if err == nil || !l.isWhole() {
		k.generation = generation
	}
	k.owed = slices.DeleteFunc(paths, func(path string) bool { return wasChecked(path) || found.Failed[path] != nil })
	k.touch(v, own)
	return append(lines, remarks...), err
}

// announce lists fresh errors. strangers are unchanged files that had never been checked.
func (v *view) announce(server string, fresh []problem, strangers []string) []string {
	if len(fresh) == 0 {
		return nil
	}
	isDoubtful := func(p problem) bool { return slices.Contains(strangers, p.path) }
	sure := slices.DeleteFunc(slices.Clone(fresh), isDoubtful)
	doubtful := slices.DeleteFunc(fresh, func(p problem) bool { return !isDoubtful(p) })
	lines := append([]string{server + " finds errors that you have not seen yet:"},
		v.describeAll(append(sure, doubtful...), maxNews, maxNewsBytes, "get_errors lists them.")...)
	if len(doubtful) > 0 {
		lines = append(lines, remark("Checked for the first time, so perhaps older than the change: %s.", v.count(doubtful)))
	}
	return lines
}

// affected returns the project's own among the changed files, and the files in
// which the changes may have brought errors, the most urgent first. Remarks say what is cut off.
func (s *server) affected(ctx context.Context, v *view, l lease, changed, owed, familiar []string) (own, paths, remarks []string) {
	if len(changed) == 0 {
		return nil, v.pick(nil, owed, langserver.MaxOpen), nil
	}
	files := s.pool.filesOf(v.ws, l.project)
	if own = v.unguarded(among(changed, files)); len(own) > maxChanged {
		remarks = append(remarks, remark("%s did not check %s. Name them to get_errors.", l.Name, cli.Count(len(own)-maxChanged, "more changed file")))
	}
	paths = v.pick(v.pick(nil, own, maxChanged), owed, langserver.MaxOpen-maxOthers)
	ctx, cancel := context.WithTimeout(ctx, newsTimeout/3)
	defer cancel()
	importers, isComplete := importersOf(ctx, changed[:min(len(changed), maxChanged)], nearestFirst(files, changed[0]), maxOthers)
	paths = v.pick(v.pick(slices.Clone(paths), importers, len(paths)+maxImporters), familiar, len(paths)+maxOthers)
	if cut := slices.DeleteFunc(v.unguarded(importers), func(path string) bool { return slices.Contains(paths, path) }); len(cut) > 0 {
		remarks = append(remarks, remark("%s did not check all files that may import the change, such as %s. Name them to get_errors.", l.Name, v.names(cut)))
	} else if !isComplete || len(importers) > maxOthers {
		remarks = append(remarks, remark("%s may not have checked all files that import the change. get_errors checks more.", l.Name))
	}
	return own, paths, remarks
}

// strays names, once each, the changed files that no running server covers.
// While none runs, silence cannot be taken for a check.
func (s *server) strays(call *serverkit.Call, leases []lease) []string {
	if len(leases) == 0 {
		return nil
	}
	s.memory.Lock()
	defer s.memory.Unlock()
	a, v := s.agentOf(call), newView(call)
	var paths []string
	for i, l := range leases {
		if slices.ContainsFunc(leases[:i], func(other lease) bool { return other.top == l.top }) {
			continue
		}
		c := s.pool.census(v.ws, l.top)
		var changed []holding
		changed, a.marks[c] = c.changedSince(l.catalog, a.marks[c])
		for _, h := range changed {
			if i := slices.IndexFunc(leases, func(l lease) bool { return l.is(h.project) }); i >= 0 {
				told := s.knowledgeOf(call, leases[i]).told // a file that was named is checked from then on
				paths = append(paths, slices.DeleteFunc(c.unbuilt(h), func(path string) bool { return told[path] != nil })...)
			} else if _, err := h.Program(); err == nil {
				paths = append(paths, h.files...)
			}
		}
	}
	if paths = slices.DeleteFunc(v.unguarded(paths), func(path string) bool { return a.strays[path] }); len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		a.strays[path] = true
	}
	return []string{remark("No running language server checks %s. Name a file to get_errors to try it.", v.names(paths))}
}
