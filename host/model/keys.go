package model

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cinch/host/model/wire"
)

// anthropicVersion is the one that compatible servers know too.
const anthropicVersion = "2023-06-01"

var (
	headerVariable = pattern(`\$\{(?:env:)?(\w+)\}`)
	secretHeader   = pattern(`(?i)auth|key|token|secret`)
)

// keyVariables lists the variables whose values are sent to a provider.
func keyVariables(p preset) []string {
	names := []string{p.KeyVariable, p.TokenVariable}
	for _, value := range p.Headers {
		for _, match := range headerVariable().FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func (p preset) secrets() (secrets []string) {
	for _, name := range keyVariables(p) {
		secrets = append(secrets, getenv(name))
	}
	for name, value := range p.Headers {
		if secretHeader().MatchString(name) && !headerVariable().MatchString(value) {
			secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// header returns what each request to the provider carries.
func (p *provider) header(needsKey bool) (http.Header, error) {
	header, keyHeader := http.Header{}, p.KeyHeader
	if p.format == wire.Messages {
		header.Set("Anthropic-Version", anthropicVersion)
		keyHeader = cmp.Or(keyHeader, "X-Api-Key")
	}
	key := getenv(p.KeyVariable)
	if key == "" {
		key, keyHeader = getenv(p.TokenVariable), ""
	}
	switch {
	case key == "" && needsKey && p.name == openAIProvider:
		return nil, unsetError("no key is set: set " + p.KeyVariable + ", or set OPENAI_BASE_URL to a server that needs none")
	case key == "" && needsKey:
		return nil, unsetError("no key is set for " + p.name + ": set " + p.KeyVariable)
	case key == "":
	case keyHeader == "" || strings.EqualFold(keyHeader, "Authorization"):
		header.Set("Authorization", "Bearer "+key)
	default:
		header.Set(keyHeader, key)
	}
	for name, value := range p.Headers {
		for _, match := range headerVariable().FindAllStringSubmatch(value, -1) {
			if getenv(match[1]) == "" {
				return nil, fmt.Errorf("the header %s of the provider %s needs %s, which is not set", name, p.name, match[1])
			}
			value = strings.Replace(value, match[0], getenv(match[1]), 1)
		}
		header.Set(name, value)
	}
	for name := range header {
		if strings.ContainsAny(header.Get(name), "\r\n") {
			return nil, fmt.Errorf("the header %s of the provider %s would hold a line break; check its key or value", name, p.name)
		}
	}
	return header, nil
}
