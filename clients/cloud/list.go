package cloud

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cinch/clients/cloud/job"
	"cinch/internal/cli"
)

const defaultRuns, pageSize, maxPages = 20, 100, 10

// A run is a run of the workflow, with what it has produced.
type run struct {
	ID    int64  `json:"id"`
	Title string `json:"title"`
	// Status is queued, running, done, failed or cancelled.
	Status  string    `json:"status"`
	Base    string    `json:"base"`
	Created time.Time `json:"created"`
	URL     string    `json:"url"`
	// Branch is set while it exists.
	Branch      string       `json:"branch,omitempty"`
	PullRequest *pullRequest `json:"pullRequest,omitempty"`

	attempt int
}

type pullRequest struct {
	Number int    `json:"number"`
	State  string `json:"state"`
	URL    string `json:"url"`
}

// An apiRun is a run as GitHub describes it.
type apiRun struct {
	ID                       int64
	Status, Conclusion, Path string
	Title                    string    `json:"display_title"`
	Base                     string    `json:"head_branch"`
	Created                  time.Time `json:"created_at"`
	URL                      string    `json:"html_url"`
	Attempt                  int       `json:"run_attempt"`
}

func (a apiRun) run() run {
	status := cmp.Or(map[string]string{"success": "done", "cancelled": "cancelled"}[a.Conclusion], "failed")
	if a.Status == "in_progress" {
		status = "running"
	} else if a.Status != "completed" {
		status = "queued"
	}
	return run{ID: a.ID, Title: a.Title, Status: status, Base: a.Base, Created: a.Created, URL: a.URL, attempt: a.Attempt}
}

func listCommand() *cobra.Command {
	var asJSON bool
	var limit int
	cmd := &cobra.Command{
		Use: "list", Short: "List the latest runs, with their status and pull request", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 || limit > pageSize {
				return cli.Usagef("--limit must be from 1 to %d", pageSize)
			}
			repo, _, err := connect(cmd.Context())
			if err != nil {
				return err
			}
			runs, err := repo.runs(cmd.Context(), limit)
			switch {
			case err != nil:
				return err
			case asJSON:
				return cli.PrintJSON(runs)
			case len(runs) == 0:
				cli.Notice(repo.NameWithOwner + " has no runs yet")
				return nil
			}
			return printRuns(runs)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print an array of objects")
	cmd.Flags().IntVar(&limit, "limit", defaultRuns, "list at most `N` runs")
	return cmd
}

func printRuns(runs []run) error {
	rows := [][]string{{"RUN", "STATUS", "STARTED", "RESULT", "TITLE"}}
	for _, r := range runs {
		result := cmp.Or(r.Branch, "-")
		if r.PullRequest != nil {
			result = fmt.Sprintf("#%d %s", r.PullRequest.Number, r.PullRequest.State)
		}
		rows = append(rows, []string{strconv.FormatInt(r.ID, 10), r.Status, r.Created.Local().Format("2006-01-02 15:04"), result, cli.OneLine(r.Title, 80)})
	}
	return cli.PrintTable(rows)
}

// runs returns the latest first. It passes over the skipped ones that every comment and label leaves.
func (r repository) runs(ctx context.Context, limit int) ([]run, error) {
	runs := []run{}
	for page, isLast := 1, false; len(runs) < limit && !isLast; page++ {
		if page > maxPages {
			cli.Notice(fmt.Sprintf("only the workflow's latest %d events were searched", maxPages*pageSize))
			break
		}
		var reply struct {
			Runs []apiRun `json:"workflow_runs"`
		}
		if err := r.get(ctx, fmt.Sprintf("actions/workflows/%s/runs?exclude_pull_requests=true&per_page=%d&page=%d", workflowName, pageSize, page), &reply); err != nil {
			return nil, err
		}
		for _, found := range reply.Runs {
			if found.Conclusion != "skipped" && len(runs) < limit {
				runs = append(runs, found.run())
			}
		}
		isLast = len(reply.Runs) < pageSize
	}
	return runs, r.addResults(ctx, runs)
}

// addResults looks up all the runs' branches and pull requests in one request.
func (r repository) addResults(ctx context.Context, runs []run) error {
	if len(runs) == 0 {
		return nil
	}
	var fields strings.Builder
	for i, one := range runs {
		fmt.Fprintf(&fields, `branch%d: ref(qualifiedName: "refs/heads/%s") {name} `+
			`pulls%[1]d: pullRequests(headRefName: "%[2]s", first: 10) {nodes {number state url isCrossRepository}} `, i, job.Branch(one.ID, one.attempt))
	}
	var reply map[string]struct {
		Name  string
		Nodes []struct {
			pullRequest
			IsCrossRepository bool
		}
	}
	err := r.query(ctx, fields.String(), &reply)
	for i := range runs {
		if reply[fmt.Sprint("branch", i)].Name != "" {
			runs[i].Branch = job.Branch(runs[i].ID, runs[i].attempt)
		}
		for _, pull := range reply[fmt.Sprint("pulls", i)].Nodes {
			if !pull.IsCrossRepository { // anyone can give a fork's branch that name
				pull.State = strings.ToLower(pull.State)
				runs[i].PullRequest = &pull.pullRequest
			}
		}
	}
	return err
}
