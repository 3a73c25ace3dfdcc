package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"cinch/clients/cloud/job"
	"cinch/internal/cli"
	"cinch/internal/git"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

const (
	// maxInputBytes is GitHub's limit on a run's inputs, taken at its strictest: as bytes of JSON.
	maxInputBytes = 65535
	// maxTextBytes is where reading ends, since nothing longer can fit in any encoding.
	maxTextBytes = 4 * maxInputBytes
)

var errTooLong = fmt.Errorf("the task is over GitHub's limit of %d bytes for a run's inputs; push it as a file, and name that in the task", maxInputBytes)

// A handover is the command line of cinch cloud run.
type handover struct {
	base, title, session                string
	withPlan, wantsLog, ignoresUnpushed bool
}

func runCommand() *cobra.Command {
	var h handover
	cmd := &cobra.Command{
		Use:   "run [TASK]",
		Short: "Hand a task or a plan to the workflow",
		Long: `Hand a task or a plan to the workflow. A TASK of - is read from stdin; beside a plan it adds to that.
The run starts from the base branch as GitHub has it. Nothing else is sent: no file, and no conversation.`,
		Example: `  cinch cloud run "make the retry delay configurable"
  cinch run --agent Plan "add rate limiting" && cinch cloud run --plan`,
		RunE: func(cmd *cobra.Command, args []string) error { return h.start(cmd.Context(), strings.Join(args, " ")) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&h.withPlan, "plan", false, "send this workspace's latest plan")
	flags.StringVar(&h.session, "session", "", "send the plan of the session with this `ID`")
	flags.StringVar(&h.base, "base", "", "start from this `BRANCH`, and open the pull request against it (default: the current one)")
	flags.StringVar(&h.title, "title", "", "the pull request's `TITLE` (default: the first line of the task or plan)")
	flags.BoolVar(&h.wantsLog, "log", false, "upload the session's log, for all who can read the repository")
	flags.BoolVar(&h.ignoresUnpushed, "ignore-unpushed", false, "start although GitHub lacks some of the branch's commits")
	return cmd
}

func (h handover) start(ctx context.Context, task string) error {
	if proc.Nesting() > 0 {
		return errors.New("an agent's command cannot start a cloud run; leave that to the user")
	}
	inputs, err := h.inputs(ctx, task)
	if err != nil {
		return err
	}
	local, err := localRepo()
	if err != nil {
		return err
	}
	if h.base = cmp.Or(h.base, local.Branch()); h.base == "" {
		return cli.Usagef("no branch is checked out; name one with --base")
	}
	repo, isEnabled, err := connect(ctx)
	if err != nil {
		return err
	} else if !isEnabled {
		return fmt.Errorf("the workflow is disabled in %s; run 'gh workflow enable %s'", repo.NameWithOwner, workflowName)
	}
	if err := h.checkBase(ctx, local, repo); err != nil {
		return err
	}
	// On stdin as JSON, the task is on no command line, and gh takes no @name in it for a file.
	address, err := gh(ctx, inputs, "workflow", "run", workflowName, repo.flag(), "--ref="+h.base, "--json")
	if err != nil {
		return err
	}
	cli.Notice(fmt.Sprintf("started on %s of %s; see 'cinch cloud list'", h.base, repo.NameWithOwner))
	return cli.Println(cmp.Or(string(address), repo.URL+"/actions/workflows/"+workflowName))
}

func (h handover) inputs(ctx context.Context, task string) (inputs []byte, err error) {
	if task == "-" {
		data, readErr := cli.Interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, maxTextBytes+1)) })
		if task, err = decode(data, "stdin"); cmp.Or(readErr, err) != nil {
			return nil, cmp.Or(readErr, err)
		}
	}
	if h.withPlan || h.session != "" {
		plan, err := findPlan(h.session)
		if err != nil {
			return nil, err
		}
		task = plan + "\n\n" + task
	}
	if task = strings.TrimSpace(task); task == "" {
		return nil, cli.Usagef(`give the task as an argument, or a plan with --plan: cinch cloud run "fix the failing test"`)
	}
	inputs, _ = json.Marshal(map[string]string{"task": task, "title": job.Title(cmp.Or(h.title, task)), "log": strconv.FormatBool(h.wantsLog)})
	if len(inputs) > maxInputBytes {
		return nil, errTooLong
	}
	return inputs, nil
}

func decode(data []byte, source string) (string, error) {
	encoding, isText := workspace.Sniff(data)
	text := string(encoding.Decode(data))
	switch {
	case len(data) > maxTextBytes:
		return "", errTooLong
	case !isText || !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not text in UTF-8 or UTF-16", source)
	}
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)), nil
}

// checkBase asks GitHub about the branch's last commit, since a remote-tracking branch may be
// stale, or be that of a fork.
func (h handover) checkBase(ctx context.Context, local git.Repo, repo repository) error {
	branch := url.PathEscape(h.base)
	if err := repo.get(ctx, "branches/"+branch, &struct{}{}); errors.Is(err, errNotFound) {
		return fmt.Errorf("%s has no branch %s; push it, or name another with --base", repo.NameWithOwner, h.base)
	} else if err != nil {
		return err
	}
	if h.base == local.Branch() {
		if changes, _ := local.Output(ctx, local.Root, "status", "--porcelain"); len(changes) > 0 {
			cli.Notice("the run will not see your uncommitted changes")
		}
	}
	last, _ := program(ctx, nil, "git", "rev-parse", "--quiet", "--verify", "refs/heads/"+h.base)
	if len(last) == 0 || h.ignoresUnpushed { // the branch may exist only on GitHub
		return nil
	}
	var comparison struct {
		AheadBy int `json:"ahead_by"`
	}
	err := repo.get(ctx, fmt.Sprintf("compare/%s...%s?per_page=1", branch, last), &comparison)
	if errors.Is(err, errNotFound) || comparison.AheadBy > 0 {
		return fmt.Errorf("%s has commits that are not pushed to %s, so the run would not see them; push them, or add --ignore-unpushed", h.base, repo.NameWithOwner)
	}
	return err
}
