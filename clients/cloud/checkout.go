package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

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
func (r repository) checkOut(ctx context.Context, found run) (err error) {
	switch {
	case found.PullRequest != nil:
		_, err = gh(ctx, nil, "pr", "checkout", strconv.Itoa(found.PullRequest.Number), r.flag())
	case found.Branch != "":
		if _, err = program(ctx, nil, "git", "fetch", "--", r.remote(ctx), "refs/heads/"+found.Branch); err == nil {
			err = switchTo(ctx, found.Branch)
		}
	default:
		return fmt.Errorf("the run %d has no result; its status is %s: %s", found.ID, found.Status, found.URL)
	}
	if err == nil {
		cli.Notice(fmt.Sprintf("checked out the run %d (%s): %s", found.ID, found.Status, cli.OneLine(found.Title, 80)))
	}
	return err
}

// switchTo brings a branch to the fetched commit, making it if need be.
func switchTo(ctx context.Context, branch string) error {
	if _, err := program(ctx, nil, "git", "rev-parse", "--quiet", "--verify", "refs/heads/"+branch); err != nil {
		_, err = program(ctx, nil, "git", "switch", "--create", branch, "FETCH_HEAD")
		return err
	}
	_, err := program(ctx, nil, "git", "switch", branch)
	if err == nil {
		_, err = program(ctx, nil, "git", "merge", "--ff-only", "FETCH_HEAD")
	}
	return err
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
