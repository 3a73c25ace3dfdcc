package mcpclient

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/xdg"
)

func TestEveryTransport(t *testing.T) {
	sse := func(r *rig) string {
		return r.serve(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return newPeer() }, nil))
	}
	for name, entry := range map[string]func(*rig) string{
		"stdio":              func(*rig) string { return stdioPeer },
		"stdio of 2026":      func(*rig) string { return stdioPeer + `, "args": ["refuse-initialize"]` },
		"http with sessions": func(r *rig) string { return r.serve(streamable(newPeer(), false)) },
		"http of 2026":       func(r *rig) string { return r.serve(streamable(newPeer(), true)) },
		"sse":                func(r *rig) string { return sse(r) + `, "type": "sse"` },
		"sse as a fallback":  sse,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			pool := r.open(entry(r) + `, "timeout": 1000`)
			r.has(pool.Instructions(), "Be kind")

			// Neither the user's time nor reported work counts against the timeout.
			r.has(r.call(pool, "mcp_p_ask", Request{Ask: func(context.Context, *mcp.ElicitParams) *mcp.ElicitResult {
				time.Sleep(1200 * time.Millisecond)
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}
			}}), "map[name:Ada size:3] in file://")
			var hanging sync.WaitGroup
			hanging.Go(func() { r.has(r.call(pool, "mcp_p_hang", Request{}), "silent for 1s", "effects are unknown") })
			var progress atomic.Value
			r.has(r.call(pool, "mcp_p_toil", Request{Progress: func(text string) { progress.Store(text) }}), "done")
			r.has(progress.Load(), " of 24")
			hanging.Wait()

			r.call(pool, "mcp_p_grow", Request{})
			r.eventually("the new tool", func() bool { return pool.Tool("mcp_p_grown") != nil })

			note, err := pool.ReadResource(t.Context(), "p", "peer://note")
			r.must(err)
			r.has(fmt.Sprint(note.Text, note.Images), "a note\n[The resource peer://zip", "image/png")
			greeting, err := pool.Prompt(t.Context(), "p", "greet", map[string]string{"who": "Ada"})
			r.must(err)
			r.has(greeting.Text, "Hello, Ada")
		})
	}
}

func TestUnixSocket(t *testing.T) {
	r := newRig(t)
	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.Listen("unix", "s")
	r.must(err)
	web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: streamable(newPeer(), false)}}
	web.Start()
	t.Cleanup(web.Close)
	path, _ := filepath.Abs("s")
	r.has(r.call(r.open(`"url": "unix://`+path+`#/mcp"`), "mcp_p_grow", Request{}), "grew")
}

func TestCachedListIsCorrectedOnFirstUse(t *testing.T) {
	r, peer := newRig(t), newPeer()
	var requests atomic.Int64
	handler := streamable(peer, false)
	entry := r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		handler.ServeHTTP(w, request)
	}))
	r.open(entry).Close()
	peer.RemoveTools("hang")
	requests.Store(0)

	pool := r.open(entry)
	r.has(pool.Instructions(), "Be kind")
	if pool.Tool("mcp_p_hang") == nil || requests.Load() > 0 {
		t.Fatalf("the cache was not used: %d requests", requests.Load())
	}
	r.call(pool, "mcp_p_pid", Request{})
	if pool.Tool("mcp_p_hang") != nil || r.open(entry).Tool("mcp_p_hang") != nil {
		t.Error("a tool that is gone is still offered")
	}
}

func TestLateServerJoins(t *testing.T) {
	r, ready, handler := newRig(t), make(chan struct{}), streamable(newPeer(), false)
	r.options.Wait = time.Second
	slow := r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		<-ready
		handler.ServeHTTP(w, request)
	}))
	pool := r.openAll(r.configs(`{"servers": {"a": {%s}, "b": {%s}, "mute": {"command": "sleep", "args": ["60"]}}}`, slow, r.serve(handler)))
	r.has(pool.Problems(), `"a" is late`, `"mute" is late`)
	r.call(pool, "mcp_b_pid", Request{})
	close(ready)
	r.awaitNotice(`"a" is ready, with 7 tools`)
	if pool.Tools()[0].Server != "a" || len(pool.Problems()) != 1 {
		t.Errorf("got %v, %v", pool.Tools()[0].Name, pool.Problems())
	}
}

func TestCrashesBackOff(t *testing.T) {
	r := newRig(t)
	t.Setenv("TOKEN", "s3cr3t-value")
	pool := r.open(stdioPeer)
	tools := pool.Tools()
	r.has(r.call(pool, "mcp_p_crash", Request{}), "effects are unknown", "exit status 7", `\x1b[2Jout of cheese [redacted]`)
	r.awaitNotice("it restarts when it is next used")
	r.has(r.call(pool, "mcp_p_token", Request{}), "12 [redacted]")
	if &tools[0] != &pool.Tools()[0] {
		t.Error("a restart changed the list")
	}
	for range 5 {
		r.has(r.call(pool, "mcp_p_crash", Request{}), "exit status 7")
	}
	r.has(r.call(pool, "mcp_p_pid", Request{}), "it keeps failing", "out of cheese")

	cached, _ := filepath.Glob(filepath.Join(xdg.Cache(), "tools", "*"))
	data, err := os.ReadFile(cached[0])
	r.must(err)
	r.has(string(data), "Be kind. [redacted]")

	pool.Reload(t.Context(), r.one(stdioPeer))
	r.has(r.call(pool, "mcp_p_token", Request{}), "12 ")
}

