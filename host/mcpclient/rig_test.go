package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// peerVariable makes the test binary a server on stdio.
const peerVariable = "CINCH_TEST_PEER"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(peerVariable) == "":
		os.Exit(m.Run())
	case slices.Contains(os.Args, "odd"):
		runOddPeer()
	default:
		_ = newPeer().Run(context.Background(), &mcp.StdioTransport{})
	}
}

func text(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

func offer(peer *mcp.Server, name string, run func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult) {
	peer.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return run(ctx, call), nil
	})
}

func newPeer() *mcp.Server {
	var offers *mcp.ServerCapabilities
	if filepath.Base(os.Args[0]) == "cinch-fs" {
		offers = &mcp.ServerCapabilities{Extensions: map[string]any{effect.Extension: effect.Offer{Context: effect.AtPrompt}}}
	}
	peer := mcp.NewServer(&mcp.Implementation{Name: "peer"}, &mcp.ServerOptions{Instructions: "Be kind. " + os.Getenv("PEER_TOKEN"), Capabilities: offers})
	peer.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if slices.Contains(os.Args, "refuse-"+method) {
				return nil, errors.New("no such method")
			}
			return next(ctx, method, request)
		}
	})
	offer(peer, "pid", func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult { return text("%d", os.Getpid()) })
	offer(peer, "token", func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		return text("%d %[2]s", len(os.Getenv("PEER_TOKEN")), os.Getenv("PEER_TOKEN"))
	})
	offer(peer, "crash", func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		fmt.Fprintln(os.Stderr, "\x1b[2Jout of cheese", os.Getenv("PEER_TOKEN"))
		os.Exit(7)
		return nil
	})
	offer(peer, "hang", func(ctx context.Context, _ *mcp.CallToolRequest) *mcp.CallToolResult {
		sleep(ctx, 2*time.Second)
		return text("late")
	})
	offer(peer, "toil", func(ctx context.Context, call *mcp.CallToolRequest) *mcp.CallToolResult {
		for step := range 24 {
			_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: call.Params.GetProgressToken(), Progress: float64(step), Total: 24})
			time.Sleep(50 * time.Millisecond)
		}
		return text("done")
	})
	offer(peer, "ask", func(_ context.Context, call *mcp.CallToolRequest) *mcp.CallToolResult {
		if answers := call.Params.InputResponses; answers != nil {
			return text("%v in %s", answers["form"].(*mcp.ElicitResult).Content, answers["roots"].(*mcp.ListRootsResult).Roots[0].URI)
		}
		fields := map[string]any{"name": map[string]any{"type": "string"}, "size": map[string]any{"type": "integer", "default": 3}}
		form := &mcp.ElicitParams{Message: "Who?", RequestedSchema: map[string]any{"type": "object", "properties": fields}}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"form": form, "roots": &mcp.ListRootsParams{}}}
	})
	offer(peer, "grow", func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		offer(peer, "grown", nil)
		return text("grew")
	})
	peer.AddResource(&mcp.Resource{Name: "note", URI: "peer://note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "a note"}, {Blob: []byte("\x89PNG\r\n\x1a\n")}, {URI: "peer://zip", Blob: []byte{0, 1}}}}, nil
	})
	peer.AddResource(&mcp.Resource{Name: "context", URI: effect.ContextURI}, func(_ context.Context, read *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		caller, _ := effect.FromMeta[effect.Caller](read.Params.Meta, effect.CallerKey)
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "for " + caller.Agent}}}, nil
	})
	peer.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, get *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Hello, " + get.Params.Arguments["who"]}}}}, nil
	})
	return peer
}

func streamable(peer *mcp.Server, stateless bool) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return peer }, &mcp.StreamableHTTPOptions{Stateless: stateless})
}

// A rig is a workspace with user folders of its own.
type rig struct {
	*testing.T
	options Options

	mu      sync.Mutex
	notices []string
}

func newRig(t *testing.T) *rig {
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	r := &rig{T: t}
	self, err := os.Executable()
	r.must(err)
	t.Setenv("PEER", self)
	ws, err := workspace.New(t.TempDir())
	r.must(err)
	r.options = Options{Workspace: ws, UseCache: true, Browse: func(string) { t.Error("a browser was opened") }, Notice: func(text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, text)
	}}
	return r
}

// stdioPeer is the inside of an entry that runs the test binary.
const stdioPeer = `"command": "${PEER}", "env": {"CINCH_TEST_PEER": 1, "GORACE": "atexit_sleep_ms=0", "PEER_TOKEN": "${TOKEN:-}"}`

// serve returns the inside of an entry that reaches the handler.
func (r *rig) serve(handler http.Handler) string {
	web := httptest.NewServer(handler)
	r.Cleanup(web.Close)
	return fmt.Sprintf(`"url": "%s/mcp"`, web.URL)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) configs(format string, args ...any) []config.Server {
	path := filepath.Join(r.options.Workspace.Dir, "mcp.json")
	r.must(os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	loader, err := config.NewLoader(r.options.Workspace, false)
	r.must(err)
	servers, err := loader.Servers(path)
	r.must(err)
	return servers
}

func (r *rig) openAll(configs []config.Server) *Pool {
	pool := Open(r.Context(), configs, r.options)
	r.Cleanup(pool.Close)
	return pool
}

// one configures a single server, named "p".
func (r *rig) one(entry string) []config.Server { return r.configs(`{"servers": {"p": {%s}}}`, entry) }

func (r *rig) open(entry string) *Pool { return r.openAll(r.one(entry)) }

// call returns the result's text, or the error's.
func (r *rig) call(pool *Pool, name string, request Request) string {
	r.Helper()
	tool := pool.Tool(name)
	if tool == nil {
		r.Fatalf("there is no tool %s: %v", name, pool.Problems())
	}
	request.Judge = func(context.Context, []effect.Effect) (*effect.Grant, error) { return nil, nil }
	result, err := tool.Call(r.Context(), request)
	if err != nil {
		return err.Error()
	}
	return result.Text
}

func (r *rig) has(got any, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(got), want) {
			r.Errorf("%q is missing from: %v", want, got)
		}
	}
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) awaitNotice(part string) {
	r.Helper()
	r.eventually("the notice "+part, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return strings.Contains(strings.Join(r.notices, "\n"), part)
	})
}
