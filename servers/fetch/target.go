package fetch

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/idna"

	"cinch/internal/policy"
)

const maxURLBytes = 8000

// A target is a URL in the one spelling that is shown, judged and requested.
type target struct {
	*url.URL
	endpoint policy.Endpoint
}

// parseTarget reads a reference, which is relative only if base is given. Its error is a clause.
func parseTarget(base *url.URL, reference string) (target, error) {
	if len(reference) > maxURLBytes {
		return target{}, fmt.Errorf("it is longer than %d bytes", maxURLBytes)
	}
	reference, _, _ = strings.Cut(strings.TrimSpace(reference), "#")
	u, err := url.Parse(reference)
	if err != nil {
		return target{}, errors.New("it is not a valid URL")
	}
	if base == nil {
		base = u
	}
	switch u = base.ResolveReference(u); {
	case u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return target{}, errors.New("it does not start with http:// or https:// and a host")
	case u.User != nil:
		return target{}, errors.New("it holds a user name or password, and no credentials are sent")
	}
	// The policy encodes names too, but does not map look-alikes such as full-width letters.
	if name, err := idna.Lookup.ToASCII(u.Hostname()); err == nil {
		u.Host = name + ":" + u.Port()
	} else if escape(u.Host) != u.Host {
		return target{}, errors.New("its host is not a valid international name")
	}
	endpoint, err := policy.EndpointOf(u)
	if u.Host, u.RawQuery = endpoint.Authority, escape(u.RawQuery); u.Path == "" {
		u.Path = "/"
	}
	return target{u, endpoint}, err
}

// escape percent-encodes what net/url leaves in a query though no URL may hold it.
func escape(text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '"' || c == '<' || c == '>' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

func (t target) sameOrigin(other target) bool {
	return t.Scheme == other.Scheme && t.Host == other.Host
}
