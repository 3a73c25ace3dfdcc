//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"cinch/internal/client"
	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/scripted"
)

func (p *project) model(script string) *scripted.Model {
	model, err := scripted.Start([]byte(script))
	must(p.T, err)
	p.Cleanup(func() {
		if unused := model.Close(); unused > 0 {
			p.Errorf("%d steps of the model's script were never asked for", unused)
		}
	})
	p.env = append(p.env, "CINCH_MODEL=scripted", "OPENAI_BASE_URL="+model.URL)
	return model
}

func runStep(when, command string) string {
	step, _ := json.Marshal(scripted.Step{When: when, Calls: []scripted.Call{{Name: "run_in_terminal", Args: fmt.Appendf(nil, `{"command": %q}`, command)}}})
	return string(step)
}

const delegateStep = `{"calls": [{"name": "run_subagent", "args": {"prompt": "child", "description": "helper"}}]}`

func TestServe(t *testing.T) {
	p := newProject(t, nil)
	model := p.model("[" + strings.Join([]string{
		delegateStep, runStep("child", "touch one"), `{"when": "child", "text": "touched"}`,
		runStep("", "touch one"), runStep("", "touch two"), `{"expect": ["the user declined"], "text": "first answer"}`,
		runStep("", "touch three"), `{"expect": ["interrupted", "third"], "text": "third answer"}`,
	}, ",") + "]")
	cmd := p.command("cinch", "serve")
	stdout, _ := cmd.StdoutPipe()
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	var endpoint event.Endpoint
	must(t, json.NewDecoder(stdout).Decode(&endpoint))
	session := client.Session{Socket: endpoint.Socket, Token: endpoint.Token}
	send := func(command event.Command) error { return session.Send(t.Context(), command) }

	if err := (client.Session{Socket: endpoint.Socket, Token: "guess"}).Send(t.Context(), event.Command{Action: event.Shutdown}); err == nil {
		t.Fatal("a wrong token was taken")
	}
	must(t, send(event.Command{Action: event.Prompt, Text: "first"}))
	var story []string
	var logged int
	for e, err := range session.Stream(t.Context(), event.Command{Action: event.Follow}) {
		must(t, err)
		logged = max(logged, e.Seq)
		switch e.Type {
		case event.TypeApproval:
			story = append(story, e.Agent+" asks for "+e.Judged.Allow[0])
			if send(event.Command{Action: event.Prompt, Text: "too early"}) == nil {
				t.Error("a second turn started")
			}
			if strings.HasSuffix(e.Judged.Allow[0], "three") {
				must(t, send(event.Command{Action: event.Cancel}))
				continue
			}
			answer := event.Command{Action: event.Respond, Answer: &event.Answer{To: e.Seq, Accepted: e.Agent != "main", Scope: config.ForSession}}
			if must(t, send(answer)); send(answer) == nil {
				t.Error("a second answer was taken")
			}
		case event.TypeStop:
			story = append(story, fmt.Sprint(e.Agent, " ", e.Stop.Reason, " ", e.Stop.Answer))
			if next, ok := map[int]event.Command{4: {Action: event.Prompt, Text: "second"}, 6: {Action: event.Prompt, Text: "third"}, 7: {Action: event.Shutdown}}[len(story)]; ok {
				must(t, send(next))
			}
		}
	}
	must(t, cmd.Wait())
	want := "agent-1 asks for exec:touch one|agent-1 done touched|main asks for exec:touch two|main done first answer|" +
		"main asks for exec:touch three|main interrupted |main done third answer"
	if got := strings.Join(story, "|"); got != want || p.sh("ls") != "one\n" {
		t.Errorf("got %s, and the files %s", got, p.sh("ls"))
	}
	if _, err := os.Stat(endpoint.Socket); err == nil {
		t.Error("the socket is still there")
	}

	// The file alone yields the context of the last request.
	file, err := os.ReadFile(endpoint.Log)
	must(t, err)
	var state event.State
	for line := range strings.Lines(string(file)) {
		var e event.Event
		must(t, json.Unmarshal([]byte(line), &e))
		state.Apply(e)
	}
	var last struct{ Messages []any }
	requests := model.Requests()
	must(t, json.Unmarshal(requests[len(requests)-1], &last))
	if main := state.Agents["main"]; main.Last != logged || len(main.Messages) != len(last.Messages) || len(state.Open) > 0 {
		t.Errorf("the log has %d messages up to event %d of %d; the request had %d", len(main.Messages), main.Last, logged, len(last.Messages))
	}
}

