package config

import (
	"cmp"
	"encoding/json"
	"maps"
)

// Model says which model to use, and where. Empty fields are unset.
type Model struct {
	Name          string `json:"model,omitempty"`
	Fast          string `json:"fastModel,omitempty"`
	Plan          string `json:"planModel,omitempty"`
	Effort        string `json:"reasoningEffort,omitempty"`
	BaseURL       string `json:"baseUrl,omitempty"`
	ContextWindow int    `json:"contextWindow,omitempty"`
	// Definitions may be nil; read it through [Model.Defined].
	*Definitions
}

// Definitions add to the built-in providers and profiles, or override them.
type Definitions struct {
	Providers map[string]Provider `json:"providers,omitempty"`
	// Profiles are keyed by a model's name, in which * stands for any text.
	Profiles map[string]Profile `json:"profiles,omitempty"`
}

// Defined returns the definitions, which may be empty.
func (m Model) Defined() Definitions { return *cmp.Or(m.Definitions, &Definitions{}) }

func (m Model) over(base Model) Model {
	merged := Model{
		cmp.Or(m.Name, base.Name), cmp.Or(m.Fast, base.Fast), cmp.Or(m.Plan, base.Plan), cmp.Or(m.Effort, base.Effort),
		cmp.Or(m.BaseURL, base.BaseURL), cmp.Or(m.ContextWindow, base.ContextWindow), cmp.Or(m.Definitions, base.Definitions),
	}
	if m.Definitions != nil && base.Definitions != nil {
		merged.Definitions = &Definitions{mergeMaps(m.Providers, base.Providers, Provider.Over), mergeMaps(m.Profiles, base.Profiles, Profile.Over)}
	}
	return merged
}

// A Provider is a server of models. Empty fields are unset.
type Provider struct {
	// Wire is the format that it speaks: chat, responses or messages.
	Wire    string `json:"wire,omitempty"`
	BaseURL string `json:"baseUrl,omitempty"`
	// KeyVariable holds its key, which is sent in KeyHeader, else as a bearer token.
	KeyVariable string `json:"keyVariable,omitempty"`
	KeyHeader   string `json:"keyHeader,omitempty"`
	// Headers may hold ${env:NAME}, and such a variable counts as a key.
	Headers map[string]string `json:"headers,omitempty"`
	// Local is the kind of local server, ollama or llamacpp, to ask for its window.
	Local string `json:"local,omitempty"`
	// IdleSeconds is how long a reply may pause. It has twice as long to begin.
	IdleSeconds float64 `json:"idleSeconds,omitempty"`
}

// Over fills what is unset from base.
func (p Provider) Over(base Provider) Provider {
	return Provider{
		cmp.Or(p.Wire, base.Wire), cmp.Or(p.BaseURL, base.BaseURL), cmp.Or(p.KeyVariable, base.KeyVariable), cmp.Or(p.KeyHeader, base.KeyHeader),
		mergeMaps(p.Headers, base.Headers, replace), cmp.Or(p.Local, base.Local), cmp.Or(p.IdleSeconds, base.IdleSeconds),
	}
}

// A Profile is what is known of a model. Empty fields are unset.
type Profile struct {
	// Like names the model whose built-in profile this one starts from.
	Like          string `json:"like,omitempty"`
	ContextWindow int    `json:"contextWindow,omitempty"`
	MaxOutput     int    `json:"maxOutput,omitempty"`
	// Prompt is added to the system prompt. An empty one removes the built-in addition.
	Prompt *string `json:"prompt,omitempty"`
	// EditTools is replace, patch or both.
	EditTools string `json:"editTools,omitempty"`
	// Reasoning is how the model takes an effort: effort, budget or none.
	Reasoning string `json:"reasoning,omitempty"`
	// Effort overrides reasoningEffort.
	Effort string `json:"reasoningEffort,omitempty"`
	// Dialect is standard, or gemini for simpler schemas and signed calls.
	Dialect string  `json:"dialect,omitempty"`
	Prices  *Prices `json:"prices,omitempty"`
	// Body holds further fields for each request, such as a temperature.
	Body map[string]json.RawMessage `json:"body,omitempty"`
}

// Over fills what is unset from base.
func (p Profile) Over(base Profile) Profile {
	return Profile{
		cmp.Or(p.Like, base.Like), cmp.Or(p.ContextWindow, base.ContextWindow), cmp.Or(p.MaxOutput, base.MaxOutput),
		cmp.Or(p.Prompt, base.Prompt), cmp.Or(p.EditTools, base.EditTools), cmp.Or(p.Reasoning, base.Reasoning), cmp.Or(p.Effort, base.Effort),
		cmp.Or(p.Dialect, base.Dialect), cmp.Or(p.Prices, base.Prices), mergeMaps(p.Body, base.Body, replace),
	}
}

// Prices are dollars for a million tokens. An unset price of the cache is that of Input.
type Prices struct {
	Input      float64 `json:"input"`
	CacheRead  float64 `json:"cacheRead,omitempty"`
	CacheWrite float64 `json:"cacheWrite,omitempty"`
	Output     float64 `json:"output"`
	// Long holds instead for a request with more input tokens than LongAbove.
	LongAbove int     `json:"longAbove,omitempty"`
	Long      *Prices `json:"long,omitempty"`
}

// mergeMaps changes neither of its maps.
func mergeMaps[V any](top, base map[string]V, over func(top, base V) V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, base)
	for key, value := range top {
		merged[key] = over(value, base[key])
	}
	return merged
}

func replace[V any](top, _ V) V { return top }
