package model

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"cinch/internal/config"
)

// A Catalog turns the names of models into models. It is safe for concurrent use.
type Catalog struct {
	settings config.Model
	provider func() (*Provider, error)
}

// NewCatalog contacts nobody.
func NewCatalog(settings config.Model) *Catalog {
	return &Catalog{settings, sync.OnceValues(func() (*Provider, error) { return NewProvider(settings.BaseURL, key()) })}
}

func key() string { return strings.TrimSpace(os.Getenv(KeyVariable)) }

// Secrets returns the keys that must stay out of the log.
func (c *Catalog) Secrets() []string { return []string{key()} }

// Open checks a name and its provider's configuration, and contacts nobody.
func (c *Catalog) Open(name string) (*Model, error) {
	if name == "" {
		return nil, errors.New("no model is set: set CINCH_MODEL or pass --model, and set OPENAI_API_KEY or OPENAI_BASE_URL")
	}
	provider, err := c.provider()
	return &Model{Name: name, provider: provider, window: c.settings.ContextWindow}, err
}

// A Model is one model of one provider.
type Model struct {
	// Name is as it was given to [Catalog.Open].
	Name string
	// Prompt is added to the system prompt.
	Prompt string
	// Without names the bundled tools that this model is not offered.
	Without []string
	// IsPriced means that replies state their cost.
	IsPriced bool

	provider *Provider
	window   int
}

const defaultWindow = 128_000

// Window returns how many tokens a request and its reply may have together.
func (m *Model) Window(context.Context) int {
	if m.window == 0 {
		return defaultWindow
	}
	return m.window
}

// NewChat opens a line for one agent. onText is given a reply as it arrives, and
// onNotice what the user should know.
func (m *Model) NewChat(onText, onNotice func(string)) *Chat {
	return &Chat{Provider: m.provider, OnText: onText, OnNotice: onNotice}
}

// An Overflow is the error for a request that the provider found too long, or cut.
type Overflow struct {
	// Window is the limit that the provider stated or showed, or 0.
	Window int
	// Cause is for the user.
	Cause string
}

func (o *Overflow) Error() string { return fmt.Sprintf("the request is too long: %s", o.Cause) }
