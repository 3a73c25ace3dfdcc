package lsp

import (
	"maps"
	"slices"

	"cinch/internal/serverkit"
	"cinch/servers/lsp/langserver"
)

const maxRecent = 10

// An agent is what one caller has been told.
type agent struct {
	projects map[*slot]*knowledge
	// marks say how far it has followed each census's changes.
	marks map[*census]int
	// strays are the files that it knows to go unchecked.
	strays map[string]bool
}

type knowledge struct {
	told ledger
	// server's changes have been reported on up to generation, but for the files that are owed.
	server     *langserver.Server
	generation int
	owed       []string
	// recent are the files that it is working on, the latest first.
	recent []string
	// mourned is the last server whose end it was told of.
	mourned *langserver.Server
	delay   delay
}

// agentOf needs the lock on memory.
func (s *server) agentOf(call *serverkit.Call) *agent {
	a := s.agents.For(call)
	if a.projects == nil {
		*a = agent{map[*slot]*knowledge{}, map[*census]int{}, map[string]bool{}}
	}
	return a
}

// knowledgeOf needs the lock on memory.
func (s *server) knowledgeOf(call *serverkit.Call, l lease) *knowledge {
	a := s.agentOf(call)
	k := a.projects[l.slot]
	if k == nil {
		k = &knowledge{told: ledger{}}
		a.projects[l.slot] = k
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
	k := s.knowledgeOf(call, o.lease)
	k.told.forgetFixed(now, wasListed)
	o.lease.baseline.forgetFixed(now, wasListed)
	k.record(now, o.opened, wasListed)
	k.touch(sc.view, o.named)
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
	k.record(now, slices.Collect(maps.Keys(found.Current)), wasChecked)
	return fresh
}

// record gives each checked file an entry, even if it has no errors.
func (k *knowledge) record(now ledger, paths []string, wasChecked func(string) bool) {
	for _, path := range paths {
		if wasChecked(path) {
			k.told[path] = map[string]int{}
		}
	}
	maps.Copy(k.told, now)
}

// touch notes files that the agent has named or that have changed.
func (k *knowledge) touch(v *view, paths []string) {
	k.recent = v.pick(nil, slices.Concat(paths, k.recent), maxRecent)
}
