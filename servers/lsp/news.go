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
	maxChanged   = 40
	maxImporters = 20
)

// news returns the errors that the caller has not been told of, if a file has
// changed. It starts no server.
func (s *server) news(ctx context.Context, call *serverkit.Call) string {
	ctx, cancel := context.WithTimeout(ctx, newsTimeout)
	defer cancel()
	parts := iter.Mapper[lease, []string]{MaxGoroutines: maxRunning}.Map(s.pool.in(call.Workspace), func(l *lease) []string {
		v := newView(call)
		lines, err := s.newsOf(ctx, call, v, *l)
		s.memory.Lock()
		defer s.memory.Unlock()
		switch k := s.knowledgeOf(call, *l); {
		case errors.Is(err, context.DeadlineExceeded) && len(k.owed) > 0:
			lines = append(lines, remark("%s is still checking %s. get_errors waits for it.", l.Name, v.names(k.owed)))
		case errors.Is(err, context.DeadlineExceeded):
			lines = append(lines, remark("%s is still checking the latest changes. get_errors waits for it.", l.Name))
		case err != nil && ctx.Err() == nil && k.mourned != l.server:
			k.mourned, lines = l.server, append(lines, remark("Changes go unchecked: %v. get_errors starts it again.", err))
		}
		return lines
	})
	return strings.Join(slices.Concat(parts...), "\n")
}

func (s *server) newsOf(ctx context.Context, call *serverkit.Call, v *view, l lease) (lines []string, err error) {
	if err := l.server.Begin(ctx); err != nil {
		return nil, err
	}
	defer l.server.End()
	s.memory.Lock()
	k := s.knowledgeOf(call, l)
	before := *k
	s.memory.Unlock()
	generation, changed := l.server.Generation(), l.server.ChangedSince(before.generation)
	if len(changed)+len(before.owed) == 0 {
		return nil, nil
	}
	var own, paths []string
	if !l.isWhole() {
		own, paths = s.affected(ctx, v, l, changed, before)
	}
	found, err := l.server.Check(ctx, paths)
	if errors.Is(err, context.Canceled) { // nobody would read it
		return nil, err
	}
	v.adopt(found.Texts)

	s.memory.Lock()
	defer s.memory.Unlock()
	wasChecked := checkedBy(l.project, found, err == nil)
	strangers := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return k.told[path] != nil || l.server.HasChanged(path) })
	lines = v.announce(l.Name, k.learn(v, l.baseline, found, wasChecked), strangers)
	if err == nil || !l.isWhole() {
		k.generation = generation
	}
	k.owed = slices.DeleteFunc(paths, func(path string) bool { return wasChecked(path) || found.Failed[path] != nil })
	if k.touch(v, own); len(own) > maxChanged {
		lines = append(lines, remark("%s did not check %s. Name them to get_errors.", l.Name, cli.Count(len(own)-maxChanged, "more changed file")))
	}
	return lines, err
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

// affected returns the project's own among the changed files, and all the files
// in which the changes may have brought errors, the most urgent first.
func (s *server) affected(ctx context.Context, v *view, l lease, changed []string, k knowledge) (own, paths []string) {
	if len(changed) == 0 {
		return nil, v.pick(nil, k.owed, langserver.MaxOpen)
	}
	files := s.pool.filesOf(v.ws, l.project)
	own = slices.DeleteFunc(slices.Clone(changed), func(path string) bool {
		_, isOwn := slices.BinarySearch(files, path)
		return !isOwn
	})
	paths = v.pick(v.pick(nil, own, maxChanged), k.owed, langserver.MaxOpen-maxImporters-maxRecent)
	ctx, cancel := context.WithTimeout(ctx, newsTimeout/3)
	defer cancel()
	importers, _ := search(ctx, nearestFirst(files, changed[0]), importsAny(changed[:min(len(changed), maxChanged)]))
	return own, v.pick(v.pick(paths, importers, len(paths)+maxImporters), k.recent, langserver.MaxOpen)
}
