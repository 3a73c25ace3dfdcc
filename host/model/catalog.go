// Package model is the host's line to a model. It turns a name into a provider
// and a profile, and asks until it has a whole reply. The package wire has the
// formats; docs/models.md describes the behaviour.
package model

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"cinch/internal/config"
	"cinch/internal/proc"
)

// A Catalog turns the names of models into models. It is safe for concurrent use.
type Catalog struct {
	settings config.Model

	mu     sync.Mutex
	opened map[string]*Model
}

// NewCatalog contacts nobody. From now on the variables that the settings name
// as keys are kept from child processes, like the providers' usual ones.
func NewCatalog(settings config.Model) *Catalog {
	for _, provider := range settings.Defined().Providers {
		proc.AddKeys(keyVariables(preset{Provider: provider})...)
	}
	return &Catalog{settings: settings, opened: map[string]*Model{}}
}

// Secrets returns the keys that must stay out of the log: those of every
// provider, whether it is used or not.
func (c *Catalog) Secrets() (secrets []string) {
	for _, p := range presets() {
		secrets = append(secrets, p.secrets()...)
	}
	for _, p := range c.settings.Defined().Providers {
		secrets = append(secrets, preset{Provider: p}.secrets()...)
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// Open checks a name and its provider's configuration, and contacts nobody.
func (c *Catalog) Open(name string) (*Model, error) {
	if name == "" {
		return nil, errors.New("no model is set: set CINCH_MODEL or pass --model, and set OPENAI_API_KEY or OPENAI_BASE_URL")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.opened[name]; m != nil {
		return m, nil
	}
	m, err := newModel(c.settings, name)
	if err == nil {
		c.opened[name] = m
	}
	return m, err
}

// Others lists what can be opened besides some models: those that the settings have a profile
// for, and the known ones of each maker whose model is among them.
func (c *Catalog) Others(names ...string) (others []string) {
	for _, name := range slices.Sorted(maps.Keys(c.settings.Defined().Profiles)) {
		if !strings.Contains(name, "*") {
			others = append(others, name)
		}
	}
	for _, name := range names {
		if m, err := c.Open(name); err == nil && m.provider.Local == "" && m.provider.name != "azure" && !strings.Contains(m.id, "/") {
			for _, id := range siblings(plainName(m.id)) {
				others = append(others, strings.TrimSuffix(name, m.id)+id)
			}
		}
	}
	return others
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }
