//go:build unix

package hooks

import (
	"context"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cinch/internal/policy"
	"cinch/internal/proc"
)

// stubborn starts a child that ignores SIGTERM, and waits.
const stubborn = `trap 'echo > warned' TERM; (trap '' TERM; exec sleep 60) & echo $! > pid; wait`

func (p project) awaitPID() int {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if pid, err := strconv.Atoi(strings.TrimSpace(p.read("pid"))); err == nil {
			return pid
		}
	}
	p.Error("the hook has not started")
	return 1 << 30
}

func (p project) expectEnded() {
	pid := p.awaitPID()
	for deadline := time.Now().Add(20 * time.Second); syscall.Kill(pid, 0) == nil; time.Sleep(time.Millisecond) {
		if _, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil); time.Now().After(deadline) {
			p.Fatal("the hook's child lives")
		}
	}
}

func TestTimeoutEndsTheTree(t *testing.T) {
	for onFailure, want := range map[string]policy.Decision{"": policy.Ask, "block": policy.Deny} {
		p := newProject(t)
		o := p.with(teamFile, "PreToolUse", object{"command": stubborn, "timeout": 0.7, "onFailure": onFailure}).Fire(t.Context(), listing)
		if p.expectEnded(); o.Decision != want || o.Reason != "it did not end within 700ms" || p.read("warned") == "" {
			t.Errorf("%+v", o)
		}
	}
}

func TestCancellingEndsTheTreeAndTheCall(t *testing.T) {
	p := newProject(t)
	set := p.with(teamFile, "PreToolUse", object{"command": stubborn}, object{"command": "echo > second"})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { p.awaitPID(); cancel() }()
	if o := set.Fire(ctx, listing); o.Decision != policy.Deny || p.read("second") != "" {
		t.Errorf("%+v", o)
	}
	set.Close()
	p.expectEnded()
}

func TestUnreadInputAndABackgroundChild(t *testing.T) {
	p := newProject(t)
	set := p.with(claudeFile, "UserPromptSubmit", object{"command": "sleep 60 <&0 & echo $! > pid; yes | head -c 100000"})
	o := set.Fire(t.Context(), Event{Kind: UserPromptSubmit, Text: strings.Repeat("x", 1<<20)})
	if err := syscall.Kill(p.awaitPID(), syscall.SIGKILL); err != nil {
		t.Error("the child was not left alone:", err)
	}
	if o.Notices != nil || !strings.HasPrefix(o.Context, "y\n") || !strings.HasSuffix(o.Context, "is cut.]") || len(o.Context) > maxTextBytes+100 {
		t.Errorf("%d bytes, %q", len(o.Context), o.Notices)
	}
}

func TestAsyncAndOnce(t *testing.T) {
	p := newProject(t)
	set := p.with(claudeFile, "PreToolUse", object{"command": "echo ran >> runs; exit 2", "async": true, "once": true})
	for range 2 {
		if o := set.Fire(t.Context(), listing); o.Decision != "" {
			t.Errorf("%+v", o)
		}
	}
	if set.Close(); p.read("runs") != "ran\n" {
		t.Errorf("the runs are %q", p.read("runs"))
	}
}

func TestEnvironmentAndFolder(t *testing.T) {
	p := newProject(t)
	proc.AddKeys("HOOK_TEST_KEY")
	for _, name := range []string{"OPENAI_API_KEY", "CINCH_INPUT_X", "HOOK_TEST_KEY"} {
		t.Setenv(name, "hush-hush")
	}
	t.Setenv("PLAIN", "p")
	p.put("sub/file", "")
	env := object{"A": "$OPENAI_API_KEY${env:CINCH_INPUT_X}${HOOK_TEST_KEY:-none}", "B": "$PLAIN/${PLAIN}$", "C": 5, proc.AgentVariable: ""}
	set := p.with(teamFile, "sessionStart", object{"bash": "env > env.log", "cwd": "sub", "env": env}, object{"bash": "true", "cwd": "missing"})
	o := set.Fire(t.Context(), Event{Kind: SessionStart, Text: "hush-hush"})
	got := "\n" + p.read("sub/env.log")
	for _, want := range []string{"A=none", "B=p/p$", "C=5", proc.AgentVariable + "=" + proc.AgentValue(), "CLAUDE_PROJECT_DIR=" + p.ws.Dir} {
		if !strings.Contains(got, "\n"+want+"\n") {
			t.Errorf("%s is missing", want)
		}
	}
	if strings.Contains(got, "hush-hush") {
		t.Error("a key or the prompt is in the environment")
	}
	if len(o.Notices) != 1 || !strings.Contains(o.Notices[0], "there is no folder") {
		t.Errorf("%+v", o)
	}
}

func BenchmarkCancel(b *testing.B) {
	p := newProject(b)
	set := p.with(teamFile, "PreToolUse", object{"command": "sleep 60"})
	var late time.Duration
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), 20*time.Millisecond)
		set.Fire(ctx, listing)
		deadline, _ := ctx.Deadline()
		late += time.Since(deadline)
		cancel()
	}
	b.ReportMetric(float64(late.Microseconds())/float64(b.N), "µs-late/op")
}
