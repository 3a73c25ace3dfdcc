package policy

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"cinch/internal/effect"
)

func TestZoneOf(t *testing.T) {
	for want, addresses := range map[Zone]string{
		Public:   "93.184.216.34 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822",
		Loopback: "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1",
		Private: `0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::7f00:1 ::ffff:10.0.0.1 ::ffff:0:a00:1 64:ff9b::7f00:1 64:ff9b::a00:1 64:ff9b:1::5db8:d822 2002:a00:1:: 2001::1 fd00::1 fe80::1%eth0 fec0::1 ff02::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := ZoneOf(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s is %s, want %s", address, got, want)
			}
		}
	}
}

var spellings = map[string]string{
	"https://A.Test.:0443/": "a.test", "http://a.test:443": "a.test:443", "http://a.test:/": "a.test", "http://u@a.test": "a.test",
	"http://BÜCHER.test": "xn--bcher-kva.test", "http://[0:0::1]:80": "[::1]", "http://[::ffff:7f00:1]": "127.0.0.1",
	"http://127.1": "127.0.0.1", "http://2130706433": "127.0.0.1", "http://0X7F.0.0.01.": "127.0.0.1", "http://0177.1": "127.0.0.1", "http://0": "0.0.0.0",
	"http://1.2.3.256": "", "http://1.2.3.4.5": "", "http://4294967296": "", "http://a..test": "", "http://a.test..": "", "http://*.test": "", "http://a*b.test": "",
	"http://[fe80::1%25eth0]": "", "http://a.test:65536": "", "http://a.test:0": "", "http://:80": "",
}

func authorityOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	e, _ := EndpointOf(u)
	return e.Authority
}

func TestSpelling(t *testing.T) {
	for address, want := range spellings {
		if got := authorityOf(address); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func FuzzSpellingIsStable(f *testing.F) {
	for address := range spellings {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		if once := authorityOf(address); once != "" && strings.HasPrefix(address, "http:") && authorityOf("http://"+once) != once {
			t.Errorf("%s is %q, and that is %q", address, once, authorityOf("http://"+once))
		}
	})
}

func TestNetwork(t *testing.T) {
	leadsTo := func(address string) string { return Connection("a.test", netip.MustParseAddrPort(address)).URL }
	for _, c := range []struct {
		policy, url string
		want        Decision
	}{
		{"deny network:a.test; bypass", "https://A.test.:8443/", Deny},
		{"deny network:A.test.:443; bypass", "https://a.test/", Deny},
		{"deny network:a.test:443; bypass", "http://a.test/", Allow},
		{"deny network:*.bücher.test; bypass", "https://www.xn--bcher-kva.test/", Deny},
		{"deny network:93.184.216.34; bypass", "http://0x5db8d822/", Deny},
		{"deny network:93.184.216.34; bypass", "http://[64:ff9b::5db8:d822]/", Deny},
		{"deny network:localhost; bypass", "http://127.1:3000/", Deny},
		{"deny network:[::1]:3000; bypass", "http://app.localhost:3000/", Deny},
		{"deny network:localhost; allow network:0.0.0.0", "http://0.0.0.0/", Deny},
		{"deny network:10.*; allow network:10.0.0.5", leadsTo("10.0.0.5:80"), Deny},
		{"deny network:b.test; bypass", "http://a..test/", Deny},
		{"allow network:a.test", "https://a.test.b.test/", Ask},
		{"allow network:a.test:443", "https://a.test:8443/", Ask},
		{"allow network:93.*", "https://93.184.216.34/", Ask},
		{"allow network:*", "https://93.184.216.34/", Allow},

		{"allow network:*", "http://localhost:3000/", Ask},
		{"allow network:*", "http://127.0.0.1:3000/", Ask},
		{"allow network:localhost:3000", "http://localhost:3000/", Allow},
		{"allow network:localhost:3000", "http://localhost:3001/", Ask},
		{"allow network:localhost:*", "http://localhost:3001/", Allow},
		{"allow network:[::1]", "http://[::1]:3000/", Allow},
		{"bypass", "http://localhost:3000/", Allow},
		{"client", "http://127.0.0.1:3000/", Allow},
		{"bypass; allow network:*; allow tool:*", "http://10.0.0.5/", Ask},
		{"client", "http://169.254.1.1/", Ask},
		{"allow network:10.0.0.5", "http://10.0.0.5/", Allow},
		{"bypass; allow network:a.test; allow network:*; allow tool:*", leadsTo("127.0.0.1:80"), Ask},
		{"client", leadsTo("[fd00::1]:80"), Ask},
		{"bypass", "tcp://10.0.0.5:80", Allow},

		{"read-only", "https://a.test/", Ask},
		{"read-only; allow network:a.test", "https://a.test/", Allow},
		{"sandbox; bypass", "https://a.test/", Ask},
		{"sandbox; client", "http://localhost/", Ask},
		{"sandbox; allow network:*", "https://a.test/", Allow},
	} {
		text, sandbox := strings.CutPrefix(c.policy, "sandbox; ")
		p, effects := policyOf(t, text), []effect.Effect{{Kind: effect.Network, URL: c.url}}
		p.Sandbox = sandbox
		v := p.Judge("the_tool", effects)
		if v.Decision != c.want {
			t.Errorf("%s under %q: got %s (%s), want %s", c.url, c.policy, v.Decision, v.Grounds(), c.want)
		}
		if rules, err := ParseRules(Allow, "test", v.Allow); v.Decision == Ask && (err != nil || p.With(rules...).Judge("the_tool", effects).Decision != Allow) {
			t.Errorf("%s under %q: %q does not allow it (%v)", c.url, c.policy, v.Allow, err)
		}
	}
}

func TestVSCodeURLs(t *testing.T) {
	yes, no := func(key string) URLApproval { return URLApproval{key, Allow, Allow} }, func(key string) URLApproval { return URLApproval{key, Ask, Ask} }
	for _, c := range []struct {
		entries        []URLApproval
		allowed, asked string
	}{
		{[]URLApproval{yes("https://a.test/")}, "https://a.test https://A.test.:443/x?y", "http://a.test https://a.test:8 https://a.test.b.test https://a.test@b.test"},
		{[]URLApproval{yes("*.a.test")}, "http://a.test https://x.y.a.test/z", "https://xa.test https://b.test/x.a.test https://b.test?.a.test"},
		{[]URLApproval{yes("a.test/api")}, "https://a.test/api/ https://a.test/api/x", "https://a.test/apix https://a.test/api/%2e%2e/x https://a.test/api/..%5Cx"},
		{[]URLApproval{yes("https://a.test/*/docs/*")}, "https://a.test/x/y/docs/z", "https://a.test/x/docs"},
		{[]URLApproval{yes("http://localhost:*")}, "http://localhost http://localhost:3000", "http://127.0.0.1"},
		{[]URLApproval{yes("*")}, "https://a.test:8/x", "http://localhost http://10.0.0.5"},
		{[]URLApproval{yes("10.0.0.5:81")}, "http://10.0.0.5:81", "http://10.0.0.5"},
		{[]URLApproval{no("a.test/x"), yes("a.test"), no("a.test/y")}, "https://a.test/y", "https://a.test/x https://a.test//x https://a.test/y/../%78"},
		{[]URLApproval{{"a.test", Allow, ""}, {"*/docs", "", Allow}}, "https://a.test/docs", "https://a.test/x https://b.test/docs"},
		{[]URLApproval{{"a.test", Allow, Ask}, yes("*")}, "https://b.test", "https://a.test"},
	} {
		p := New(ws)
		p.VSCode = []AutoApprove{{URLs: c.entries}}
		for want, urls := range map[Decision]string{Allow: c.allowed, Ask: c.asked} {
			for address := range strings.FieldsSeq(urls) {
				if v := p.Judge("the_tool", []effect.Effect{{Kind: effect.Network, URL: address}}); v.Decision != want {
					t.Errorf("%s under %v: got %s (%s), want %s", address, c.entries, v.Decision, v.Grounds(), want)
				}
			}
		}
	}
}
