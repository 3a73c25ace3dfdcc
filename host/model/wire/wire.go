// Package wire translates between the log's neutral messages and the three
// formats that providers speak. It does no networking.
package wire

import (
	"encoding/json"

	"cinch/internal/event"
)

// A Format is one provider API.
type Format struct {
	// Name is as in settings, and Title as its maker calls it.
	Name, Title string
	// Path is the endpoint, below the base URL.
	Path string

	newEncoder func(*Options) encoder
	newDecoder func(onText func(string)) decoder
}

// The formats.
var (
	Chat      = &Format{"chat", "Chat Completions", "chat/completions", newChatEncoder, newChatDecoder}
	Responses = &Format{"responses", "Responses", "responses", newResponsesEncoder, newResponsesDecoder}
	Messages  = &Format{"messages", "Messages", "messages", newMessagesEncoder, newMessagesDecoder}
)

// Formats holds the formats by name.
var Formats = map[string]*Format{"chat": Chat, "responses": Responses, "messages": Messages}

// An encoder builds one body. It is given a history that is already valid: it
// begins and ends with the user's side, and results directly follow their calls.
type encoder interface {
	begin(system string, tools []event.ToolSpec)
	user(text string, images []event.Image)
	assistant(reply *event.Message)
	results(results []event.Message)
	// body is good until the next call of any method.
	body() []byte
}

// A decoder gathers one reply.
type decoder interface {
	// add takes an event of a stream, or a whole reply that was not streamed.
	add(data []byte) (isLast bool, err error)
	// message returns nil unless the provider has said that the reply is over.
	message() *event.Message
}

// Options are what shapes a request, besides the conversation.
type Options struct {
	Model string
	// Origin marks the replies whose reasoning and call ids may be sent back.
	Origin string
	// Effort is empty for the model's default.
	Effort string
	// ThinksByBudget turns Effort into a number of tokens, in the Messages format.
	ThinksByBudget bool
	// MaxOutput is sent only in the Messages format, which requires it.
	MaxOutput int
	// IsGemini simplifies schemas, and signs the calls that other models made.
	IsGemini bool
	// Extra holds further top-level fields. A null removes one.
	Extra map[string]json.RawMessage

	// These leave out what a provider does not accept.
	WithoutReasoning, WithoutSummary, WithoutUsage bool
	WithoutTools                                   map[string]bool
	WithoutImagesOf, WithoutReasoningOf            map[*event.Message]bool
	// Alternates puts a word from the assistant before a user's message that lacks one.
	Alternates bool
}

type object = map[string]any
