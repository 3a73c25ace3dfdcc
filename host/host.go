// Package host is the binary cinch: its command line, and the wiring of
// config, servers, policy, model and session into an agent.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"

	"cinch/host/changes"
	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/mcpclient"
	"cinch/host/model"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// asideGrace is how long the end of a session waits for its title.
const asideGrace = 2 * time.Second

// gcPercent is half of Go's own. A session's heap is mostly text, which costs
// little to collect, and many sessions may run at once.
const gcPercent = 50

// A host is one process's configuration, servers and session.
type host struct {
	options  *options
	ws       workspace.Workspace
	loader   *config.Loader
	settings config.Settings
	servers  []config.Server
	catalog  *model.Catalog
	loaded   atomic.Pointer[customs]

	sessionID string
	pool      *mcpclient.Pool
	session   *session.Session
	recorder  *changes.Recorder
	harnesses harnesses
	// aside is what runs beside the turns, for as long as asideLife.
	aside     sync.WaitGroup
	asideLife context.Context
	// told holds the notices that are given only once.
	told sync.Map

	// main lasts from turn to turn, for as long as its agent and model are the same.
	main *conversation
	// hasRun is set by the main agent's first turn, and hasStarted by any agent's first request.
	hasRun, hasStarted atomic.Bool
	// working holds each [agent] that is in a turn, by its id, and active counts them.
	working sync.Map
	active  atomic.Int32
	// budget, delegated and halt are for a turn together with its children.
	budget    loop.Budget
	delegated atomic.Int32
	halt      atomic.Pointer[error]

	// policy grows by the rules that the user approves, which outlast a reload.
	policy   policy.Policy
	approved []policy.Rule
	policyMu sync.Mutex
}

// load reads the configuration, and starts nothing.
func load(o *options) (*host, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	id, ws, err := locate(o)
	if err != nil {
		return nil, err
	}
	return loadAt(o, id, ws)
}

func loadAt(o *options, id string, ws workspace.Workspace) (h *host, err error) {
	h = &host{options: o, sessionID: id, ws: ws, budget: loop.Budget{Limits: o.limits}}
	if h.loader, err = config.NewLoader(h.ws, o.trust); err != nil {
		return nil, err
	}
	if h.settings, err = h.loader.Settings(o.model); err != nil {
		return nil, err
	}
	if h.policy, err = o.Apply(h.settings.Policy); err != nil {
		return nil, err
	}
	if h.policy.Level == policy.Bypass && h.settings.BypassForbiddenBy != "" {
		return nil, fmt.Errorf("--permission %s is forbidden by %s", o.Level, h.settings.BypassForbiddenBy)
	}
	h.catalog = model.NewCatalog(h.settings.Model)
	if h.servers, err = h.loader.Servers(o.mcpConfig); err != nil {
		return nil, err
	}
	h.loaded.Store(loadCustoms(h.ws, h.loader, h.policy))
	h.policy.Readable = append(h.loaded.Load().Readable(), workspace.Real(xdg.SessionNotes(id)))
	if o.agent != "" {
		_, err = h.plainAgent().findAgent(o.agent)
	}
	return h, err
}

// reload takes over the servers, the rules and the customs that the files have now. --trust
// was for the files as they were at the start, and the agent may have written them since.
func (h *host) reload(ctx context.Context) error {
	o := *h.options
	o.trust = false
	fresh, err := loadAt(&o, h.sessionID, h.ws)
	if err != nil {
		return err
	}
	h.policyMu.Lock()
	h.policy = fresh.policy.With(h.approved...)
	h.policyMu.Unlock()
	h.loaded.Store(fresh.loaded.Load())
	h.pool.Reload(ctx, fresh.servers)
	fresh.pool = h.pool
	for _, notice := range fresh.notices() {
		h.plainAgent().notify(notice)
	}
	return nil
}

