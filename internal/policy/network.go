package policy

import (
	"net/url"
	"strings"
)

func (p Policy) request(address string) act {
	a := act{
		name:    address,
		matches: func(r Rule) bool { return r.matchesURL(address) },
		usual:   builtIn(Ask, "%s is on the network", address),
	}
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		a.rule = "network:" + strings.ToLower(parsed.Host)
	}
	if p.Level == Client {
		a.usual = builtIn(Allow, "the client approves URLs by itself")
	}
	return a
}
