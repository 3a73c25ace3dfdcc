package fetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/policy"
)

const (
	// timeLimit is for each URL, without the time that its approvals take.
	timeLimit    = 30 * time.Second
	maxRedirects = 10
)

var redirectStatuses = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// A visit takes one URL of a call through its redirects and approvals.
type visit struct {
	// asked is the URL as the call gave it, and target where that has led so far.
	asked  string
	target target
	// route is nil until the target's origin is resolved.
	route *route
	// deepest is the innermost zone that the next origin may lie in.
	deepest   policy.Zone
	redirects int
	timeLeft  time.Duration

	// A visit waits for the approval of an effect, or has its page, or else may proceed.
	waitsFor *effect.Effect
	page     page
	// keptAt is when it went on a shelf, after which it does not change.
	keptAt time.Time
}

func newVisit(address string) *visit {
	v := &visit{asked: address, deepest: policy.Loopback, timeLeft: timeLimit}
	if t, err := parseTarget(nil, address); err != nil {
		v.page = failed("Not fetched: %v.", err)
	} else {
		v.asked = t.String()
		v.turnTo(t)
	}
	return v
}

func (v *visit) waits() bool     { return v.waitsFor != nil }
func (v *visit) finished() bool  { return v.page != page{} }
func (v *visit) succeeded() bool { return v.finished() && !v.page.failed }

func (v *visit) turnTo(t target) {
	v.target, v.route, v.waitsFor = t, nil, &effect.Effect{Kind: effect.Network, URL: t.String()}
}

// proceed goes on from an approval, until the visit has its page or waits again.
func (v *visit) proceed(ctx context.Context, n network) {
	deadline := time.Now().Add(v.timeLeft)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var err error
	for v.waitsFor = nil; err == nil && !v.waits() && !v.finished(); {
		if v.route == nil {
			err = v.resolve(ctx, n)
		} else {
			err = v.request(ctx, n)
		}
	}
	v.timeLeft = time.Until(deadline)
	dns, _ := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
	case v.timeLeft <= 0:
		v.page = failed("Gave up after %v.", timeLimit)
	case dns != nil && dns.IsNotFound:
		v.page = failed("There is no such host.")
	default: // the error may quote the server
		v.page = failed("The request failed.")
		v.page.text = cli.OneLine(err.Error(), 300)
	}
}

func (v *visit) resolve(ctx context.Context, n network) error {
	r, err := n.route(ctx, v.target)
	switch endpoint := v.target.endpoint; {
	case err != nil:
		return err
	case r.zone > v.deepest:
		v.refuseInward(r.zone)
	case r.zone != endpoint.Zone():
		address := netip.MustParseAddrPort(net.JoinHostPort(r.addresses[0].String(), endpoint.Port))
		v.waitsFor = new(policy.Connection(endpoint.Host, address))
	}
	v.route = &r
	return nil
}

func (v *visit) refuseInward(zone policy.Zone) {
	v.waitsFor, v.page = nil, failed("Not followed: that is %s, where no page from further out may lead.", zone)
}

func (v *visit) request(ctx context.Context, n network) error {
	response, err := n.get(ctx, v.target, *v.route)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if location := response.Header.Get("Location"); location != "" && slices.Contains(redirectStatuses, response.StatusCode) {
		v.redirect(location)
		return nil
	}
	v.page, err = readPage(response, v.target.URL)
	return err
}

func (v *visit) redirect(location string) {
	next, err := parseTarget(v.target.URL, location)
	switch v.redirects++; {
	case err != nil:
		v.page = failed("It redirects to a URL that is not followed: %v.", err)
	case v.redirects > maxRedirects:
		v.page = failed("Gave up after %d redirects.", maxRedirects)
	case next.sameOrigin(v.target):
		v.target = next
	default:
		v.deepest = v.route.zone
		if v.turnTo(next); next.endpoint.Zone() > v.deepest {
			v.refuseInward(next.endpoint.Zone())
		}
	}
}

func failed(format string, args ...any) page {
	return page{remark: fmt.Sprintf(format, args...), failed: true}
}
