package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A site is a loopback server with one page, to which ?to=URL adds a redirect.
type site struct {
	*httptest.Server
	rule string
	hits atomic.Int32
}

func newSite(t *testing.T) *site {
	s := &site{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.hits.Add(1); r.FormValue("to") != "" {
			http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
			return
		}
		fmt.Fprint(w, `<html><nav>Menu</nav><main><h1>Guide</h1><p>Read <a href="/next">on</a>.</main>`)
	}))
	s.rule = "network:" + s.Listener.Addr().String()
	t.Cleanup(s.Close)
	return s
}

func (w *wire) fetch(urls ...string) result {
	w.Helper()
	return w.call("fetch_webpage", object{"urls": urls})
}

func TestFetchAsksForEachOrigin(t *testing.T) {
	for _, revision := range []string{oldRevision, newRevision} {
		t.Run(revision, func(t *testing.T) {
			p, first, second := newProject(t, nil), newSite(t), newSite(t)
			moved := first.URL + "/?to=" + second.URL
			mute := (&wire{project: p, revision: revision}).start("fetch", "--allow", first.rule, "--allow", "network:*")
			mute.fetch(first.URL+"/?to=/b").says("<untrusted-", "# Guide\n\nRead [on]("+first.URL+"/next).").lacks("Menu")
			mute.fetch(moved).fails("--allow '" + second.rule + "'")
			mute.fetch(moved, first.URL).says("# Guide", "--allow '"+second.rule+"'")
			mute.fetch(second.URL, first.URL).says("# Guide", "--allow '"+second.rule+"'")
			mute.fetch(first.URL, second.URL).says("# Guide", "--allow '"+second.rule+"'")
			if second.hits.Load() > 0 {
				t.Error("the redirect was followed")
			}
			w := (&wire{project: p, revision: revision, answer: accept}).start("fetch")
			w.fetch(moved).says("redirects to "+second.URL, second.URL+"/next")
			w.fetch(strings.Replace(first.URL, "127.0.0.1", "localhost", 1)).says("# Guide")
			if len(w.asked) != 3 || !strings.Contains(w.asked[1], "Fetch "+second.URL) {
				t.Errorf("asked %q", w.asked)
			}
		})
	}
}

func TestFetchGoesOnAfterARefusal(t *testing.T) {
	p, first, second := newProject(t, nil), newSite(t), newSite(t)
	moved := first.URL + "/?to=" + second.URL
	p.connect("fetch", "--allow", first.rule, "--allow", second.rule).fetch(first.URL, moved).says(first.URL+"/next", second.URL+"/next")
	for _, c := range []struct {
		flags, urls string
		want        []string
	}{
		{"--permission bypass", first.URL + " " + moved, []string{first.URL + "/next", second.URL + "/next", "status 0"}},
		{"--allow " + first.rule, first.URL + " " + moved, []string{first.URL + "/next", "--allow '" + second.rule, "status 0"}},
		{"--permission bypass --deny " + second.rule, second.URL + " " + first.URL, []string{"Denied", first.URL + "/next", "status 0"}},
		{"--allow " + first.rule, moved, []string{"--allow '" + second.rule, "status 3"}},
		{"", first.URL + " " + second.URL, []string{"--allow '" + first.rule, "--allow '" + second.rule, "status 3"}},
	} {
		out := p.sh(fmt.Sprintf(`cinch call %s fetch_webpage '{"urls":["%s"]}' 2>&1 && echo status 0 || echo status $?`, c.flags, strings.ReplaceAll(c.urls, " ", `","`)))
		for _, want := range c.want {
			if !strings.Contains(out, want) {
				t.Errorf("%s with %q: want %q in:\n%s", c.urls, c.flags, want, out)
			}
		}
	}
}

func TestFetchOverTLS(t *testing.T) {
	p, plain := newProject(t, nil), newSite(t)
	secure := httptest.NewUnstartedServer(plain.Config.Handler)
	secure.EnableHTTP2 = true
	secure.StartTLS()
	defer secure.Close()
	rule := "network:" + secure.Listener.Addr().String()
	p.connect("fetch", "--allow", rule).fetch(secure.URL).fails("certificate")

	p.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	p.env = append(p.env, "SSL_CERT_FILE="+p.path("ca.pem"))
	w := p.connect("fetch", "--allow", rule)
	w.fetch(secure.URL).says("# Guide")
	w.fetch(secure.URL+"/?to="+plain.URL).fails("needs approval", plain.rule)
}

func TestFetchLevels(t *testing.T) {
	p, s := newProject(t, nil), newSite(t)
	p.connect("fetch", "--permission", "client", "--read-only").fetch(s.URL).says("# Guide")
	p.connect("fetch", "--permission", "client", "--sandbox").fetch(s.URL).fails("outside the sandbox", s.rule)
	denying := p.connect("fetch", "--permission", "client", "--deny", "network:localhost")
	for _, host := range []string{"127.0.0.1", "127.1", "LOCALHOST.", "[::ffff:127.0.0.1]", "２１３０７０６４３３"} {
		denying.fetch(strings.Replace(s.URL, "127.0.0.1", host, 1)).fails("Denied")
	}
}

func TestFetchUnderTheHost(t *testing.T) {
	p, first, second := newProject(t, nil), newSite(t), newSite(t)
	call := func(url, flags, want string) {
		t.Helper()
		if out := p.sh(fmt.Sprintf(`cinch call %s fetch_webpage '{"urls":["%s"]}' 2>&1 || true`, flags, url)); !strings.Contains(out, want) {
			t.Errorf("%s with %q: want %q in:\n%s", url, flags, want, out)
		}
	}
	moved := first.URL + "/?to=" + second.URL
	call(moved, "--allow "+first.rule, second.rule)
	call(moved, "--permission bypass", "# Guide")

	p.write(".vscode/settings.json", fmt.Sprintf(`{"chat.tools.urls.autoApprove": {
		"%[1]s/private": {"approveRequest": true, "approveResponse": false}, // first
		"%[1]s": true,
	}}`, first.URL))
	call(first.URL, "", "needs approval")
	call(first.URL+"/private/a", "--allow "+first.rule, "matches chat.tools.urls.autoApprove")
	call(first.URL, "--trust", "# Guide")
	call(first.URL+"/private/a", "--trust", "needs approval")
}
