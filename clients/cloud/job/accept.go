package job

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

// readingTime is how long before a request an edit counts as one that its sender has not seen.
const readingTime = 5 * time.Minute

// accept sets the step's outputs if a maintainer has asked. They hold nothing but true or false.
func accept(ctx context.Context, r request) error {
	if r.Ignored != "" {
		say("not started: %s", r.Ignored)
		return nil
	}
	if may, err := mayWrite(ctx, r.Sender); err != nil {
		return fmt.Errorf("cannot check the permission of %s: %w", r.Sender, err)
	} else if !may {
		say("not started: %s cannot write to this repository", r.Sender)
		return nil
	}
	if os.Getenv("GITHUB_REF_TYPE") != "branch" {
		return errors.New("not started: a pull request needs a branch as its base, not a tag")
	}
	if edited, err := isEditedUnseen(ctx, r); err != nil {
		return fmt.Errorf("cannot check the issue's edits: %w", err)
	} else if edited {
		return errors.Join(errors.New("not started: the issue has just been edited"), tell(ctx, r, render("edited.md", readingTime.Minutes())))
	}
	say("started by %s", r.Sender)
	return appendTo("GITHUB_OUTPUT", fmt.Sprintf("accepted=true\nlog=%t\n", r.WantsLog))
}

// mayWrite asks the API, because an event's author_association is MEMBER or COLLABORATOR for
// people who can only read, and those who triage can label.
func mayWrite(ctx context.Context, login string) (bool, error) {
	var reply struct{ Permission string }
	err := call(ctx, endpoint("/collaborators/%s/permission", url.PathEscape(login)), nil, &reply)
	if refused, ok := errors.AsType[refusal](err); ok && refused.status == http.StatusNotFound {
		return false, nil
	}
	return reply.Permission == "admin" || reply.Permission == "write", err
}

// isEditedUnseen reports whether someone else has changed the issue's title or body since the
// sender can be supposed to have read them. The event may hold the changed text.
func isEditedUnseen(ctx context.Context, r request) (bool, error) {
	if r.Issue == 0 {
		return false, nil
	}
	type edit struct {
		At time.Time
		By struct{ Login string }
	}
	var reply struct {
		Errors []struct{ Message string }
		Data   struct {
			Repository struct {
				Issue *struct {
					edit
					Renames struct{ Nodes []edit }
				}
			}
		}
	}
	owner, name, _ := strings.Cut(os.Getenv("GITHUB_REPOSITORY"), "/")
	query := map[string]any{"query": render("edits.graphql", nil), "variables": map[string]any{"owner": owner, "name": name, "number": r.Issue}}
	err := call(ctx, os.Getenv("GITHUB_GRAPHQL_URL"), query, &reply)
	issue := reply.Data.Repository.Issue
	if err != nil {
		return false, err
	} else if issue == nil || len(reply.Errors) > 0 {
		return false, fmt.Errorf("GitHub answered %v", reply.Errors)
	}
	return slices.ContainsFunc(append(issue.Renames.Nodes, issue.edit), func(e edit) bool {
		return e.At.After(r.Time.Add(-readingTime)) && e.By.Login != r.Sender
	}), nil
}
