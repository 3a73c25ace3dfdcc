package fetch

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/serverkit"
)

const (
	publicIP = "93.184.216.34"
	// deadIP never answers.
	deadIP = "2606:4700::1"
)

// A world is a made-up network, in which every address leads to one loopback server.
type world struct {
	*testing.T
	fetcher
	kept shelf

	mu               sync.Mutex
	dialled, planned []string
}

// newWorld takes the addresses of names. Each lookup gets the next of a name's answers, which "|" separates.
func newWorld(t *testing.T, names map[string]string, handler http.HandlerFunc) *world {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	w := &world{T: t}
	w.network.proxy = http.ProxyURL(nil)
	w.network.lookup = func(_ context.Context, _, host string) (found []netip.Addr, err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		answer, later, changes := strings.Cut(names[host], "|")
		if changes {
			names[host] = later
		}
		for address := range strings.FieldsSeq(answer) {
			found = append(found, netip.MustParseAddr(address))
		}
		if found == nil {
			err = &net.DNSError{IsNotFound: true}
		}
		return found, err
	}
	w.network.dial = func(ctx context.Context, _, address string) (net.Conn, error) {
		if strings.Contains(address, deadIP) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		w.mu.Lock()
		w.dialled = append(w.dialled, address)
		w.mu.Unlock()
		return net.Dial("tcp", server.Listener.Addr().String())
	}
	return w
}

// call approves as many plans as it is told to.
func (w *world) call(plans int, args fetchArgs) string {
	w.Helper()
	w.dialled, w.planned = nil, nil
	plan, err := w.plan(&w.kept, args)
	for ; err == nil; plans-- {
		for _, e := range plan.Effects {
			w.planned = append(w.planned, e.URL)
		}
		var step serverkit.Step
		if plans <= 0 && len(plan.Effects) > 0 {
			step = plan.Refused("refused")
		} else {
			step, err = plan.Run(w.Context())
		}
		if result, done := step.(serverkit.Result); done {
			if len(result.Text) > effect.MaxResultBytes {
				w.Errorf("the result has %d bytes", len(result.Text))
			}
			return result.Text
		}
		plan, _ = step.(serverkit.Plan)
	}
	return err.Error()
}

func (w *world) fetch(urls ...string) string { return w.call(100, fetchArgs{URLs: urls}) }

func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, isNegated := strings.CutPrefix(part, "NOT "); strings.Contains(text, unwanted) == isNegated {
			t.Errorf("want %q in:\n%.1500s", part, text)
		}
	}
}

func redirecting(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.SetCookie(w, &http.Cookie{Name: "a", Value: "b"})
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
		return
	}
	fmt.Fprintf(w, "reached %s%s with [%s%s]", r.Host, r.URL.Path, r.Header.Get("Cookie"), r.Referer())
}

func TestAddresses(t *testing.T) {
	const public = publicIP + ":80"
	for _, c := range []struct {
		url                     string
		plans                   int
		further, dialled, holds string
	}{
		{"http://ＰＵＢＬＩＣ。test.:80", 1, "", public, "reached public.test/"},
		{"http://inside.test", 1, "tcp://10.0.0.5:80?for=inside.test", "", "refused"},
		{"http://inside.test", 2, "tcp://10.0.0.5:80?for=inside.test", "10.0.0.5:80", "reached inside.test"},
		{"http://mapped.test:81", 1, "tcp://127.0.0.1:81?for=mapped.test", "", "refused"},
		{"http://mixed.test", 1, "", public, "reached"},
		{"http://slow.test", 1, "", public, "reached"},
		{"http://changing.test?to=/b", 1, "", public + " " + public, "reached changing.test/b with []"},
		{"http://app.localhost:3000", 1, "", "127.0.0.1:3000", "reached"},
		{"http://0x7f.1:3000", 1, "", "127.0.0.1:3000", "reached 127.0.0.1:3000"},
		{"http://missing.test", 1, "", "", "no such host"},

		{"http://public.test?to=//public.test:81", 1, "http://public.test:81/", public, "refused"},
		{"http://public.test?to=https://public.test", 1, "https://public.test/", public, "refused"},
		{"http://public.test?to=//mixed.test", 2, "http://mixed.test/", public + " " + public, "reached mixed.test/ with []"},
		{"http://public.test?to=//localhost", 9, "", public, "Not followed"},
		{"http://public.test?to=//167772165", 9, "", public, "Not followed"},
		{"http://public.test?to=//inside.test", 9, "http://inside.test/", public, "Not followed"},
		{"http://10.0.0.5?to=//localhost", 9, "", "10.0.0.5:80", "Not followed"},
		{"http://public.test?to=file:///a", 9, "", public, "http:// or https://"},
		{"http://public.test?to=//u:p@public.test", 9, "", public, "no credentials"},
	} {
		w := newWorld(t, map[string]string{
			"public.test": publicIP, "inside.test": "fd00::1 10.0.0.6 10.0.0.5", "mapped.test": "::ffff:127.0.0.1",
			"mixed.test": "127.0.0.1 " + publicIP, "slow.test": deadIP + " " + publicIP, "changing.test": publicIP + "|127.0.0.1",
		}, redirecting)
		holds(t, w.call(c.plans, fetchArgs{URLs: []string{c.url}}), c.holds)
		if strings.Join(w.planned[1:], " ") != c.further || strings.Join(w.dialled, " ") != c.dialled {
			t.Errorf("%s planned %q and dialled %q", c.url, w.planned, w.dialled)
		}
	}
}

