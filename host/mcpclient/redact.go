package mcpclient

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"cinch/internal/cli"
)

// A redactor takes a server's secrets out of what the server says.
type redactor struct {
	mu       sync.Mutex
	secrets  []string
	replacer *strings.Replacer
}

// add learns secrets, also as JSON spells them.
func (r *redactor) add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(r.secrets, secret) {
			quoted, _ := json.Marshal(secret) // a string always encodes
			plainly := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(secret)
			r.secrets, r.replacer = append(r.secrets, secret, string(quoted[1:len(quoted)-1]), plainly), nil
		}
	}
}

func (r *redactor) redact(text string) string {
	r.mu.Lock()
	if r.replacer == nil && len(r.secrets) > 0 {
		slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may begin another
		var pairs []string
		for _, secret := range r.secrets {
			pairs = append(pairs, secret, "[redacted]")
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	replacer := r.replacer
	r.mu.Unlock()
	if replacer == nil {
		return text
	}
	return replacer.Replace(text)
}

// clean makes an error fit to log and to print, and keeps what it wraps.
func (r *redactor) clean(err error) error {
	if err == nil {
		return nil
	}
	const limit = 2000
	return cleanError{cli.Printable(cli.OneLine(r.redact(err.Error()), limit)), err}
}

type cleanError struct {
	text  string
	cause error
}

func (e cleanError) Error() string { return e.text }
func (e cleanError) Unwrap() error { return e.cause }