func TestForgottenSessionIsNotReplayed(t *testing.T) {
	r := newRig(t)
	var handler atomic.Value
	handler.Store(streamable(newPeer(), false))
	pool := r.open(r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		handler.Load().(http.Handler).ServeHTTP(w, request)
	})))
	handler.Store(streamable(newPeer(), false))
	r.has(r.call(pool, "mcp_p_grow", Request{}), "it has ended the session")
	r.has(r.call(pool, "mcp_p_grow", Request{}), "grew")
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	r, handler := newRig(t), streamable(newPeer(), false)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer other.Close()
	entry := r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch key := request.Header.Get("Authorization"); key {
		case "Bearer right":
			handler.ServeHTTP(w, request)
		case "Bearer moved":
			http.Redirect(w, request, other.URL, http.StatusTemporaryRedirect)
		default:
			http.Error(w, key, http.StatusUnauthorized)
		}
	})) + `, "headers": {"authorization": "Bearer ${KEY}"}`
	for key, want := range map[string]string{"right": "[]", "moved": "sends requests on to " + other.URL, "wrong": "401 Unauthorized; check the credentials"} {
		t.Setenv("KEY", key)
		r.has(r.open(entry).Problems(), want)
	}

	other.Close()
	problems := fmt.Sprint(r.open(`"url": "` + other.URL + `/hidden?x=hidden"`).Problems())
	if r.has(problems, "refused", `check its "url"`); strings.Contains(problems, "hidden") {
		t.Error(problems)
	}
}

func TestReloadKeepsUnchangedServers(t *testing.T) {
	r := newRig(t)
	pool := r.openAll(r.configs(`{"servers": {"a": {%s}, "b": {%[1]s}, "c": {%[1]s}}}`, stdioPeer))
	a, b, gone := r.call(pool, "mcp_a_pid", Request{}), r.call(pool, "mcp_b_pid", Request{}), pool.Tool("mcp_c_pid")
	pool.Reload(t.Context(), r.configs(`{"servers": {"a": {%s, "tools": ["pid"]}, "b": {%[1]s, "args": ["new"]}}}`, stdioPeer))
	if r.call(pool, "mcp_a_pid", Request{}) != a || r.call(pool, "mcp_b_pid", Request{}) == b || pool.HasServer("c") || pool.Tool("mcp_a_ask") != nil {
		t.Errorf("got %+v", pool.Statuses())
	}
	_, err := gone.server.connected(t.Context())
	r.has(err, "stopped")
}

func TestInputIsAskedOnce(t *testing.T) {
	r := newRig(t)
	entry := strings.Replace(stdioPeer, "${TOKEN:-}", "${input:my-pin}", 1)
	configs := r.configs(`{"inputs": [{"id": "my-pin", "password": true}], "servers": {"a": {%s}, "b": {%[1]s}}}`, entry)
	r.has(r.openAll(configs).Problems(), "set CINCH_INPUT_MY_PIN, or run: cinch mcp login a")

	answers := make(chan string)
	r.options.Ask = func(context.Context, event.Question) event.Answer {
		return event.Answer{Accepted: true, Content: map[string]any{inputField: <-answers}}
	}
	pool := r.openAll(configs) // which does not wait for a person
	answers <- "12345"
	r.eventually("both servers", func() bool { return len(pool.Problems()) == 0 })
	r.has(r.call(r.openAll(configs), "mcp_b_token", Request{}), "5 [redacted]")
	t.Setenv("CINCH_INPUT_MY_PIN", "123456")
	r.has(r.call(r.openAll(configs), "mcp_b_token", Request{}), "6 [redacted]")
}

func TestContextStartsNothing(t *testing.T) {
	r := newRig(t)
	r.must(os.Symlink(os.Getenv("PEER"), filepath.Join(r.options.Workspace.Dir, "cinch-fs")))
	pool := r.openAll(r.configs(`{"servers": {"fs": {%s}, "other": {%s}}}`, strings.Replace(stdioPeer, "${PEER}", "./cinch-fs", 1), stdioPeer))
	caller := effect.Caller{Agent: "main"}
	before := pool.Context(t.Context(), caller, func(*Tool) bool { return true }, effect.AtPrompt)
	r.call(pool, "pid", Request{})
	if after := pool.Context(t.Context(), caller, func(*Tool) bool { return true }, effect.AtPrompt); before != "" || after != "for main" {
		t.Errorf("got %q, then %q", before, after)
	}
}

func TestManyTools(t *testing.T) {
	r, peer := newRig(t), mcp.NewServer(&mcp.Implementation{Name: "many"}, &mcp.ServerOptions{PageSize: 100})
	for i := range 1000 {
		offer(peer, fmt.Sprint(strings.Repeat("long.", 20), i), func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
			return text("%s", strings.Repeat("x", 1<<20))
		})
	}
	entry := r.serve(streamable(peer, true))
	var pool *Pool
	for _, state := range []string{"listed", "cached"} {
		began := time.Now()
		pool = r.open(entry)
		t.Log(state, "in", time.Since(began))
	}
	for _, tool := range pool.Tools() {
		if pool.Tool(tool.Name) != tool || event.ToolName(tool.Name) != tool.Name {
			t.Fatalf("the name %s is taken or unfit", tool.Name)
		}
	}
	if size := len(r.call(pool, pool.Tools()[999].Name, Request{})); size != 1<<20 {
		t.Errorf("the result has %d bytes", size)
	}
}
