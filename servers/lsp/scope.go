package lsp

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/servers/lsp/langserver"
)

const maxProbed = 10

// A scope is what one call of get_errors covers.
type scope struct {
	*view
	pool    *pool
	catalog langserver.Catalog
	reads   []effect.Effect
	jobs    []*job
	folders []string
	// configs are the files that say how those are checked.
	configs map[string]bool
	// remarks say what is left out.
	remarks []string
}

// A job is one server's share of a scope.
type job struct {
	launch
	// named are the files that were asked for, and found those in folders that were.
	named, found []string
	// unbuilt are those found that the build leaves out, and probes some of which the server is to say so.
	unbuilt, probes []string
}

func (s *server) scopeOf(call *serverkit.Call, names []string) (*scope, error) {
	catalog, err := langserver.Load()
	if err != nil {
		return nil, err
	}
	sc := &scope{view: newView(call), pool: &s.pool, catalog: catalog, configs: map[string]bool{}}
	if len(names) == 0 {
		names = sc.ws.Trees()
	}
	if len(names) > langserver.MaxOpen {
		return nil, fmt.Errorf("filePaths has %d entries. Name at most %d, or a folder", len(names), langserver.MaxOpen)
	}
	for _, name := range names {
		if err := sc.add(cmp.Or(name, ".")); err != nil {
			return nil, err
		}
	}
	if len(sc.jobs) > maxRunning {
		return nil, fmt.Errorf("these files belong to %d projects. Name those of at most %d at once", len(sc.jobs), maxRunning)
	}
	return sc, nil
}

func (sc *scope) add(name string) error {
	path, err := sc.ws.Resolve(name)
	if err != nil {
		return err
	}
	top, err := topOf(sc.ws, path.Real)
	if err != nil {
		return err
	}
	if sc.named[path.Real] || slices.Contains(sc.folders, path.Real) {
		return nil
	}
	sc.reads = append(sc.reads, path.Effect(effect.Read))
	if workspace.IsFolder(path.Real) {
		sc.addFolder(top, path.Real)
	} else if p, ok := newLocator(sc.catalog, top).projectOf(path.Real); ok {
		j := sc.jobFor(p)
		j.named, sc.named[path.Real] = append(j.named, path.Real), true
	} else if _, err := os.Lstat(path.Real); errors.Is(err, os.ErrNotExist) {
		sc.remarks = append(sc.remarks, remark("Not checked: %s does not exist.", sc.name(path.Real)))
	} else {
		sc.remarks = append(sc.remarks, remark("Not checked: %v.", errNoServer(sc.name(path.Real))))
	}
	return nil
}

func (sc *scope) jobFor(p project) *job {
	i := slices.IndexFunc(sc.jobs, func(j *job) bool { return j.is(p) })
	if i < 0 {
		i, sc.jobs = len(sc.jobs), append(sc.jobs, &job{launch: sc.pool.prepare(p)})
	}
	return sc.jobs[i]
}

// addFolder covers the projects whose servers are in use or, if none is, the largest.
// Starting them all would ask about every stray script and sample.
func (sc *scope) addFolder(top, dir string) {
	sc.folders = append(sc.folders, dir)
	census := sc.pool.census(sc.ws, top)
	all := census.below(sc.catalog, dir)
	if len(all) == 0 {
		sc.remarks = append(sc.remarks, remark("Not checked: %s has no file for which a language server is set up.", sc.folder(dir)))
		return
	}
	holdings := slices.DeleteFunc(all, func(h holding) bool { return len(sc.pick(nil, h.files, 1)) == 0 })
	if len(holdings) < len(all) {
		sc.remarks = append(sc.remarks, remark(guardedRemark))
	}
	slices.SortStableFunc(holdings, func(a, b holding) int { return b.weight() - a.weight() })
	noneRuns := !slices.ContainsFunc(holdings, func(h holding) bool { return sc.pool.isInUse(h.project) })
	var left []string
	for i, h := range holdings {
		if (!noneRuns || i > 0) && !sc.pool.isInUse(h.project) {
			left = append(left, fmt.Sprintf("%s for %s, such as %s", cli.Count(len(h.files), "file"), h.Name, sc.names(sc.pick(nil, h.files, 1))))
			continue
		}
		j, unbuilt := sc.jobFor(h.project), census.unbuilt(h)
		j.found, j.unbuilt = append(j.found, h.files...), append(j.unbuilt, unbuilt...)
		if h.SkipCode != "" && len(unbuilt) == 0 && len(h.files) <= maxProbed && !workspace.Within(dir, h.root) {
			j.probes = append(j.probes, h.files...)
		}
	}
	if len(left) > 0 {
		sc.remarks = append(sc.remarks, remark("Not checked: %s. Name one to start its language server.", firstFew(left, "; ")))
	}
}

// weight is 0 for files that no build includes, such as a compiler's test cases.
func (h holding) weight() int {
	if h.Diagnostics == langserver.Project && !h.isWhole() {
		return 0
	}
	return len(h.files)
}

func (sc *scope) covers(path string) bool {
	return sc.named[path] || sc.configs[path] || slices.ContainsFunc(sc.folders, func(dir string) bool { return workspace.Within(dir, path) })
}

func (sc *scope) effects() []effect.Effect {
	effects := slices.Clone(sc.reads)
	for _, j := range sc.jobs {
		effects = append(effects, j.effects()...)
	}
	return effects
}
