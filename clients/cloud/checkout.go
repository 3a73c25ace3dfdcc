package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cinch/clients/cloud/job"
	"cinch/internal/cli"
)

func checkoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "checkout [RUN]", Short: "Check out a run's result, by default the latest", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var id uint64
			if len(args) > 0 {
				if id, _ = strconv.ParseUint(args[0], 10, 64); id == 0 {
					return cli.Usagef("%q is not a run's number; see 'cinch cloud list'", args[0])
				}
			}
			repo, _, err := connect(cmd.Context())
			if err != nil {
				return err
			}
			found, err := repo.find(cmd.Context(), id)
			if err != nil {
				return err
			}
			return repo.checkOut(cmd.Context(), found)
		},
	}
}

// find returns a run, or for 0 the latest that has a result.
func (r repository) find(ctx context.Context, id uint64) (run, error) {
	if id == 0 {
		runs, err := r.runs(ctx, defaultRuns)
		if err != nil {
			return run{}, err
		}
		if at := slices.IndexFunc(runs, func(one run) bool { return one.Branch != "" || one.PullRequest != nil }); at >= 0 {
			return runs[at], nil
		}
		return run{}, errors.New("no recent run has a result; see 'cinch cloud list'")
	}
	var found apiRun
	err := r.get(ctx, fmt.Sprint("actions/runs/", id), &found)
	if errors.Is(err, errNotFound) || err == nil && !strings.HasPrefix(found.Path, workflowPath) {
		return run{}, fmt.Errorf("cinch has no run %d in %s; see 'cinch cloud list'", id, r.NameWithOwner)
	} else if err != nil {
		return run{}, err
	}
	runs := []run{found.run()}
	err = r.addResults(ctx, runs)
	return runs[0], err
}

// checkOut forces nothing, so git refuses what would lose local changes or commits.
// It does without gh pr checkout, which overwrites ignored files.
func (r repository) checkOut(ctx context.Context, found run) error {
	ref := "refs/heads/" + found.Branch
	if found.Branch == "" && found.PullRequest == nil {
		return fmt.Errorf("the run %d has no result; its status is %s: %s", found.ID, found.Status, found.URL)
	} else if found.Branch == "" {
		ref = fmt.Sprintf("refs/pull/%d/head", found.PullRequest.Number)
	}
	branch, remote := job.Branch(found.ID, found.attempt), r.remote(ctx)
	const keepIgnored = "--no-overwrite-ignore"
	steps := [][]string{{"switch", keepIgnored, branch}, {"merge", keepIgnored, "--ff-only", "FETCH_HEAD"}}
	if _, err := program(ctx, nil, "git", "rev-parse", "--quiet", "--verify", "refs/heads/"+branch); err != nil {
		steps = [][]string{
			{"switch", keepIgnored, "--create", branch, "FETCH_HEAD"},
			{"config", "branch." + branch + ".remote", remote},
			{"config", "branch." + branch + ".merge", ref},
		}
	}
	for _, args := range slices.Insert(steps, 0, []string{"fetch", "--", remote, ref}) {
		if _, err := program(ctx, nil, "git", args...); err != nil {
			return err
		}
	}
	cli.Notice(fmt.Sprintf("checked out the run %d (%s): %s", found.ID, found.Status, cli.OneLine(found.Title, 80)))
	return nil
}

// remote prefers one of the user's own to the address, since that has their way of signing in.
func (r repository) remote(ctx context.Context) string {
	remotes, _ := program(ctx, nil, "git", "config", "--get-regexp", `^remote\..*\.url$`)
	for line := range strings.SplitSeq(string(remotes), "\n") {
		key, address, _ := strings.Cut(line, " ")
		address = strings.TrimSuffix(strings.TrimSuffix(strings.ReplaceAll(address, ":", "/"), "/"), ".git")
		if strings.HasSuffix(strings.ToLower(address), strings.ToLower(r.host+"/"+r.NameWithOwner)) {
			return strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")
		}
	}
	return r.URL
}
