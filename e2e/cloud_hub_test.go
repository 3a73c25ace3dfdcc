//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "cinch/clients/cloud" // for go test's cache, as in main_test.go
)

const hubRepo = "acme/app"

// A hub is a stand-in for GitHub: a bare repository, served over HTTP beside a mock of the API.
type hub struct {
	*project
	*http.ServeMux
	url, bare string

	mu sync.Mutex
	// posted holds the bodies of the accepted requests, by the last part of their path.
	posted map[string][]object
}

// newHub pushes a project's first commit to a new hub.
func newHub(t *testing.T, files map[string]string) *hub {
	p := newProject(t, files)
	h := &hub{project: p, ServeMux: http.NewServeMux(), bare: filepath.Join(p.outside, hubRepo), posted: map[string][]object{}}
	p.sh("git init -qb main; git add -A; git commit -q --allow-empty -m first; git clone -q --bare . '" + h.bare + "'")
	h.git("config", "http.receivepack", "true")
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + p.outside, "GIT_HTTP_EXPORT_ALL=1"}}
	h.HandleFunc("/"+hubRepo+"/", func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); !strings.Contains(r.RequestURI, "receive-pack") || tokenAllows(w, token, "contents:write") {
			backend.ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

// tokenAllows takes a token for the list of its permissions.
func tokenAllows(w http.ResponseWriter, token, permission string) bool {
	if !strings.Contains(token, permission) {
		http.Error(w, `{"message": "Resource not accessible by integration"}`, http.StatusForbidden)
	}
	return strings.Contains(token, permission)
}

// api serves a route. An answer that is a number is an HTTP status.
func (h *hub) api(route, permission string, answer func(r *http.Request, body object) any) {
	h.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !tokenAllows(w, r.Header.Get("Authorization"), permission) {
			return
		}
		var body object
		_ = json.NewDecoder(r.Body).Decode(&body)
		h.mu.Lock()
		defer h.mu.Unlock()
		reply := answer(r, body)
		if status, isStatus := reply.(int); isStatus {
			w.WriteHeader(status)
			reply = object{"message": http.StatusText(status)}
		}
		if status, _ := reply.(object); body != nil && (status["message"] == nil || status["message"] == "No Content") {
			h.posted[filepath.Base(r.URL.Path)] = append(h.posted[filepath.Base(r.URL.Path)], body)
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
}

// change alters what the routes answer.
func (h *hub) change(alter func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	alter()
}

// take returns and forgets what was posted to a route, which must have happened so often.
func (h *hub) take(route string, count int) (last object) {
	h.Helper()
	var all []object
	h.change(func() { all, h.posted[route] = h.posted[route], nil })
	if len(all) != count {
		h.Fatalf("%s got %d requests, want %d: %v", route, len(all), count, all)
	}
	return append([]object{nil}, all...)[count]
}

// git runs in the bare repository, and returns "" if that fails.
func (h *hub) git(args ...string) string {
	out, err := h.command("git", append([]string{"--git-dir", h.bare}, args...)...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

func (h *hub) equals(what string, got, want any) {
	h.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		h.Errorf("%s: got %q, want %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (h *hub) lacks(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			h.Errorf("%q is in:\n%s", part, text)
		}
	}
}
