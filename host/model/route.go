package model

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"sync"

	"cinch/internal/config"
)

const (
	defaultProvider = "default"
	openAIProvider  = "openai"
)

// A preset is a provider's settings, with what only a built-in one has.
type preset struct {
	config.Provider
	// URLVariable overrides the built-in base URL.
	URLVariable string `json:"urlVariable"`
	// Path is added to a base URL that ends neither in it nor in /v1.
	Path string `json:"path"`
	// TokenVariable holds a bearer token, for want of a key.
	TokenVariable string `json:"tokenVariable"`
	// StatesCost means that each reply says what it cost.
	StatesCost bool `json:"statesCost"`
}

var presets = sync.OnceValue(func() map[string]preset { return load[map[string]preset]("providers.jsonc") })

// route finds the provider of a model, and the name that it knows the model by.
//
// Gateways name models after their makers too. So with a custom base URL, such
// a name goes there whole unless the maker has been set up as a provider. That
// never holds for OpenAI by its key alone, which then is the gateway's.
func route(settings config.Model, name string) (p *provider, id string, err error) {
	defined := settings.Defined().Providers
	baseURL := strings.TrimSpace(cmp.Or(settings.BaseURL, defined[defaultProvider].BaseURL))
	fallback := openAIProvider
	if baseURL != "" && hostOf(baseURL) != hostOf(presets()[openAIProvider].BaseURL) {
		fallback = defaultProvider
	}
	prefix, id, hasPrefix := strings.Cut(name, "/")
	_, isBuiltIn := presets()[prefix]
	_, isDefined := defined[prefix]
	switch {
	case !hasPrefix || !isBuiltIn && !isDefined:
		id = name
	case prefix == defaultProvider:
	case prefix == openAIProvider && !isDefined && fallback == defaultProvider:
		id = name
	default:
		p, err = configure(settings, prefix, baseURL)
		if isDefined || fallback != defaultProvider || !errors.As(err, new(unsetError)) {
			return p, id, err
		}
		id = name
	}
	p, err = configure(settings, fallback, baseURL)
	return p, id, err
}

// An unsetError says that a provider lacks its key or its address.
type unsetError string

func (e unsetError) Error() string { return string(e) }

// configure lays the environment over a built-in provider, and the settings over both.
func configure(settings config.Model, name, defaultURL string) (*provider, error) {
	builtIn, defined := presets()[name], settings.Defined().Providers[name]
	merged := builtIn
	merged.Provider = defined.Over(builtIn.Provider)
	switch name {
	case defaultProvider:
		merged.BaseURL = defaultURL
	case openAIProvider:
		merged.BaseURL = cmp.Or(defined.BaseURL, defaultURL, builtIn.BaseURL)
	default:
		merged.BaseURL = cmp.Or(defined.BaseURL, getenv(builtIn.URLVariable), builtIn.BaseURL)
	}
	if name == openAIProvider && hostOf(merged.BaseURL) != hostOf(builtIn.BaseURL) {
		merged.Wire = defined.Wire // another's server gets Chat Completions unless told otherwise
	}
	if defined.BaseURL != "" && merged.BaseURL == defined.BaseURL || builtIn.URLVariable == "" {
		merged.URLVariable = "providers." + name + ".baseUrl"
	}
	if defined.KeyVariable != "" {
		merged.TokenVariable = ""
	}
	isMakers := name != defaultProvider && (builtIn.BaseURL == "" || hostOf(merged.BaseURL) == hostOf(builtIn.BaseURL))
	return newProvider(name, merged, defined.KeyVariable != "" || builtIn.KeyVariable != "" && isMakers)
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return strings.ToLower(u.Hostname())
	}
	return ""
}
