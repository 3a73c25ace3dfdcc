package job

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"cinch/internal/event"
)

// A report is how a run has ended, for the files in text/.
type report struct {
	result
	Request request
	// Branch and PullRequest are set once they exist.
	Branch, PullRequest string
	// Failure is this job's own.
	Failure error
}

func (report) RunURL() string { return repositoryURL() + "/actions/runs/" + os.Getenv("GITHUB_RUN_ID") }

func (r report) Tokens() int { return r.Usage.Input + r.Usage.Output }

func (r report) LeftOutLines() string { return strings.Join(r.LeftOut, "\n") }

// publish always reports. It fails unless the agent was done, so that the run's status says so.
func publish(ctx context.Context, r request) error {
	rep := report{Request: r}
	rep.Failure = rep.deliver(ctx)
	err := errors.Join(rep.Failure, tell(ctx, r, render("report.md", rep)))
	switch {
	case err != nil:
		return err
	case rep.Reason != event.Done:
		return errors.New("the agent has not finished; the run's summary says why")
	case rep.PullRequest == "":
		say("there is no change to publish")
	default:
		say("opened %s", rep.PullRequest)
	}
	return nil
}

// deliver pushes even unfinished work, and opens a pull request only for finished work.
func (r *report) deliver(ctx context.Context) (err error) {
	if status := os.Getenv("WORK_RESULT"); status != "success" {
		return fmt.Errorf("the agent's job has left no result; its status is: %s", status)
	}
	if r.result, err = loadResult(); err != nil || len(r.Patch) == 0 {
		return err
	}
	isPushed, leftOut, err := push(ctx, r.Patch)
	if r.LeftOut = append(leftOut, r.LeftOut...); !isPushed {
		return err
	}
	if r.Branch = ownBranch(); r.Reason != event.Done {
		return nil
	}
	var opened struct {
		URL string `json:"html_url"`
	}
	pull := map[string]string{"title": r.Request.Title, "head": r.Branch, "base": os.Getenv("GITHUB_REF_NAME"), "body": render("pull.md", r)}
	if r.Request.Issue != 0 { // whose title anyone may have written
		pull["title"] = defused(r.Request.Title)
	}
	if err = call(ctx, endpoint("/pulls"), pull, &opened); err == nil {
		r.PullRequest = opened.URL
		return nil
	}
	if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusForbidden {
		err = fmt.Errorf("%w\nIn Settings > Actions > General, allow GitHub Actions to create pull requests", err)
	}
	return fmt.Errorf("cannot open the pull request: %w", err)
}
