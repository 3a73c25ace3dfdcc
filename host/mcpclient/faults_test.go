package mcpclient

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/proc"
)

// oddReply answers as a server that no SDK has kept in line. A call's arguments are its result.
func oddReply(request []byte) (reply, tool string) {
	var r struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name      string
			Arguments json.RawMessage
		}
	}
	if json.Unmarshal(request, &r) != nil || r.ID == nil {
		return "", ""
	}
	outcome := `"error": {"code": -32601, "message": "no such method"}`
	switch {
	case r.Method == "initialize":
		outcome = `"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "odd"}}`
	case r.Method == "tools/list":
		outcome = `"result": {"tools": [{"name": "echo", "annotations": {"readOnlyHint": "true"}}, {"name": 1}, {"name": "refuse"}, {"name": "wedge"}, {"name": "orphan"}]}`
	case r.Params.Name == "refuse":
		outcome = `"error": ` + string(r.Params.Arguments)
	case r.Method == "tools/call":
		outcome = `"result": ` + string(r.Params.Arguments)
	}
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, %s}`, r.ID, outcome), r.Params.Name
}

func runOddPeer() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		reply, tool := oddReply(lines.Bytes())
		switch tool {
		case "wedge":
			time.Sleep(time.Minute)
		case "orphan":
			child := exec.Command("sleep", "5")
			child.Stdout = os.Stdout
			proc.Detach(child)
			_ = child.Start()
			os.Exit(7)
		}
		fmt.Println(reply)
	}
}

const oddPeer = stdioPeer + `, "args": ["odd"]`

func oddHandler(streams bool, sessions *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		reply, tool := oddReply(request)
		w.Header().Set("Content-Type", "application/json")
		if strings.Contains(reply, "serverInfo") {
			w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
		}
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case reply == "":
			w.WriteHeader(http.StatusAccepted)
		case tool == "refuse":
			w.WriteHeader(http.StatusBadRequest)
		case streams:
			w.Header().Set("Content-Type", "text/event-stream")
			reply = "event: message\r\ndata: " + reply + "\r\n\r\n"
		}
		fmt.Fprint(w, reply)
	}
}

func TestOddResults(t *testing.T) {
	r := newRig(t)
	for _, entry := range []string{oddPeer, r.serve(oddHandler(false, new(atomic.Int64))), r.serve(oddHandler(true, new(atomic.Int64)))} {
		pool := r.open(entry)
		for result, want := range map[string]string{
			`{"structuredContent": {"id": 12345678901234567891}}`:                                       `{"id":12345678901234567891}`,
			`{"content": [{"type": "text", "text": ""}], "structuredContent": {"a": 1}}`:                `{"a":1}`,
			`{"content": [{"type": "video"}, {"type": "text", "text": "hi"}], "structuredContent": {}}`: "[Content of type \"video\" cannot be shown.]\nhi",
		} {
			if got := r.call(pool, "mcp_p_echo", Request{Arguments: []byte(result)}); got != want {
				t.Errorf("%s: got %s", entry, got)
			}
		}
		if len(pool.Tools()) != 4 || pool.Tool("mcp_p_echo").ReadOnly {
			t.Errorf("got %+v", pool.Statuses())
		}
	}
}

func TestBadRequestKeepsTheSession(t *testing.T) {
	r := newRig(t)
	var sessions atomic.Int64
	pool := r.open(r.serve(oddHandler(false, &sessions)))
	for i, fault := range []string{`{"code": -32602, "message": "bad session_name"}`, `{"code": -32000, "message": "No valid session ID"}`} {
		r.call(pool, "mcp_p_refuse", Request{Arguments: []byte(fault)})
		r.has(r.call(pool, "mcp_p_echo", Request{}), "[No text.]")
		if sessions.Load() != int64(i+1) {
			t.Errorf("%d sessions after %s", sessions.Load(), fault)
		}
	}
}

func TestWedgedServerRestarts(t *testing.T) {
	r := newRig(t)
	pool := r.open(oddPeer + `, "timeout": 1000`)
	r.has(r.call(pool, "mcp_p_wedge", Request{}), "silent for 1s", "did not answer a ping")
	r.has(r.call(pool, "mcp_p_echo", Request{}), "[No text.]")

	pool = r.open(stdioPeer + `, "timeout": 1000`)
	pid := r.call(pool, "mcp_p_pid", Request{})
	r.has(r.call(pool, "mcp_p_hang", Request{}), "silent for 1s")
	r.has(r.call(pool, "mcp_p_pid", Request{}), pid)
}

func TestCrashShowsThoughAChildHoldsTheOutput(t *testing.T) {
	r := newRig(t)
	r.has(r.call(r.open(oddPeer+`, "timeout": 4000`), "mcp_p_orphan", Request{}), "exit status 7")
}

func TestStoredAnswersOutliveFailures(t *testing.T) {
	r := newRig(t)
	entry := strings.Replace(stdioPeer, "${PEER}", "${input:program}", 1)
	configs := r.configs(`{"servers": {"a": {%s}, "b": {%[1]s}}}`, entry)
	stored := storedInput(configs[0].Inputs[0])
	for i, answer := range []string{os.Getenv("PEER"), "", "./missing"} {
		_, err := Login(t.Context(), configs[0], r.options, func(context.Context, config.Input) (string, bool) { return answer, answer != "" })
		if value := stored.load(); (err == nil) != (i == 0) || value == nil || *value != os.Getenv("PEER") {
			t.Fatalf("after %q: %v, %v", answer, value, err)
		}
	}
	if r.must(Forget(t.Context(), configs[0], configs[1:])); stored.load() == nil {
		t.Error("an answer that another server uses is gone")
	}
}

func TestConsentNamesTheHost(t *testing.T) {
	r := newRig(t)
	t.Setenv("CINCH_INPUT_HOST", "127.0.0.1")
	entry := strings.Replace(r.serve(&authority{}), "127.0.0.1", "${input:host}", 1)
	var asked atomic.Value
	r.options.Ask = func(_ context.Context, question event.Question) event.Answer {
		asked.Store(question.Message)
		return event.Answer{}
	}
	r.openAll(r.configs(`{"inputs": [{"id": "host"}], "servers": {"p": {%s}}}`, entry))
	r.has(asked.Load(), "(http://127.0.0.1:")
}

func TestUnaskedQuestionIsCancelled(t *testing.T) {
	x := exchange{server: newServer(newPool(t.Context(), Options{}), config.Server{})}
	if got := x.elicit(t.Context(), &mcp.ElicitParams{}).Action; got != "cancel" {
		t.Errorf("got %s", got)
	}
}
