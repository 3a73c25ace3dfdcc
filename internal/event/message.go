package event

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode"
)

// Role is who speaks in a message.
type Role string

// The roles. The system prompt is part of an agent's [Start].
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// A Message is one turn of a conversation, in no provider's format.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`
	// Context is what the host adds before a user's own words.
	Context string  `json:"context,omitempty"`
	Images  []Image `json:"images,omitempty"`
	// Instructions are the paths of the instruction files that Context gives or points to.
	Instructions []string `json:"instructions,omitempty"`

	// Of the assistant:
	Calls     []Call `json:"calls,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	// ReasoningField is the name under which the provider wants Reasoning back.
	ReasoningField string `json:"reasoningField,omitempty"`
	// Parts lays out a reply that holds more than text followed by calls.
	Parts []Part `json:"parts,omitempty"`
	// Origin names the wire format, provider and model that were asked. Reasoning,
	// Parts and the calls' Extra are sent back to that one only.
	Origin string `json:"origin,omitempty"`
	// Cut means that the provider stopped the reply before its end.
	Cut   bool   `json:"cut,omitempty"`
	Model string `json:"model,omitempty"`
	Usage Usage  `json:"usage,omitzero"`

	// Of a tool:
	CallID string `json:"callId,omitempty"`
	Name   string `json:"name,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Refused means that policy kept the call from running.
	Refused bool `json:"refused,omitempty"`
	// Meta is for views. The model never sees it.
	Meta map[string]any `json:"meta,omitempty"`
}

// A Part is the next piece of a reply, in the order in which it must be sent back.
type Part struct {
	// Opaque is provider data, such as signed or encrypted reasoning.
	Opaque json.RawMessage `json:"opaque,omitempty"`
	// TextBytes stands for so much of the message's text, which Phase may label.
	TextBytes int    `json:"textBytes,omitempty"`
	Phase     string `json:"phase,omitempty"`
	// IsCall stands for the next of the message's calls.
	IsCall bool `json:"isCall,omitempty"`
}

// A Call is a model's request to use a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is as the model sent it, and need not be valid JSON.
	Arguments string `json:"arguments"`
	// Extra is provider data, such as a signature, that must be sent back as it came.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// An Image is a picture for the model.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// Usage counts tokens as the provider reports them. Input includes Cached,
// which were read from the provider's cache, and CacheWrite, which were put there.
type Usage struct {
	Input      int `json:"input"`
	Cached     int `json:"cached,omitempty"`
	CacheWrite int `json:"cacheWrite,omitempty"`
	Output     int `json:"output"`
	// Dollars is 0 for a model whose prices are not known.
	Dollars float64 `json:"dollars,omitempty"`
}

// Plus returns the sum of two counts.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.Input + other.Input, u.Cached + other.Cached, u.CacheWrite + other.CacheWrite, u.Output + other.Output, u.Dollars + other.Dollars}
}

// A ToolSpec is a tool as a model is told of it.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// MaxToolName is the longest name that every provider accepts.
const MaxToolName = 64

// ToolName makes a name acceptable to every provider.
func ToolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, cmp.Or(name, "_"))
	return name[:min(len(name), MaxToolName)]
}
