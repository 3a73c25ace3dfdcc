package lsp

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"cinch/internal/effect"
	"cinch/internal/workspace"
	"cinch/servers/lsp/langserver"
)

const (
	// maxRunning is how many language servers may run. Each can take gigabytes.
	maxRunning = 8
	// maxBackoff is also how long a server must have lived for its end to count as a first.
	maxBackoff = time.Minute
)

// errNotRunning means that a server has ended since a plan counted on it.
var errNotRunning = errors.New("its language server has just ended. Call again")

// A pool holds the language servers, which all agents share. Its zero value is ready to use.
type pool struct {
	mu       sync.Mutex
	slots    []*slot
	censuses sync.Map // a top to the func that returns its *census
}

// A slot is a project's place in the pool, which outlasts its servers.
type slot struct {
	project
	// server is nil while none runs.
	server            *langserver.Server
	startedAt, usedAt time.Time
	// failure is how the last of so many failures in a row came about.
	failure  error
	failures int
	retryAt  time.Time
	// baseline holds the errors that were there before any change, and still are.
	baseline ledger
}

// A lease is a slot with the server that ran in it when it was taken.
type lease struct {
	*slot
	server *langserver.Server
}

func (p *pool) indexOf(wanted project) int {
	return slices.IndexFunc(p.slots, func(s *slot) bool { return s.is(wanted) })
}

// find returns a project's slot, unless its definition has changed.
func (p *pool) find(wanted project) *slot {
	if i := p.indexOf(wanted); i >= 0 && reflect.DeepEqual(p.slots[i].Definition, wanted.Definition) {
		p.slots[i].noteEnd()
		return p.slots[i]
	}
	return nil
}

func (s *slot) noteEnd() {
	if s.server == nil {
		return
	}
	if s.failure = s.server.Ended(); s.failure == nil {
		return
	}
	if errors.Is(s.failure, langserver.ErrOutdated) {
		s.server = nil
		return
	}
	if time.Since(s.startedAt) > maxBackoff {
		s.failures = 0
	}
	wait := min(time.Duration(1<<min(s.failures, 10)-1)*2*time.Second, maxBackoff)
	s.server, s.failures, s.retryAt = nil, s.failures+1, time.Now().Add(wait)
}

// A launch is how a call will get a project's server.
type launch struct {
	project
	// program is set if the server must be started, and err if it cannot be.
	program string
	err     error
}

// prepare starts nothing.
func (p *pool) prepare(wanted project) launch {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := launch{project: wanted}
	switch s := p.find(wanted); {
	case s != nil && s.server != nil:
	case s != nil && time.Now().Before(s.retryAt):
		l.err = fmt.Errorf("%w. It has failed %d times in a row, and can start again in %d s", s.failure, s.failures, int(time.Until(s.retryAt).Seconds())+1)
	default:
		l.program, l.err = wanted.Program()
	}
	return l
}

func (p *pool) runs(wanted project) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.find(wanted)
	return s != nil && s.server != nil
}

// isInUse also holds for a server that ran until it crashed or was outdated.
func (p *pool) isInUse(wanted project) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.find(wanted)
	return s != nil && (s.server != nil || s.failure != nil && !errors.Is(s.failure, langserver.ErrNoStart))
}

// hasLost reports whether a server that was running when a call was planned has ended since.
func (p *pool) hasLost(l launch) bool { return l.program == "" && l.err == nil && !p.runs(l.project) }

// effects never say Sandboxed: a server needs caches and toolchains from all
// over the machine, and outlives the call whose jail it would get.
func (l launch) effects() []effect.Effect {
	if l.program == "" {
		return nil
	}
	text := strings.Join(l.Command, " ")
	return []effect.Effect{{Kind: effect.Exec, Script: &effect.Script{Text: text, Dir: l.root, Commands: []effect.Command{{
		Text: text, Words: l.Command, Reason: "is a language server, which stays running and may run the project's build tools",
	}}}}}
}

// take starts a server only if the launch's effects said so.
func (p *pool) take(ws workspace.Workspace, l launch) (lease, error) {
	if l.err != nil {
		return lease{}, l.err
	}
	tree := p.census(ws, l.top)
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.find(l.project)
	if s == nil || s.server == nil {
		if l.program == "" {
			return lease{}, errNotRunning
		}
		if s == nil {
			s = p.replace(l.project)
		}
		if running := p.leases(); len(running) >= maxRunning {
			slices.MinFunc(running, func(a, b lease) int { return a.usedAt.Compare(b.usedAt) }).vacate()
		}
		var err error
		if s.server, err = langserver.Start(s.Definition, l.program, s.root, tree.Tree); err != nil {
			return lease{}, err
		}
		s.startedAt, s.failure = time.Now(), nil
	}
	s.usedAt = time.Now()
	return lease{s, s.server}, nil
}

func (p *pool) replace(wanted project) *slot {
	if i := p.indexOf(wanted); i >= 0 {
		p.slots[i].vacate()
		p.slots = slices.Delete(p.slots, i, i+1)
	}
	p.slots = append(p.slots, &slot{project: wanted})
	return p.slots[len(p.slots)-1]
}

func (s *slot) vacate() {
	if s.server != nil {
		s.server.Stop()
		s.server = nil
	}
}

func (p *pool) leases() (all []lease) {
	for _, s := range p.slots {
		if s.server != nil {
			all = append(all, lease{s, s.server})
		}
	}
	return all
}

// in returns a workspace's servers, with those whose end no call has come upon yet.
func (p *pool) in(ws workspace.Workspace) []lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(p.leases(), func(l lease) bool { return !slices.Contains(ws.Trees(), l.top) })
}

func (p *pool) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all conc.WaitGroup
	for _, s := range p.slots {
		all.Go(s.vacate)
	}
	all.Wait()
	for _, c := range p.censuses.Range {
		c.(func() *census)().Close()
	}
}
