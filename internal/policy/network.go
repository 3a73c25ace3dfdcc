package policy

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"cinch/internal/effect"
)

// A Zone is how far inside an address lies.
type Zone int

// The zones, from the outside in.
const (
	Public Zone = iota
	// Private is whatever is neither public nor loopback: link-local, shared and reserved addresses too.
	Private
	Loopback
)

func (z Zone) String() string {
	return [...]string{"a public address", "a non-public address", "on this machine"}[z]
}

// reserved holds the blocks that are not globally reachable, or that tunnel to
// another address, beyond those that [netip.Addr] knows.
var reserved = sync.OnceValue(func() (blocks []netip.Prefix) {
	for block := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
		198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		blocks = append(blocks, netip.MustParsePrefix(block))
	}
	return blocks
})

// ZoneOf classifies an address. One behind NAT64 is as public as the IPv4 address in it.
func ZoneOf(ip netip.Addr) Zone {
	if ip = ip.Unmap().WithZone(""); ip.IsLoopback() {
		return Loopback
	}
	ip = behindNAT64(ip)
	if !ip.IsGlobalUnicast() || ip.IsPrivate() || ip.Is6() && ip.As16()[0]>>5 != 1 || // only 2000::/3 is allocated
		slices.ContainsFunc(reserved(), func(block netip.Prefix) bool { return block.Contains(ip) }) {
		return Private
	}
	return Public
}

func behindNAT64(ip netip.Addr) netip.Addr {
	if raw := ip.As16(); [12]byte(raw[:12]) == [12]byte{0, 0x64, 0xff, 0x9b} {
		return netip.AddrFrom4([4]byte(raw[12:]))
	}
	return ip
}

// An Endpoint is a URL's host and port in their one spelling, in which they are
// judged and must be dialled.
type Endpoint struct {
	Host, Port string
	// IP is valid if the host is an address.
	IP netip.Addr
	// Authority leaves out the scheme's default port.
	Authority string
}

// EndpointOf respells a URL's host and port.
func EndpointOf(u *url.URL) (Endpoint, error) {
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	e := Endpoint{Host: spellHost(u.Hostname()), Port: spellPort(cmp.Or(u.Port(), usual))}
	e.IP, _ = netip.ParseAddr(e.Host)
	labels := strings.Split(e.Host, ".")
	_, endsInNumber := parseNumber(labels[len(labels)-1])
	isName := !endsInNumber && !slices.Contains(labels, "") && strings.Trim(e.Host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
	if !isName && !e.IP.IsValid() || e.IP.Zone() != "" {
		return e, errors.New("its host is neither a name nor an address")
	}
	if port, err := strconv.ParseUint(e.Port, 10, 16); err != nil || port == 0 {
		return e, errors.New("its port is not between 1 and 65535")
	}
	e.Authority = strings.TrimSuffix(e.String(), ":"+usual)
	return e, nil
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, e.Port) }

// Zone is what the host itself says. Any name but localhost passes for public
// until it is resolved.
func (e Endpoint) Zone() Zone { return zoneOfHost(e.Host) }

func zoneOfHost(host string) Zone {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ZoneOf(ip)
	}
	if strings.HasSuffix("."+host, ".localhost") {
		return Loopback
	}
	return Public
}

// spellHost respells a host, or a glob of hosts.
func spellHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	labels := strings.Split(host, ".")
	if ip, ok := parseOldIPv4(labels); ok {
		return ip.String()
	}
	for i, label := range labels {
		if strings.ContainsFunc(label, isWide) {
			labels[i] = punycode(label)
		}
	}
	return strings.Join(labels, ".")
}

func isWide(r rune) bool { return r > unicode.MaxASCII }

// punycode borrows the encoder inside net/http, so that no binary links a second one.
func punycode(label string) string {
	var wire bytes.Buffer
	if (&http.Request{URL: &url.URL{Host: label}}).Write(&wire) == nil {
		if request, err := http.ReadRequest(bufio.NewReader(&wire)); err == nil {
			return cmp.Or(request.Host, label)
		}
	}
	return label
}

func spellPort(port string) string { return cmp.Or(strings.TrimLeft(port, "0"), port) }

