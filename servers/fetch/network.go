package fetch

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"cinch"
	"cinch/internal/policy"
)

const (
	// headStart is how long one address is tried before the next joins in, as in RFC 8305.
	headStart      = 250 * time.Millisecond
	maxAddresses   = 16
	maxHeaderBytes = 256 << 10
	// proxiedLookupTime is short because behind a proxy there may be no name server that answers.
	proxiedLookupTime = 3 * time.Second
)

// A network is all the ways in which this server reaches out.
type network struct {
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
	proxy  func(*http.Request) (*url.URL, error)
}

// A route is how an origin is reached. A name is resolved once, and only these
// addresses are dialled, so a second answer cannot differ from the one that was checked.
type route struct {
	addresses []netip.Addr
	zone      policy.Zone
	// proxy, which resolves the name again, is only for what is public as far as can be told here.
	proxy *url.URL
}

// route finds the way to a target. Of a name's addresses it keeps the public
// ones; if there are none, the one for which approval will be asked.
func (n network) route(ctx context.Context, t target) (r route, err error) {
	if r.zone = t.endpoint.Zone(); r.zone == policy.Public {
		if r.proxy, err = n.proxy(&http.Request{URL: t.URL}); err != nil {
			return r, err
		}
	}
	switch {
	case t.endpoint.IP.IsValid():
		r.addresses = []netip.Addr{t.endpoint.IP}
		return r, nil
	case r.zone == policy.Loopback: // no name server has a say about localhost
		r.addresses = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
		return r, nil
	case r.proxy != nil:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxiedLookupTime)
		defer cancel()
	}
	found, err := n.lookup(ctx, "ip", t.endpoint.Host)
	if err != nil && r.proxy == nil {
		return r, err
	}
	var inside []netip.Addr
	for _, ip := range found {
		if ip = ip.Unmap().WithZone(""); policy.ZoneOf(ip) != policy.Public {
			inside = append(inside, ip)
		} else if len(r.addresses) < maxAddresses {
			r.addresses = append(r.addresses, ip)
		}
	}
	if len(inside) > 0 && (len(r.addresses) == 0 || r.proxy != nil) { // a proxy might pick any of them
		lowest := slices.MinFunc(inside, netip.Addr.Compare) // the same each time, so that one rule is enough
		return route{addresses: []netip.Addr{lowest}, zone: policy.ZoneOf(lowest)}, nil
	}
	return r, nil
}

// get sends one request on a connection of its own, with no cookie, credential or referrer.
func (n network) get(ctx context.Context, t target, r route) (*http.Response, error) {
	transport := &http.Transport{
		Proxy: http.ProxyURL(r.proxy), DialContext: n.dial,
		DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if r.proxy == nil {
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			return n.dialFirst(ctx, r.addresses, t.endpoint.Port)
		}
	}
	request := &http.Request{Method: http.MethodGet, URL: t.URL, Header: http.Header{
		"User-Agent": {"cinch-fetch/" + cinch.Version},
		"Accept":     {"text/markdown, text/html;q=0.9, */*;q=0.8"},
	}}
	return transport.RoundTrip(request.WithContext(ctx))
}

// dialFirst returns the first connection that any of the addresses accepts.
func (n network) dialFirst(ctx context.Context, addresses []netip.Addr, port string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connected, failed := make(chan net.Conn), make(chan error, len(addresses))
	attempt := func(ip netip.Addr) {
		conn, err := n.dial(ctx, "tcp", net.JoinHostPort(ip.String(), port))
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-ctx.Done():
			conn.Close()
			failed <- ctx.Err()
		}
	}
	var firstErr error
	for started, failures := 0, 0; failures < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			go attempt(addresses[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			firstErr, failures = cmp.Or(firstErr, err), failures+1
		case <-next:
		}
	}
	return nil, cmp.Or[error](firstErr, &net.AddrError{Err: "the name has no address"})
}
