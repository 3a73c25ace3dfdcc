// Package host is the binary cinch: its command line, and the wiring of
// config, servers, policy, model and session into an agent.
package host

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/conc"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cinch/host/loop"
	"cinch/host/mcpclient"
	"cinch/host/model"
	"cinch/host/session"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// defaultMaxRounds is a backstop against a model that never ends its turn.
const defaultMaxRounds = 2000

// gcPercent is half of Go's own. A session's heap is mostly text, which costs
// little to collect, and many sessions may run at once.
const gcPercent = 50

// Command returns the root of the command line.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "cinch",
		Short: "A coding agent made of MCP servers",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				cmd.SuggestionsMinimumDistance = 2
				if alike := cmd.SuggestionsFor(args[0]); len(alike) > 0 {
					return fmt.Errorf("there is no command %q; did you mean %s?", args[0], alike[0])
				}
				return fmt.Errorf("there is no command %q; to give the agent a task, use: %s run PROMPT", args[0], cmd.Name())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		Example: `  export CINCH_MODEL=MODEL OPENAI_API_KEY=KEY
  cinch run --allow 'exec:go test' "fix the failing test"`,
	}
	root.AddCommand(runCommand(), serveCommand(), toolsCommand(), callCommand(), policyCommand(), trustCommand(), mcpCommand(), contextCommand(), doctorCommand())
	return root
}

// options are the flags that the commands share.
type options struct {
	config.PolicyFlags
	model     config.Model
	mcpConfig string
	trust     bool
	limits    loop.Limits
	// resume is the id of a session to go on with, and isContinued stands for the latest.
	resume      string
	isContinued bool
}

func (o *options) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	o.Register(flags, policy.Bypass, "to approve all that no rule denies")
	flags.StringVar(&o.mcpConfig, "mcp-config", "", "use only the servers in `FILE`")
	flags.BoolVar(&o.trust, "trust", false, "trust the project's config for this run")
	o.limits.Rounds = defaultMaxRounds
}

func (o *options) registerWithModel(flags *pflag.FlagSet) {
	flags.StringVar(&o.model.Name, "model", "", "the model's `NAME`, or PROVIDER/NAME (default $CINCH_MODEL)")
	flags.StringVar(&o.model.Plan, "plan-model", "", "the `NAME` of the model for planning (default the main model)")
	flags.StringVar(&o.model.Fast, "fast-model", "", "the `NAME` of the model for Explore subagents (default the main model)")
	flags.StringVar(&o.model.Effort, "reasoning-effort", "", "how hard the model thinks: `LEVEL` is none, minimal, low, medium, high, xhigh or max (default the provider's)")
	flags.IntVar(&o.model.ContextWindow, "context-window", 0, "keep each request and its reply within `N` tokens (default the model's window)")
	flags.IntVar(&o.limits.Rounds, "max-rounds", defaultMaxRounds, "stop a turn after `N` model requests, its subagents' included")
	flags.IntVar(&o.limits.Tokens, "max-tokens", 0, "stop a turn before it has used `N` tokens, in and out")
	flags.Float64Var(&o.limits.Dollars, "max-cost", 0, "stop a turn before it has cost so many `DOLLARS`")
	flags.BoolVar(&o.isContinued, "continue", false, "go on with this workspace's latest session")
	flags.StringVar(&o.resume, "resume", "", "go on with the session `ID`")
	o.register(flags)
}

// A host is one process's configuration, servers and session.
type host struct {
	options  *options
	ws       workspace.Workspace
	loader   *config.Loader
	settings config.Settings
	servers  []config.Server
	models   *model.Catalog

	pool    *mcpclient.Pool
	session *session.Session
	budget  loop.Budget
	// main lasts from turn to turn, for as long as its model is the same.
	main   *conversation
	hasRun atomic.Bool

	// policy grows by the rules that the user approves, which outlast a reload.
	policy   policy.Policy
	approved []policy.Rule
	policyMu sync.Mutex
}

