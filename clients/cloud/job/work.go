package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/history"
	"cinch/internal/proc"
)

const (
	defaultMaxTokens = "5000000"
	// stopTime is for cinch to end its commands and servers.
	stopTime = 10 * time.Second
)

// work succeeds whenever it has saved a result, whatever that says. It prints nothing that
// the agent has said or seen, since the job's output is as public as the repository.
func work(ctx context.Context, r request, limit time.Duration, flags []string) error {
	tree, err := watchTree(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	res, session := runAgent(limited, r, flags)
	if res.Reason != event.Done && errors.Is(limited.Err(), context.DeadlineExceeded) {
		res.Reason, res.Error = event.OutOfBudget, fmt.Sprintf("the time limit of %s has passed", limit)
	}
	if r.WantsLog && session != "" {
		log, err := os.ReadFile(history.Path(session))
		if err = cmp.Or(err, os.MkdirAll(temporary(logFolder), 0o700), os.WriteFile(temporary(logFolder, session+".jsonl"), log, 0o600)); err != nil {
			say("the log is not saved: %v", err)
		}
	}
	if res.Patch, res.LeftOut, err = tree.patch(ctx, modelKeys()); err != nil {
		res.Reason, res.Error = event.Failed, "its changes are dropped: "+err.Error()
	}
	res.Summary, res.Error = cli.Prefix(res.Summary, 2*maxQuoteBytes), cli.Prefix(res.Error, maxQuoteBytes)
	say("%s, after %d tokens; the patch has %s", res.Reason, res.Usage.Input+res.Usage.Output, cli.Count(len(res.Patch), "byte"))
	return res.save()
}

// runAgent gives cinch a fixed prompt. The request goes in on stdin, where an @path attaches
// no file and a /name runs no prompt file.
func runAgent(ctx context.Context, r request, flags []string) (res result, session string) {
	binary, err := proc.Sibling("cinch")
	if err != nil {
		return result{Reason: event.Failed, Error: err.Error()}, ""
	}
	isSandboxed := !strings.EqualFold(os.Getenv("CINCH_SANDBOX"), "off")
	prompt := render("prompt.md", map[string]bool{"IsIssue": r.Issue != 0, "IsSandboxed": isSandboxed})
	cmd := exec.CommandContext(ctx, binary, slices.Concat(agentFlags(isSandboxed), flags, []string{"--", prompt})...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = agentEnv(), strings.NewReader(render("request.md", r)), &stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, stopTime
	events, err := cmd.StdoutPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		return result{Reason: event.Failed, Error: err.Error()}, ""
	}
	state, session := follow(events)
	err = cmd.Wait()

	res = result{Reason: event.Failed, Usage: state.Usage}
	if agent := state.Agents[event.MainAgent]; agent != nil && agent.Stop != nil {
		res.Reason, res.Summary, res.Error = agent.Stop.Reason, agent.Stop.Answer, agent.Stop.Error
	} else {
		res.Error = cmp.Or(stderr.String(), fmt.Sprint(err))
	}
	return res, session
}

// agentFlags keep the file tools from the runner's own files, and from the config of the git
// that afterwards makes the patch.
func agentFlags(isSandboxed bool) []string {
	flags := []string{"run", "--json", "--permission=autopilot", "--root=.", "--deny=write:.git", "--max-tokens=" + cmp.Or(os.Getenv("CINCH_MAX_TOKENS"), defaultMaxTokens)}
	for flag, variable := range map[string]string{"--max-cost=": "CINCH_MAX_COST", "--verify=": "CINCH_VERIFY"} {
		if value := os.Getenv(variable); value != "" {
			flags = append(flags, flag+value)
		}
	}
	if isSandboxed {
		flags = append(flags, "--sandbox")
	}
	return flags
}

// agentEnv lacks the variables through which a command speaks to the runner or to GitHub.
func agentEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "ACTIONS_") || name == "GH_TOKEN"
	})
}

func follow(events io.Reader) (state event.State, session string) {
	for decoder, rounds := json.NewDecoder(events), 0; ; {
		var e event.Event
		if decoder.Decode(&e) != nil {
			_, _ = io.Copy(io.Discard, events)
			return state, session
		}
		if e.Seq == 0 || !e.IsWhole() {
			continue
		}
		switch state.Apply(e); {
		case e.Type == event.TypeSession:
			session = e.Session.ID
		case e.Type == event.TypeMessage && e.Message.Role == event.Assistant:
			rounds++
			say("round %d: %s", rounds, cli.Count(len(e.Message.Calls), "call"))
		}
	}
}

// modelKeys returns the keys' values, except for placeholders too short to be one.
func modelKeys() (keys []string) {
	const leastKeyBytes = 12
	others := proc.EnvWithoutKeys()
	for _, entry := range os.Environ() {
		if _, value, _ := strings.Cut(entry, "="); !slices.Contains(others, entry) && len(strings.TrimSpace(value)) >= leastKeyBytes {
			keys = append(keys, strings.TrimSpace(value))
		}
	}
	return keys
}
