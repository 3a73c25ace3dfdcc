// Package host is the binary cinch: its command line, and the wiring of
// config, servers, policy, model and session into an agent.
package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	root.AddCommand(runCommand(), serveCommand(), toolsCommand(), callCommand(), policyCommand(), trustCommand(), mcpCommand(), doctorCommand())
	return root
}

// options are the flags that the commands share.
type options struct {
	config.PolicyFlags
	model     config.Model
	mcpConfig string
	trust     bool
	maxRounds int
}

func (o *options) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	o.Register(flags, policy.Bypass, "to approve all that no rule denies")
	flags.StringVar(&o.mcpConfig, "mcp-config", "", "use only the servers in `FILE`")
	flags.BoolVar(&o.trust, "trust", false, "trust the project's config for this run")
	o.maxRounds = defaultMaxRounds
}

func (o *options) registerWithModel(flags *pflag.FlagSet) {
	flags.StringVar(&o.model.Name, "model", "", "the model's `NAME` (default $CINCH_MODEL)")
	flags.StringVar(&o.model.Fast, "fast-model", "", "the `NAME` of the model for Explore subagents (default the main model)")
	flags.IntVar(&o.model.ContextWindow, "context-window", 0, "stop rather than send more than `N` tokens")
	flags.IntVar(&o.maxRounds, "max-rounds", defaultMaxRounds, "stop an agent after `N` model requests")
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

	// policy grows by the rules that the user approves.
	policy   policy.Policy
	policyMu sync.Mutex
}

// load reads the configuration, and starts nothing.
func load(o *options) (h *host, err error) {
	if o.maxRounds < 1 || o.model.ContextWindow < 0 {
		return nil, cli.Usagef("--max-rounds and --context-window must be positive")
	}
	h = &host{options: o}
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

func (h *host) checkModel() error {
	_, err := h.models.Open(h.settings.Model.Name)
	return err
}

// openTools lists the servers' tools. The caller must close the pool.
func (h *host) openTools(ctx context.Context) {
	h.pool = mcpclient.Open(ctx, h.servers, mcpclient.Options{Workspace: h.ws, UseCache: true})
}

// notices says what of the configuration is not in effect.
func (h *host) notices() (notices []string) {
	for _, request := range h.loader.Untrusted {
		notices = append(notices, fmt.Sprintf("skipped %s in %s: it is not trusted; review it with 'cinch trust'", request.What, h.ws.Name(request.File)))
	}
	for _, problem := range h.pool.Problems() {
		notices = append(notices, problem.Error())
	}
	return notices
}

func (h *host) printNotices() {
	for _, notice := range h.notices() {
		fmt.Fprintln(os.Stderr, "cinch:", cli.Printable(notice))
	}
}

// withSession runs work in a new session, and then ends that and the servers.
func (h *host) withSession(ctx context.Context, attended bool, work func() error) (err error) {
	debug.SetGCPercent(gcPercent)
	h.openTools(ctx)
	defer h.pool.Close()
	h.session, err = session.New(ctx, session.Options{Workspace: h.ws.Dir, Secrets: h.models.Secrets(), Attended: attended, Run: h.runTurn})
	if err != nil {
		return err
	}
	for _, notice := range h.notices() {
		h.session.Log.Notice(event.MainAgent, notice)
	}
	err = work()
	return errors.Join(err, h.session.Close())
}