// load reads the configuration, and starts nothing.
func load(o *options) (h *host, err error) {
	switch {
	case o.limits.Rounds < 1 || o.limits.Tokens < 0 || !(o.limits.Dollars >= 0) || o.model.ContextWindow < 0:
		return nil, cli.Usagef("--max-rounds, --max-tokens, --max-cost and --context-window must be positive")
	case o.isContinued && o.resume != "":
		return nil, cli.Usagef("give --continue or --resume, not both")
	}
	h = &host{options: o, budget: loop.Budget{Limits: o.limits}}
	if len(o.Roots) == 0 {
		h.ws, err = workspace.At(".")
	} else if h.ws, err = workspace.Fenced(o.Roots...); err != nil {
		err = cli.Usagef("--root: %w", err)
	}
	if err != nil {
		return nil, err
	}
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
		return nil, fmt.Errorf("--permission bypass is forbidden by %s", h.settings.BypassForbiddenBy)
	}
	h.models = model.NewCatalog(h.settings.Model)
	h.servers, err = h.loader.Servers(o.mcpConfig)
	return h, err
}

// reload takes over the servers and the rules that the files have now. --trust was
// for the files as they were at the start, and the agent may have written them since.
func (h *host) reload(ctx context.Context) error {
	o := *h.options
	o.trust = false
	fresh, err := load(&o)
	if err != nil {
		return err
	}
	h.policyMu.Lock()
	h.policy = fresh.policy.With(h.approved...)
	h.policyMu.Unlock()
	h.pool.Reload(ctx, fresh.servers)
	fresh.pool = h.pool
	for _, notice := range fresh.notices() {
		h.mainAgent().notify(notice)
	}
	return nil
}

// openModel also makes sure that --max-cost can be kept.
func (h *host) openModel(name string) (*model.Model, error) {
	m, err := h.models.Open(name)
	if err == nil && h.budget.Dollars > 0 && !m.IsPriced {
		return nil, fmt.Errorf("--max-cost needs the prices of %s; add them to its profile in settings.json, or use --max-tokens", name)
	}
	return m, err
}

// checkModel leaves the choice to a resumed session's log, if none is set.
func (h *host) checkModel() (err error) {
	if h.settings.Model.Name != "" || h.options.resume == "" && !h.options.isContinued {
		_, err = h.openModel(h.settings.Model.Name)
	}
	return err
}

// openTools lists the servers' tools, outside a session. The caller must close the pool.
func (h *host) openTools(ctx context.Context) {
	h.pool = mcpclient.Open(ctx, h.servers, mcpclient.Options{Workspace: h.ws, UseCache: true, Notice: printNotice})
}

// notices says what of the configuration is not in effect.
func (h *host) notices() (notices []string) {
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
		printNotice(notice)
	}
}

func printNotice(text string) { fmt.Fprintln(os.Stderr, "cinch:", cli.Printable(text)) }

// withSession runs work in a session, and then ends that and the servers. follow, if
// set, is given this process's events, and is waited for.
func (h *host) withSession(ctx context.Context, options session.Options, follow func(iter.Seq[event.Event]), work func() error) (err error) {
	debug.SetGCPercent(gcPercent)
	options.Workspace, options.Secrets, options.Run, options.Reload = h.ws.Dir, h.models.Secrets(), h.runTurn, h.reload
	if options.Resume = h.options.resume; h.options.isContinued {
		options.Resume = session.Latest
	}
	if h.session, err = session.New(ctx, options); err != nil {
		return err
	}
	if follow != nil {
		var follower conc.WaitGroup
		events := h.session.Log.Follow(context.WithoutCancel(ctx), h.session.Inherited)
		follower.Go(func() { follow(events) })
		defer follower.Wait()
	}
	main := h.mainAgent()
	h.pool = mcpclient.Open(ctx, h.servers, mcpclient.Options{Workspace: h.ws, UseCache: true, Notice: main.notify, Ask: main.question})
	defer h.pool.Close()
	for _, notice := range h.notices() {
		main.notify(notice)
	}
	err = work()
	return errors.Join(err, h.session.Close())
}