func TestQuestionForAnAddress(t *testing.T) {
	effects := []effect.Effect{policy.Connection("wiki.corp", netip.MustParseAddrPort("10.0.0.5:443"))}
	question := policy.Describe(effects) + "\n" + policy.Policy{}.Judge("fetch_webpage", effects).Grounds()
	holds(t, question, "Connect to wiki.corp at 10.0.0.5:443\n", "NOT tcp:")
}

func TestProxy(t *testing.T) {
	w := newWorld(t, map[string]string{"public.test": publicIP, "mixed.test": "10.0.0.5 " + publicIP}, redirecting)
	w.network.proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "10.9.9.9:3128"})
	for address, want := range map[string]string{
		"public.test": "10.9.9.9:3128", "unknown.test": "10.9.9.9:3128", "mixed.test": "10.0.0.5:80", "localhost": "127.0.0.1:80",
	} {
		if holds(t, w.fetch("http://"+address), "reached "+address); !slices.Equal(w.dialled, []string{want}) {
			t.Errorf("%s dialled %q, want %s", address, w.dialled, want)
		}
	}
}

func TestBadArguments(t *testing.T) {
	w := newWorld(t, nil, redirecting)
	for address, want := range map[string]string{
		"a.test/x": "http://", "ftp://a.test": "http://", "http:///x": "a host", "http://a b": "not a valid URL", "http://u@a.test": "credentials",
		"http://1.2.3.999": "neither a name", "http://a.test:99999": "port", "http://a.test/" + strings.Repeat("x", 9000): "longer than",
	} {
		if holds(t, w.fetch(address), want); len(w.planned) > 0 {
			t.Errorf("%s planned %q", address, w.planned)
		}
	}
	holds(t, w.fetch(), "from 1 to 10")
	holds(t, w.call(1, fetchArgs{URLs: []string{"http://a.test", "http://b.test"}, Offset: 5}), "one URL")
}

func TestContent(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"application/json", `{"a": "<b>&amp;"}`, `{"a": "<b>&amp;"}`},
		{"text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", "日本"},
		{"text/plain; charset=iso-8859-1", "\xef\xbb\xbfcafé", "\ncafé"},
		{"text/plain; charset=utf-16le", "h\x00\xe9\x00", "\nhé\n"},
		{"text/plain", "\xfe\xff\x00h\x00\xe9", "\nhé\n"},
		{"text/plain", "caf\xe9", "café"},
		{"text/plain", "日本語 \x96 naïve", "日本語 – naïve"},
		{"text/html; charset=koi8-r; foo", "<p>\xc4\xc1", "\nда\n"},
		{`text/html;; a=b c; Charset="koi8-r"; charset=gbk`, "<b>\xc4\xc1", "**да**"},
		{"text/plain", "<meta charset=koi8-r>é", "<meta charset=koi8-r>é"},
		{"text/html; charset=nonsense", strings.Repeat(" ", 2000) + "<p>é", "\né\n"},
		{"TEXT/HTML", `<!-- <meta charset=gbk> -->` + strings.Repeat(" ", 2000) + `<meta http-equiv=Content-Type content="text/html; charset=koi8-r">` + "\xc4\xc1", "да"},
		{"text/html; charset=utf-8", "<meta charset=koi8-r>é", "\né\n"},
		{"application/xml", "<?xml version='1.0' encoding='koi8-r'?><a>\xc4\xc1</a>", "<a>да</a>"},
		{"", "<!DOCTYPE html><h1>Hi</h1>", "# Hi"},
		{"video/mp2t", "let a: number", "let a: number"},
		{"application/pdf", "%PDF-1.7", "not text but application/pdf"},
		{"text/plain", "a\x00\x01\x02", "not text"},
		{"text/plain", "", "It is empty"},
		{"text/html", "<title>App</title><div id=root></div><script src=a.js></script>", "without JavaScript"},
	} {
		holds(t, newWorld(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = []string{c.contentType}
			fmt.Fprint(w, c.body)
		}).fetch("http://localhost"), c.want)
	}
}

