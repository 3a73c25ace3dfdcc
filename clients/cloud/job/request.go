package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"cinch/internal/cli"
)

const (
	label         = "cinch"
	maxTitleBytes = 120
)

// A request is what an event asks for, in the words that it had at that moment.
type request struct {
	// Ignored says why the event is no request at all.
	Ignored string
	Sender  string
	Time    time.Time
	// Issue is 0 for a task that was handed over directly.
	Issue int
	Title string
	// Task is in the sender's words, and Body in those of whoever wrote the issue.
	Task, Body string
	WantsLog   bool
}

type payload struct {
	Action string
	Sender struct{ Login, Type string }
	Label  struct{ Name string }
	Issue  struct {
		Number             int
		Title, Body, State string
		UpdatedAt          time.Time `json:"updated_at"`
		PullRequest        *struct{} `json:"pull_request"`
	}
	Comment struct {
		Body      string
		CreatedAt time.Time `json:"created_at"`
	}
	Inputs struct {
		Task, Title string
		Log         any
	}
}

func readRequest() (request, error) {
	path := os.Getenv("GITHUB_EVENT_PATH")
	if path == "" || os.Getenv("RUNNER_TEMP") == "" {
		return request{}, errors.New("this command is a step of the workflow, and runs only in GitHub Actions")
	}
	var p payload
	data, err := os.ReadFile(path)
	if err = cmp.Or(err, json.Unmarshal(data, &p)); err != nil {
		return request{}, fmt.Errorf("cannot read the event: %w", err)
	}
	return p.request(os.Getenv("GITHUB_EVENT_NAME")), nil
}

func (p payload) request(event string) request {
	r := request{Sender: p.Sender.Login, Issue: p.Issue.Number, Title: visible(p.Issue.Title), Body: withoutComments(visible(p.Issue.Body))}
	switch {
	case p.Sender.Type != "User":
		r.Ignored = "a bot has sent it"
	case event == "workflow_dispatch":
		r.Task, r.WantsLog = strings.ReplaceAll(p.Inputs.Task, "\x00", ""), fmt.Sprint(p.Inputs.Log) == "true"
		r.Title = visible(cmp.Or(strings.TrimSpace(p.Inputs.Title), Title(r.Task)))
		if strings.TrimSpace(r.Task) == "" {
			r.Ignored = "the task is empty"
		}
	case p.Issue.PullRequest != nil:
		r.Ignored = "it is about a pull request"
	case p.Issue.State != "open":
		r.Ignored = "the issue is closed"
	case event == "issues" && p.Action == "labeled" && strings.EqualFold(p.Label.Name, label):
		r.Time = p.Issue.UpdatedAt
	case event == "issue_comment" && p.Action == "created":
		r.Time, r.Task = p.Comment.CreatedAt, withoutComments(visible(p.Comment.Body))
		// Nothing can quote the very start of a comment, or make it code.
		mention := regexp.MustCompile(`(?i)^[@/]cinch([ \t]+--log)?(?:$|[\s,:;!?)]|\.(?:$|\s))`).FindStringSubmatch(p.Comment.Body)
		if r.WantsLog = mention != nil && mention[1] != ""; mention == nil {
			r.Ignored = "the comment does not begin with @cinch or /cinch"
		}
	default:
		r.Ignored = "it is neither the label, a mention nor a task"
	}
	r.Title = cmp.Or(cli.OneLine(r.Title, maxTitleBytes), "Changes by cinch")
	return r
}

// Title is the first line of a task, less the marks of a heading.
func Title(task string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(task), "\n")
	if heading, ok := strings.CutPrefix(strings.TrimLeft(line, "#"), " "); ok {
		line = heading
	}
	return cli.OneLine(line, maxTitleBytes)
}
