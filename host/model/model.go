package model

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"cinch/host/model/wire"
	"cinch/internal/config"
)

const defaultWindow = 128_000

// A Model is one model of one provider. It is shared, so its fields must not be changed.
type Model struct {
	// Name is as it was given to [Catalog.Open].
	Name string
	// Prompt is added to the system prompt.
	Prompt string
	// Without names the bundled tools that this model is not offered.
	Without []string
	// IsPriced means that replies state their cost.
	IsPriced bool

	// id is the name that the provider is given.
	id       string
	provider *provider
	profile  config.Profile

	windowMu sync.Mutex
	window   int
}

func newModel(settings config.Model, name string) (*Model, error) {
	p, id, err := route(settings, name)
	if err != nil {
		return nil, err
	}
	if id == "" {
		return nil, fmt.Errorf("%q names a provider but no model; write %sMODEL", name, name)
	}
	profile, err := profileOf(settings, p, id)
	if err != nil {
		return nil, err
	}
	return &Model{
		Name: name, Prompt: *cmp.Or(profile.Prompt, new("")), Without: toolsWithheld[profile.EditTools], IsPriced: profile.Prices != nil || p.StatesCost,
		id: id, provider: p, profile: profile, window: settings.ContextWindow,
	}, nil
}

// String says where the model is asked, and in which format.
func (m *Model) String() string {
	return fmt.Sprintf("%s at %s (%s)", m.id, m.provider.address, m.provider.format.Title)
}

// Window returns how many tokens a request and its reply may have together.
// Unless the settings say, its first call asks a local provider.
func (m *Model) Window(ctx context.Context) int {
	m.windowMu.Lock()
	defer m.windowMu.Unlock()
	if m.window > 0 {
		return m.window
	}
	window := cmp.Or(m.provider.loadedWindow(ctx, m.id), m.profile.ContextWindow, defaultWindow)
	if ctx.Err() == nil {
		m.window = window
	}
	return window
}

// NewChat opens a line for one agent. onText is given a reply as it arrives, and
// onNotice what the user should know; either may be nil. A chat learns what its
// provider rejects, so it is best kept for as long as the agent uses this model.
func (m *Model) NewChat(onText, onNotice func(string)) *Chat {
	c := &Chat{model: m, onText: orIgnore(onText), onNotice: orIgnore(onNotice), told: map[string]bool{}}
	c.request = wire.Request{Format: m.provider.format, OnNotice: c.tellOnce, Options: wire.Options{
		Model:            m.id,
		Origin:           m.provider.format.Name + ":" + m.provider.name + "/" + m.id,
		Effort:           m.profile.Effort,
		ThinksByBudget:   m.profile.Reasoning != "effort",
		WithoutReasoning: m.profile.Reasoning == "none",
		IsGemini:         m.profile.Dialect == "gemini",
		Extra:            m.profile.Body,
		WithoutTools:     map[string]bool{},
	}}
	return c
}

func orIgnore(listener func(string)) func(string) {
	if listener == nil {
		return func(string) {}
	}
	return listener
}
