package config

import (
	"net/url"
	"regexp"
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

var (
	// innerName finds a name inside a text: NAME=, "Name":, --name or Bearer.
	innerName = regexp.MustCompile(`[\w-]+["']?\s*[=:]|(--[\w-]+|(?i:\bbearer))\s`)
	// innerValue takes the value after it, past a scheme.
	innerValue = regexp.MustCompile(`^["'\s]*(?:(?i:bearer|basic|token) +)?([^\s"',;&]*)`)
)

// note adds a value whose name marks it as secret, and the secret parts of one
// that is a URL, a header or a command line.
func (s *secrets) note(name, value string) {
	if namesSecret(name) {
		s.add(value, shortestKey)
	}
	for _, at := range innerName.FindAllStringIndex(value, -1) {
		if inner := strings.TrimRight(value[at[0]:at[1]], "\"'=: \t\n"); namesSecret(inner) || strings.EqualFold(inner, "bearer") {
			s.add(innerValue.FindStringSubmatch(value[at[1]:])[1], shortestKey)
		}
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
