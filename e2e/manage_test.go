//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cinch/internal/history"
)

func (p *project) sessions(flags ...string) (listed []history.Summary) {
	p.Helper()
	out, err := p.command("cinch", append([]string{"sessions", "--json"}, flags...)...).Output()
	must(p.T, err)
	must(p.T, json.Unmarshal(out, &listed))
	return listed
}

func (p *project) awaitStatus(status string) {
	p.Helper()
	eventually(p.T, "the session is "+status, func() bool { return p.sessions()[0].Status == status })
}

// background returns the session's id, and sees that the session does not outlive the test.
func (p *project) background(args ...string) string {
	p.Helper()
	var stderr strings.Builder
	cmd := p.command("cinch", append([]string{"run", "--background"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		p.Fatalf("%v: %s", err, &stderr)
	}
	id := strings.TrimSpace(string(out))
	p.Cleanup(func() { _ = p.command("cinch", "stop", id).Run() })
	return id
}

func (p *project) logPath(id string) string {
	return filepath.Join(p.home, ".local/state/cinch/sessions", id+".jsonl")
}

func TestSessionsAreListedRenamedForkedExportedAndDeleted(t *testing.T) {
	p := newProject(t, map[string]string{"a.md": "```\n</details>\n"})
	model := p.model(steps(
		of("</request>\n", says("\"Reading a file.\"\nmore")), calls("read_file", object{"filePath": "a.md"}), says("first answer"),
		says("second answer"), says("other answer"), says("moved answer")))
	p.cinch(0, "run", "--fast-model", "quick", "first <b>request</b>")
	p.cinch(0, "call", "list_dir", `{"path": "."}`)
	p.cinch(0, "run", "--continue", "second request")
	listed := p.sessions()
	if len(listed) != 1 || listed[0].Title != "Reading a file" || listed[0].Status != "done" || len(p.sessions("--all")) != 2 {
		t.Fatalf("listed %+v", listed)
	}
	id := listed[0].ID
	p.cinch(0, "sessions", "rename", id[len(id)-6:], "My", "\x1b[2Jtitle")
	if out := p.cinch(0, "sessions"); !strings.Contains(out, "title") || strings.Contains(out, "\x1b") {
		t.Errorf("it lists %q", out)
	}
	p.shows(p.cinch(0, "sessions", "export"), "## Request 1\n\n> first &lt;b&gt;", "````\n1:```\n2:</details>\n````", "## Request 2", "second answer")
	p.shows(p.cinch(0, "sessions", "show"), "2  ", "second request")

	fork := strings.TrimSpace(p.cinch(0, "sessions", "fork", id, "--before", "2"))
	p.cinch(0, "run", "--resume", fork, "another way")
	if last := requestsTo(model)[4]; !last.has("first answer") || last.has("second") {
		t.Errorf("the fork sent %s", last.body)
	}
	p.cinch(0, "sessions", "delete", fork)
	p.sh("! grep -r " + fork + " ~")
	p.shows(p.cinch(1, "run", "--resume", fork, "x"), "there is no session")

	must(t, os.Rename(p.dir, p.dir+"-renamed"))
	p.dir += "-renamed"
	p.cinch(0, "run", "--resume", id, "go on")
	if last := requestsTo(model)[5]; !last.has("second answer") || !strings.Contains(last.last(), p.dir) || len(p.sessions()) != 1 {
		t.Errorf("after the move it sent %s", last.body)
	}
}

func TestABackgroundSessionWaitsIsSteeredAndQueued(t *testing.T) {
	p := newProject(t, nil)
	p.shows(p.cinch(1, "run", "--background", "task"), "no model is set")
	ask := calls("ask_questions", object{"questions": []object{{"question": "Colour?", "options": []string{"red", "blue"}}}}, "steering words")
	ask["reject"] = []string{"queued words"}
	p.model(steps(runs("touch a"), ask, says("first answer", `"blue"`), says("second answer", "queued words")))
	id := p.background("task")
	p.awaitStatus("waiting")
	p.shows(p.cinch(1, "run", "--resume", id, "x"), "still running")
	p.shows(p.cinch(1, "sessions", "delete", id), "still running")
	p.cinch(0, "send", id, "--queue", "queued words")
	p.cinch(0, "send", id, "steering words")
	p.shows(p.cinch(3, "attach"), "touch a", "still waits")
	p.shows(p.sh("CINCH_AGENT=1 cinch attach 2>&1 || true"), "an agent's command cannot")
	p.holds("a", "")
	p.shows(p.sh("printf 'y\\n2\\n' | cinch attach"), "Colour?", "first answer", "second answer")
	p.sh("test -e a")
	p.awaitStatus("done")
}

func TestStopEndsASessionAndItsCommands(t *testing.T) {
	p := newProject(t, nil)
	p.model(steps(delegates("child", ""), of("child", runs("echo $$ > pid; exec sleep 100")), says("ok", "Interrupted")))
	id := p.background("--permission", "bypass", "task")
	eventually(t, "the command runs", func() bool { return p.command("test", "-s", "pid").Run() == nil })
	p.cinch(0, "send", id, "--queue", "never sent")
	p.cinch(0, "stop")
	p.sh("! kill -0 $(cat pid)")
	if status := p.sessions()[0].Status; status != "interrupted" {
		t.Errorf("it is %s", status)
	}
	p.shows(p.cinch(130, "attach", id), "not sent")
	p.cinch(0, "run", "--continue", "go on")
}

func TestTwentyBackgroundSessionsAllFinish(t *testing.T) {
	p := newProject(t, nil)
	var script []any
	for i := range 20 {
		task := fmt.Sprintf("task %d.", i)
		script = append(script, of(task, creates(fmt.Sprint(i))), of(task, runs(fmt.Sprintf("cp %d %[1]d.copy", i))), of(task, says("finished "+task)))
	}
	p.model(steps(script...))
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			task := fmt.Sprintf("task %d.", i)
			p.shows(p.cinch(0, "attach", p.background("--permission", "bypass", task)), "finished "+task)
			p.holds(fmt.Sprintf("%d.copy", i), "made\n")
		})
	}
	all.Wait()
}