// parseOldIPv4 reads what browsers and C libraries take for an address, such as
// 127.1, 0x7f.0.0.01 and 2130706433: the last number fills the remaining bytes.
func parseOldIPv4(labels []string) (netip.Addr, bool) {
	var sum uint64
	for i, label := range labels {
		bits, shift := 8, 24-8*i
		if i == len(labels)-1 {
			bits, shift = 32-8*i, 0
		}
		number, ok := parseNumber(label)
		if !ok || len(labels) > 4 || number>>bits != 0 {
			return netip.Addr{}, false
		}
		sum |= number << shift
	}
	return netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, uint32(sum)))
}

func parseNumber(text string) (uint64, bool) {
	base := 10
	if digits, isHex := strings.CutPrefix(text, "0x"); isHex {
		text, base = "0"+digits, 16
	} else if strings.HasPrefix(text, "0") {
		base = 8
	}
	number, err := strconv.ParseUint(text, base, 64)
	return number, err == nil || errors.Is(err, strconv.ErrRange)
}

// splitHostGlob respells the host and the port of a pattern, whose port may be missing.
func splitHostGlob(pattern string) (host, port string) {
	host, port, err := net.SplitHostPort(pattern)
	if err != nil {
		if host = pattern; strings.Contains(host, ":") {
			host = strings.Trim(host, "[]")
		}
	}
	return spellHost(host), spellPort(port)
}

// matchesEndpoint lets an allow rule reach inside only by the host's own name.
// To the other rules, all the names of this machine are one.
func (r Rule) matchesEndpoint(e Endpoint) bool {
	if r.kind != string(effect.Network) {
		return false
	}
	host, port := splitHostGlob(r.pattern)
	switch {
	case port != "" && !doublestar.MatchUnvalidated(port, e.Port):
		return false
	case !r.tightens() && (e.Zone() != Public || e.IP.IsValid() && host != "*"):
		return host == e.Host
	case r.tightens() && (e.Zone() == Loopback || e.IP.IsUnspecified()) && zoneOfHost(host) == Loopback:
		return true
	}
	return doublestar.MatchUnvalidated(host, e.Host) || e.IP.IsValid() && doublestar.MatchUnvalidated(host, behindNAT64(e.IP).String())
}

// nameParameter marks the URL of a [Connection].
const nameParameter = "for"

// Connection is the effect of dialling the non-public address to which a name has resolved.
func Connection(name string, address netip.AddrPort) effect.Effect {
	return effect.Effect{
		Kind: effect.Network, URL: "tcp://" + address.String() + "?" + nameParameter + "=" + name,
		Label: "Connect to " + name + " at " + address.String(),
	}
}

func (p Policy) request(address string) act {
	a := act{name: address}
	var e Endpoint
	u, err := url.Parse(address)
	if err == nil {
		e, err = EndpointOf(u)
	}
	if err == nil && u.Scheme == "tcp" && u.Query().Has(nameParameter) {
		a.name = u.Query().Get(nameParameter) + " at " + e.String()
	}
	if a.usual = builtIn(Ask, "%s is on the network", a.name); p.Level == Client {
		a.usual = builtIn(Allow, "the client approves URLs by itself")
	}
	if err != nil {
		a.matches = func(r Rule) bool { return r.kind == string(effect.Network) && r.tightens() }
		return a
	}
	a.matches = func(r Rule) bool { return r.matchesEndpoint(e) }
	a.rule = "network:" + e.Authority
	zone, name := e.Zone(), u.Query().Get(nameParameter)
	if zone != Public {
		a.rule = "network:" + e.String() // without a port it would open all the others
	}
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	if isWeb {
		a.vscode = urlByVSCode(p.VSCode, u, e)
	}
	if a.vscode.Decision == Allow || slices.ContainsFunc(p.Rules, func(r Rule) bool { return !r.tightens() && a.matches(r) }) {
		return a
	}
	switch {
	case !isWeb && name == "": // a command's own connection, which is judged with the command
		return a
	case !isWeb:
		a.floor = builtIn(Ask, "%s leads to %s, which is %s", name, e.Host, zone)
	case zone == Private:
		a.floor = builtIn(Ask, "%s is %s", e.Host, zone)
	case p.Sandbox:
		a.floor = Verdict{Decision: Ask, Reason: address + " is outside the sandbox", Source: "--sandbox"}
	default:
		return a
	}
	a.floor.Firm, a.floor.Allow = true, []string{a.rule}
	return a
}
