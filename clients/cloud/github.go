package cloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"cinch/internal/git"
	"cinch/internal/proc"
)

var errNotFound = errors.New("not found")

// A repository is the one on GitHub that gh takes the current folder for.
type repository struct{ URL, NameWithOwner, host string }

// connect finds the repository, and makes sure that it has the workflow.
func connect(ctx context.Context) (repo repository, isEnabled bool, err error) {
	out, err := gh(ctx, nil, "repo", "view", "--json", "url,nameWithOwner")
	if err = cmp.Or(err, json.Unmarshal(out, &repo)); err != nil {
		return repo, false, err
	}
	address, err := url.Parse(repo.URL)
	if err != nil {
		return repo, false, err
	}
	repo.host = address.Host
	var installed struct{ State string }
	err = repo.get(ctx, "actions/workflows/"+workflowName, &installed)
	if errors.Is(err, errNotFound) || installed.State == "deleted" {
		err = fmt.Errorf("%s does not have the workflow; run 'cinch cloud init', and push %s to the default branch", repo.NameWithOwner, workflowPath)
	}
	return repo, installed.State == "active", err
}

// flag names the repository to gh.
func (r repository) flag() string { return "--repo=" + r.host + "/" + r.NameWithOwner }

func (r repository) get(ctx context.Context, path string, reply any) error {
	out, err := gh(ctx, nil, "api", "--hostname", r.host, "repos/"+r.NameWithOwner+"/"+path)
	return cmp.Or(err, json.Unmarshal(out, reply))
}

// query asks GraphQL for fields of the repository.
func (r repository) query(ctx context.Context, fields string, reply any) error {
	owner, name, _ := strings.Cut(r.NameWithOwner, "/")
	body, _ := json.Marshal(map[string]string{"query": fmt.Sprintf("{repository(owner: %q, name: %q) {%s}}", owner, name, fields)})
	out, err := gh(ctx, body, "api", "--hostname", r.host, "graphql", "--input", "-")
	var whole struct{ Data struct{ Repository any } }
	whole.Data.Repository = reply
	return cmp.Or(err, json.Unmarshal(out, &whole))
}

func gh(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	const statusSignedOut = 4
	out, err := program(ctx, input, "gh", args...)
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("this needs gh, GitHub's command-line program, which is not on PATH; install it, and run 'gh auth login'")
	case !hasExited:
	case exit.ExitCode() == statusSignedOut || bytes.Contains(exit.Stderr, []byte("HTTP 401")):
		return nil, errors.New("gh is not signed in, or its token has expired; run 'gh auth login'")
	case bytes.Contains(exit.Stderr, []byte("HTTP 404")):
		return nil, fmt.Errorf("%w: %w", errNotFound, err)
	}
	return out, err
}

// A complaint is a program's failure, in its own words.
type complaint struct {
	*exec.ExitError
	name string
}

func (c complaint) Error() string {
	return c.name + ": " + cmp.Or(strings.TrimPrefix(string(bytes.TrimSpace(c.Stderr)), c.name+": "), c.ExitError.Error())
}

func (c complaint) Unwrap() error { return c.ExitError }

// program runs gh or git for the user, who has asked for it. gh is kept from colouring its JSON.
func program(ctx context.Context, input []byte, name string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdin = append(proc.EnvWithoutKeys(), "CLICOLOR_FORCE=0", "GH_FORCE_TTY=", "GH_PROMPT_DISABLED=1"), bytes.NewReader(input)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = complaint{exit, name}
	}
	return bytes.TrimSpace(out), err
}

func localRepo() (git.Repo, error) {
	dir, err := os.Getwd()
	repo, ok := git.Find(dir)
	if err == nil && !ok {
		err = errors.New("this folder is not in a git repository")
	}
	return repo, err
}