// Each request must be valid, and hold all that any earlier one held.
func TestAKillAtAnyMomentLosesNoCompletedStep(t *testing.T) {
	p := newProject(t, map[string]string{"a": "a"})
	var mu sync.Mutex
	var longest []string
	rounds := 0
	p.react(func(r request) reply {
		mu.Lock()
		defer mu.Unlock()
		if r.has("child task") && !r.has("the parent") {
			return reply{text: "child answer"}
		}
		var now []string
		for _, m := range r.Messages {
			now = append(now, m.Role+fmt.Sprint(m.Content))
		}
		shared := min(len(now), len(longest))
		if calls, results := bytes.Count(r.body, []byte(`"tool_calls"`)), bytes.Count(r.body, []byte(`"tool_call_id"`)); calls != results ||
			strings.Join(now[:shared], "") != strings.Join(longest[:shared], "") || len(now) < len(longest) && strings.HasSuffix(r.last(), "finish") {
			t.Errorf("a request has %d calls, %d results and %d messages, after one with %d", calls, results, len(now), len(longest))
		}
		if len(now) > len(longest) {
			longest = now
		}
		rounds++
		return []reply{
			{tool: "create_file", arguments: object{"filePath": fmt.Sprint("f", rounds), "content": "x"}},
			{tool: "run_in_terminal", arguments: object{"command": fmt.Sprint("touch g", rounds)}},
			{tool: "run_subagent", arguments: object{"prompt": "child task", "description": fmt.Sprint(rounds)}},
			{text: "done"},
		}[max(rounds%3, 3*strings.Count(r.last(), "finish"))]
	})
	asked := func() int {
		mu.Lock()
		defer mu.Unlock()
		return rounds
	}
	p.cinch(0, "run", "the parent: finish")
	log, random := p.logPath(p.sessions()[0].ID), rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		cmd := p.command("cinch", "run", "--continue", "--permission", "bypass", "--context-window", "10000000", "go on")
		before := asked()
		if must(t, cmd.Start()); i%4 > 0 { // the others are killed as they start
			eventually(t, "it asks", func() bool { return asked() > before })
		}
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		must(t, cmd.Process.Kill())
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			t.Fatalf("run %d ended by itself: %v", i, cmd.ProcessState)
		}
		if i%20 == 0 {
			p.sh(fmt.Sprintf(`printf '%s' >> %s`, []string{`{"seq":`, `\0\0\0`, `{"a\0\n\n`}[i/20%3], log))
		}
	}
	p.shows(p.cinch(0, "run", "--continue", "--context-window", "10000000", "finish"), "done")
}

// A limit on the size of files fails a write as a full disk does, at another point of the log each time.
func TestAFullDiskLosesNoCompletedStep(t *testing.T) {
	p := newProject(t, map[string]string{"a": "first\n"})
	p.react(func(r request) reply {
		if calls, results := bytes.Count(r.body, []byte(`"tool_calls"`)), bytes.Count(r.body, []byte(`"tool_call_id"`)); calls != results || r.has("finish now") {
			return reply{text: fmt.Sprint(calls-results, " are open")}
		}
		return reply{tool: "run_in_terminal", arguments: object{"command": fmt.Sprintf("echo %d >> a", r.round)}}
	})
	for blocks := 30; blocks < 50; blocks += 3 {
		p.shows(p.sh(fmt.Sprintf("ulimit -f %d; ! cinch run --permission bypass go 2>&1", blocks)), "file too large")
		p.shows(p.cinch(0, "run", "--continue", "finish now"), "0 are open")
		p.cinch(0, "undo", "--yes")
		p.holds("a", "first\n")
	}
}

// The fixture is never rewritten: every later release must open it.
func TestALogOfFormatOneOpens(t *testing.T) {
	p := newProject(t, nil)
	fixture, err := os.ReadFile("testdata/session-1.jsonl")
	must(t, err)
	p.write("../home/.local/state/cinch/sessions/fixture.jsonl", string(fixture))
	if listed := p.sessions("--all"); len(listed) != 1 || listed[0].Title != "The fixture" || listed[0].Status != "interrupted" || listed[0].Usage.Input != 1500 {
		t.Errorf("listed %+v", listed)
	}
	p.shows(p.cinch(0, "sessions", "export", "fixture"), "Request 2", "taken back", "line\u2028separator")
	model := p.model(steps(says("ok", "Interrupted")))
	p.cinch(0, "run", "--resume", "fixture", "go on")
	if r := requestsTo(model)[0]; !r.has("THE SUMMARY") || !r.has("kept request") || r.has("dropped request") || r.has("OLD RESULT") || r.offers("create_file") {
		t.Errorf("it sent %s", r.body)
	}
}