func TestInterruptLeavesNothing(t *testing.T) {
	for signal, wantStatus := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			p := newProject(t, nil)
			script, count := hydra()
			p.model("[" + delegateStep + "," + runStep("child", "echo $PPID >> pids\n"+script) + "]")
			cmd := p.command("cinch", "run", "--permission", "bypass", "go")
			must(t, cmd.Start())
			allGone := p.awaitHydra(count + 1)
			must(t, cmd.Process.Signal(signal))
			if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); !ok || exit.ExitCode() != wantStatus {
				t.Errorf("it ended with %v", exit)
			}
			if signal == syscall.SIGINT && !allGone() {
				t.Error("cinch ended before its processes")
			}
			eventually(t, "they have all gone", allGone)
		})
	}
}

func TestUnreachableModel(t *testing.T) {
	p := newProject(t, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	p.env = append(p.env, "CINCH_MODEL=m", "OPENAI_BASE_URL=http://"+listener.Addr().String()+"/v1")
	out, err := p.command("cinch", "run", "go").CombinedOutput()
	if err == nil || !strings.HasPrefix(string(out), "cinch: cannot reach the model at http://") || strings.Count(string(out), "\n") != 1 {
		t.Errorf("%v: %s", err, out)
	}
}

func TestSubagentUnderForeignClient(t *testing.T) {
	for _, revision := range []string{oldRevision, newRevision} {
		t.Run(revision, func(t *testing.T) {
			p := newProject(t, nil)
			task := object{"prompt": "child", "description": "helper"}
			p.connect("subagent").call("run_subagent", task).fails("no model is set")

			p.model("[" + strings.Join([]string{
				runStep("", "touch one"), runStep("", "touch two"), runStep("", "mkdir three"), `{"expect": ["Denied"], "text": "did two"}`,
				runStep("", "touch four"), `{"expect": ["this client cannot ask"], "text": "halfway", "calls": [{"name": "list_dir", "args": {"path": "."}}]}`,
				`{"status": 400, "raw": "no more"}`,
			}, ",") + "]")
			w := (&wire{project: p, revision: revision, answer: accept}).start("subagent", "--deny", "exec:mkdir")
			w.call("run_subagent", task).is("did two")
			if len(w.asked) != 2 || !strings.Contains(w.asked[0], `subagent "helper"`) || len(w.progress) != 3 {
				t.Errorf("asked %q, reported %q", w.asked, w.progress)
			}
			p.connect("subagent").call("run_subagent", task).fails("stopped before it was done", "no more", "halfway")
			if got := p.sh("ls"); got != "one\ntwo\n" {
				t.Errorf("it made %s", got)
			}
		})
	}
}

// Each child waits for the other, so they finish only if they run at once.
func TestChildrenRunInParallel(t *testing.T) {
	p := newProject(t, nil)
	p.sh("mkfifo pipe")
	p.model(`[{"calls": [{"name": "run_subagent", "args": {"prompt": "reader", "description": "a"}}, {"name": "run_subagent", "args": {"prompt": "writer", "description": "b"}}]},` +
		runStep("reader", "cat pipe") + "," + runStep("writer", "echo met > pipe") + `,
		{"when": "reader", "expect": ["met"], "text": "read"}, {"when": "writer", "text": "wrote"}, {"expect": ["read\nwrote"], "text": "ok"}]`)
	p.sh("cinch run --permission bypass go")
}