func TestLimits(t *testing.T) {
	w := newWorld(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusTemporaryRedirect)
		case "/endless":
			w.Header().Set("Content-Encoding", "gzip")
			var err error
			for zipped := gzip.NewWriter(w); err == nil; {
				_, err = io.WriteString(zipped, strings.Repeat("aé", 1<<16))
			}
		case "/stall":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/broken":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "half")
		}
	})
	holds(t, w.fetch("http://localhost/loop"), "10 redirects")
	holds(t, w.fetch("http://localhost/endless"), "aéaé", "first 10 MB")
	holds(t, w.fetch("http://localhost/broken"), "unexpected EOF", "NOT half")
	v := newVisit("http://localhost/stall")
	v.timeLeft = 20 * time.Millisecond
	v.proceed(t.Context(), w.network)
	holds(t, v.page.remark, "Gave up after")
}

func TestSeveralURLs(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(2)
	w := newWorld(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/a", "/b":
			arrived.Done()
			arrived.Wait()
			fmt.Fprint(w, strings.Repeat(r.URL.Path+" line\n", 20_000))
		case "/gone":
			http.Error(w, "try /new", http.StatusGone)
		default:
			redirecting(w, r)
		}
	})
	text := w.call(1, fetchArgs{URLs: []string{
		"http://localhost/a", "http://localhost/b", "http://localhost/a#again", "http://localhost/short", "http://localhost/gone", "nonsense", "http://localhost?to=//localhost:81",
	}})
	holds(t, text, "reached localhost/short", "HTTP 410 Gone", "try /new", "Not fetched:", "redirects to http://localhost:81/\n[refused]")
	if a, b := strings.Count(text, "/a line"), strings.Count(text, "/b line"); a < 1600 || b < 1600 {
		t.Errorf("the long pages got %d and %d lines", a, b)
	}
}

func TestPageCannotCloseItsTag(t *testing.T) {
	var echo string
	w := newWorld(t, nil, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "text\n"+echo) })
	for range 2 {
		text := w.fetch("http://localhost")
		if echo = text[strings.LastIndex(text, "\n")+1:]; !strings.HasPrefix(echo, "</untrusted-") || strings.Count(text, echo) != 1 {
			t.Errorf("got %s", text)
		}
	}
}

func TestReadingOn(t *testing.T) {
	edition := 0
	w := newWorld(t, map[string]string{"public.test": publicIP}, func(w http.ResponseWriter, _ *http.Request) {
		edition++
		fmt.Fprint(w, strings.Repeat(fmt.Sprintf("edition %d\n", edition), 10_000))
	})
	public, local := []string{"http://public.test"}, []string{"http://localhost"}
	holds(t, w.call(1, fetchArgs{URLs: public}), "edition 1", "offset=30")
	holds(t, w.call(1, fetchArgs{URLs: public, Query: "edition"}), "edition 1", "matching parts")
	holds(t, w.call(1, fetchArgs{URLs: public, Query: "zebra"}), "edition 1", "Nothing matches")
	holds(t, w.call(1, fetchArgs{URLs: public, Offset: 100_000}), "past the end")
	if holds(t, w.call(1, fetchArgs{URLs: public, Offset: 90_000}), "edition 1", "90000-100000 of 100000.]"); len(w.planned) > 0 {
		t.Errorf("reading on planned %q", w.planned)
	}
	holds(t, w.call(1, fetchArgs{URLs: public}), "edition 2")
	holds(t, w.call(1, fetchArgs{URLs: local, Offset: 10}), "edition 3", "fetched anew")
	holds(t, w.call(1, fetchArgs{URLs: local, Query: "edition"}), "edition 4")
}

func FuzzTarget(f *testing.F) {
	f.Add("HTTP://Bücher.test.:80/a/../b c?d=<é>#e")
	f.Add("https://[::ffff:1.2.3.4]:0443//x")
	f.Fuzz(func(t *testing.T, address string) {
		once, err := parseTarget(nil, address)
		if err != nil || len(address) > maxURLBytes/10 {
			return
		}
		twice, err := parseTarget(nil, once.String())
		if err != nil || twice.endpoint != once.endpoint || escape(once.String()) != once.String() {
			t.Error(errors.Join(err, fmt.Errorf("%q is %q, and that is %q", address, once, twice)))
		}
	})
}
