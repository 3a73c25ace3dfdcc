package host

import (
	"strings"

	"github.com/spf13/pflag"

	"cinch/host/loop"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/policy"
)

// defaultMaxRounds is a backstop against a model that never ends its turn.
const defaultMaxRounds = 2000

// options are the flags that the commands share.
type options struct {
	config.PolicyFlags
	model                   config.Model
	agent                   string
	harness                 string
	mcpConfig               string
	trust                   bool
	limits                  loop.Limits
	verify                  string
	worktree, leavesChanges bool
	// resume is the id of a session to go on with, and isContinued stands for the latest.
	resume      string
	isContinued bool
}

func (o *options) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&o.agent, "agent", "", "the agent's `NAME`: Agent, Plan, Ask, or one that 'cinch agents' lists")
	o.Register(flags, "bypass, to approve all that no rule denies; autopilot, to also carry on alone until done", policy.Bypass, policy.Autopilot)
	flags.StringVar(&o.mcpConfig, "mcp-config", "", "use only the servers in `FILE`")
	flags.BoolVar(&o.trust, "trust", false, "trust the project's config for this run")
	o.limits.Rounds = defaultMaxRounds
}

func (o *options) registerWithModel(flags *pflag.FlagSet) {
	flags.StringVar(&o.model.Name, "model", "", "the model's `NAME`, or PROVIDER/NAME (default $CINCH_MODEL)")
	flags.StringVar(&o.model.Plan, "plan-model", "", "the `NAME` of the model for Plan (default the main model)")
	flags.StringVar(&o.model.Fast, "fast-model", "", "the `NAME` of the model for Explore, /commit, /pr and titles (default the main model, and no titles)")
	flags.StringVar(&o.model.Effort, "reasoning-effort", "", "how hard the model thinks: `LEVEL` is none, minimal, low, medium, high, xhigh or max (default the provider's)")
	flags.IntVar(&o.model.ContextWindow, "context-window", 0, "keep each request and its reply within `N` tokens (default the model's window)")
	flags.IntVar(&o.limits.Rounds, "max-rounds", defaultMaxRounds, "stop a turn after `N` model requests, its subagents' included")
	flags.IntVar(&o.limits.Tokens, "max-tokens", 0, "stop a turn before it has used `N` tokens, in and out")
	flags.Float64Var(&o.limits.Dollars, "max-cost", 0, "stop a turn before it has cost so many `DOLLARS`")
	flags.StringVar(&o.harness, "harness", "", "let the agent `NAME` do the work: claude, codex, copilot, opencode, one of your settings, or cinch again")
	flags.StringVar(&o.verify, "verify", "", "run `COMMAND` when the agent says it is done, and send it back to work if that fails")
	flags.BoolVar(&o.isContinued, "continue", false, "go on with this workspace's latest session")
	flags.StringVar(&o.resume, "resume", "", "go on with the session `ID`")
	o.register(flags)
}

// registerWithWorktree is for the commands that hold a conversation.
func (o *options) registerWithWorktree(flags *pflag.FlagSet) {
	o.registerWithModel(flags)
	flags.BoolVar(&o.worktree, "worktree", false, "work in a git worktree of the session's own, until 'cinch apply'")
	flags.BoolVar(&o.leavesChanges, "leave-changes", false, "do not copy your uncommitted files into the worktree")
}

func (o *options) check() error {
	switch {
	case o.limits.Rounds < 1 || o.limits.Tokens < 0 || !(o.limits.Dollars >= 0) || o.model.ContextWindow < 0:
		return cli.Usagef("--max-rounds, --max-tokens, --max-cost and --context-window must be positive")
	case o.isContinued && o.resume != "":
		return cli.Usagef("give --continue or --resume, not both")
	case o.worktree && len(o.Roots) > 1:
		return cli.Usagef("--worktree takes one --root at most")
	case o.verify != "" && strings.TrimSpace(o.verify) == "":
		return cli.Usagef("--verify needs a command")
	}
	return nil
}

func (o *options) resumes() bool { return o.isContinued || o.resume != "" }

func (o *options) isAutopilot() bool { return o.Level == string(policy.Autopilot) }