// openModel also makes sure that --max-cost can be kept.
func (h *host) openModel(name string) (*model.Model, error) {
	m, err := h.catalog.Open(name)
	if err == nil && h.budget.Dollars > 0 && !m.IsPriced {
		return nil, fmt.Errorf("--max-cost needs the prices of %s; add them to its profile in settings.json, or use --max-tokens", name)
	}
	return m, err
}

// checkModel leaves the choice to a resumed session's log, if none is set.
func (h *host) checkModel() (err error) {
	if h.choose(session.Turn{}).Harness != "" {
		return h.checkHarness()
	}
	if h.settings.Model.Name != "" || !h.options.resumes() {
		_, err = h.openModel(h.settings.Model.Name)
	}
	return err
}

// openTools lists the servers' tools, outside a session. The caller must close the pool.
func (h *host) openTools(ctx context.Context) {
	h.pool = mcpclient.Open(ctx, h.servers, mcpclient.Options{Workspace: h.ws, UseCache: true, Notice: cli.Notice})
}

// openTerminal returns a terminal server apart from the configured ones. The caller must close it.
func (h *host) openTerminal(ctx context.Context) *mcpclient.Pool {
	return mcpclient.Open(ctx, []config.Server{h.loader.BundledServer("terminal")}, mcpclient.Options{Workspace: h.ws, UseCache: true})
}

// notices says what of the configuration is not in effect.
func (h *host) notices() []string {
	return append(h.serverNotices(), h.loaded.Load().briefProblems(h.ws)...)
}

func (h *host) serverNotices() (notices []string) {
	for _, request := range h.loader.Untrusted {
		notices = append(notices, fmt.Sprintf("skipped %s in %s: %s", request.What, h.ws.Name(request.File), request.Advice()))
	}
	for _, problem := range h.pool.Problems() {
		notices = append(notices, problem.Error())
	}
	return notices
}

func (h *host) printNotices() {
	for _, notice := range h.notices() {
		cli.Notice(notice)
	}
}

// withSession runs work in a session, and then ends that and the servers. follow, if
// set, is given this process's events, and is waited for.
func (h *host) withSession(ctx context.Context, options session.Options, follow func(iter.Seq[event.Event]), work func() error) (err error) {
	options.ID, options.Resumes, options.Place = h.sessionID, h.options.resumes(), event.Place{Workspace: h.ws.Dir, Origin: h.ws.Origin}
	options.Secrets, options.Run, options.Reload = h.catalog.Secrets(), h.runTurn, h.reload
	if h.session, err = session.New(ctx, options); err != nil {
		return err
	}
	debug.SetGCPercent(gcPercent)
	if follow != nil {
		var follower conc.WaitGroup
		events := h.session.Log.Follow(context.WithoutCancel(ctx), h.session.Inherited)
		follower.Go(func() { follow(events) })
		defer follower.Wait()
	}
	main := h.plainAgent()
	h.recorder = changes.NewRecorder(h.changeOptions())
	h.pool = mcpclient.Open(ctx, h.servers, mcpclient.Options{Workspace: h.ws, UseCache: true, Notice: main.notify, Ask: main.question})
	for _, notice := range h.notices() {
		main.notify(notice)
	}
	var endAside context.CancelFunc
	h.asideLife, endAside = context.WithCancel(ctx)
	defer endAside()
	err = work()
	return errors.Join(err, h.session.Close(func() {
		defer time.AfterFunc(asideGrace, endAside).Stop()
		h.harnesses.close()
		h.pool.Close()
		h.recorder.Close()
		if h.hasStarted.Load() {
			cause := cmp.Or(main.history().Stop, &event.Stop{Reason: event.Done}).Reason
			h.plainAgent().fire(context.WithoutCancel(ctx), hooks.Event{Kind: hooks.SessionEnd, Cause: string(cause)})
		}
		h.aside.Wait()
		h.loaded.Load().hooks.Close()
	}))
}
