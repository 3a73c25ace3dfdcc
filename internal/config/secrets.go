package config

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Hiding a shorter value would mangle ordinary text. A value that only its name
// marks as secret must be longer, since it may be a mere setting.
const (
	shortestPassword = 4
	shortestKey      = 8
)

// secrets are values that must not be shown.
type secrets []string

func (s *secrets) add(value string, shortest int) {
	if len(value) >= shortest && !slices.Contains(*s, value) {
		*s = append(*s, value)
	}
}

// note adds a value whose name marks it as secret, and the secret parts of one that is a URL.
func (s *secrets) note(name, value string) {
	if namesSecret(name) {
		s.add(value, shortestKey)
	}
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		password, _ := address.User.Password()
		s.add(password, shortestKey)
		for parameter := range strings.SplitSeq(address.RawQuery, "&") {
			if name, value, _ := strings.Cut(parameter, "="); namesSecret(name) {
				s.add(value, shortestKey)
			}
		}
	}
}

// namesSecret goes by the end of a name: API_KEY holds a secret, and KEY_FILE does not.
func namesSecret(name string) bool {
	name = strings.ToLower(name)
	lastWord := name[len(strings.TrimRightFunc(name, unicode.IsLetter)):]
	return slices.Contains([]string{"pat", "pass", "auth"}, lastWord) ||
		slices.ContainsFunc([]string{"key", "token", "secret", "password", "passwd", "authorization", "cookie"}, func(end string) bool {
			return strings.HasSuffix(lastWord, end)
		})
}
