package job

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"
)

const apiTimeout = time.Minute

// A refusal is an answer of GitHub's API other than success.
type refusal struct {
	status  int
	Message string
}

func (r refusal) Error() string { return fmt.Sprintf("GitHub answered %d: %s", r.status, r.Message) }

func endpoint(format string, args ...any) string {
	return os.Getenv("GITHUB_API_URL") + "/repos/" + os.Getenv("GITHUB_REPOSITORY") + fmt.Sprintf(format, args...)
}

// call posts body to the API with the job's token, or gets if body is nil.
func call(ctx context.Context, url string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		data, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("GITHUB_TOKEN"))
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := refusal{status: response.StatusCode}
		_ = json.NewDecoder(response.Body).Decode(&refused)
		return refused
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// tell puts a report on the run's page, and on the issue if there is one.
func tell(ctx context.Context, r request, report string) error {
	if err := appendTo("GITHUB_STEP_SUMMARY", report); err != nil || r.Issue == 0 {
		return err
	}
	if err := call(ctx, endpoint("/issues/%d/comments", r.Issue), map[string]string{"body": report}, &struct{}{}); err != nil {
		return fmt.Errorf("cannot comment on the issue: %w", err)
	}
	return nil
}
