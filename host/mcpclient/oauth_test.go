package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/event"
)

// An authority is a server with its own authorization server. Each token that
// it issues revokes the one before.
type authority struct {
	peer http.Handler

	mu                         sync.Mutex
	issued, signIns, refreshes int
	isRevoked                  bool
	granted, needed            string
}

func (a *authority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if a.admits(w, r) {
		a.peer.ServeHTTP(w, r)
	}
}

func (a *authority) change(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *authority) admits(w http.ResponseWriter, r *http.Request) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	reply := func(status int, body map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch r.URL.Path {
	case "/register":
		reply(http.StatusCreated, map[string]any{"client_id": "id", "token_endpoint_auth_method": "none"})
	case "/authorize":
		a.signIns, a.granted = a.signIns+1, strings.Join(slices.Sorted(strings.FieldsSeq(r.FormValue("scope"))), " ")
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusFound)
	case "/token":
		if r.FormValue("grant_type") == "refresh_token" {
			if r.FormValue("refresh_token") != fmt.Sprint("refresh-", a.issued) || r.FormValue("resource") == "" {
				reply(http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
				break
			}
			a.refreshes++
		}
		a.issued, a.isRevoked = a.issued+1, false
		reply(http.StatusOK, map[string]any{"access_token": fmt.Sprint("access-", a.issued), "refresh_token": fmt.Sprint("refresh-", a.issued), "expires_in": 3600})
	case "/mcp":
		switch {
		case a.isRevoked || r.Header.Get("Authorization") != fmt.Sprint("Bearer access-", a.issued):
			w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.Header.Get("Mcp-Method") == "tools/call" && !strings.Contains(a.granted, a.needed):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+a.needed+`"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			return true
		}
	default:
		http.NotFound(w, r)
	}
	return false
}

func visit(page string) {
	if response, err := http.Get(page); err == nil {
		response.Body.Close()
	}
}

func TestOAuth(t *testing.T) {
	r, a := newRig(t), &authority{peer: streamable(newPeer(), true)}
	configs := r.one(r.serve(a))
	login := func() {
		options := r.options
		options.Browse = visit
		_, err := Login(t.Context(), configs[0], options, nil)
		r.must(err)
	}
	expect := func(want string) {
		t.Helper()
		a.change(func() { r.has(fmt.Sprintf("%d sign-ins, %d refreshes, %s", a.signIns, a.refreshes, a.granted), want) })
	}
	pid := fmt.Sprint(os.Getpid())

	r.has(r.openAll(configs).Statuses(), "needs-login", "run: cinch mcp login p")
	login()
	if info, err := os.Stat(storedLogin(configs[0].Launch).path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the store is not private: %v, %v", info, err)
	}

	// Sessions that find the token stale at once spend the refresh token once.
	a.change(func() { a.isRevoked = true })
	var sessions sync.WaitGroup
	for range 4 {
		pool := r.openAll(configs)
		sessions.Go(func() { r.has(r.call(pool, "mcp_p_pid", Request{}), pid) })
	}
	sessions.Wait()
	expect("1 sign-ins, 1 refreshes, read")

	// A login meets the wider challenge that a headless call could not.
	a.change(func() { a.needed = "write" })
	pool := r.openAll(configs)
	r.has(r.call(pool, "mcp_p_pid", Request{}), "run: cinch mcp login p")
	login()
	r.has(r.call(pool, "mcp_p_pid", Request{}), pid)
	expect("2 sign-ins, 1 refreshes, read write")

	// When the refresh token is dead too, a user who is there is asked.
	a.change(func() { a.issued, a.needed = a.issued+1, "" })
	attended := r.options
	attended.Browse, attended.Ask = visit, func(context.Context, event.Question) event.Answer { return event.Answer{Accepted: true} }
	pool = Open(t.Context(), configs, attended)
	defer pool.Close()
	r.has(r.call(pool, "mcp_p_pid", Request{}), pid)
	expect("3 sign-ins")

	r.must(Logout(t.Context(), configs[0]))
	r.has(r.openAll(configs).Problems(), "run: cinch mcp login p")
}

func TestOAuthOverSSE(t *testing.T) {
	r := newRig(t)
	configs := r.one(r.serve(&authority{peer: mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return newPeer() }, nil)}))
	options := r.options
	options.Browse = visit
	_, err := Login(t.Context(), configs[0], options, nil)
	r.must(err)
	r.has(r.call(r.openAll(configs), "mcp_p_grow", Request{}), "grew")
}
