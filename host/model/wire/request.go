package wire

import (
	"slices"

	"cinch/internal/event"
)

// A Request is a body that grows with its conversation. Each message is encoded
// once, which also keeps the prefix stable for caches.
type Request struct {
	Format *Format
	// Options must not change without a call of [Request.Reset].
	Options
	// OnNotice is told of the tools and images that are left out.
	OnNotice func(string)

	start   *event.Start
	encoded []*event.Message
	history *history
}

// Contents describes a body.
type Contents struct {
	// Tools are the names of the tools, in order.
	Tools                   []string
	HasImages, HasReasoning bool
	// LeastTokens is a number of tokens that no tokenizer would get below.
	LeastTokens int
	// IsExtension means that it holds all of the body before.
	IsExtension bool
}

// Contents describes the latest body.
func (r *Request) Contents() Contents { return r.history.Contents }

// Reset makes the next body start afresh.
func (r *Request) Reset() { r.history = nil }

// Continues reports whether an agent's context begins with the one last encoded.
func (r *Request) Continues(agent event.Agent) bool {
	return r.start == agent.Start && slices.Equal(r.encoded, agent.Messages[:min(len(r.encoded), len(agent.Messages))])
}

// Encode returns a body that is good until the next call.
func (r *Request) Encode(agent event.Agent) []byte {
	if r.history == nil || r.history.endsInStandIn || !r.Continues(agent) {
		r.start, r.encoded = agent.Start, nil
		r.history = &history{options: &r.Options, out: r.Format.newEncoder(&r.Options), notify: r.OnNotice}
		r.history.begin(agent.Start)
	} else if len(agent.Messages) > len(r.encoded) {
		r.history.IsExtension = true
	}
	added := agent.Messages[len(r.encoded):]
	r.history.extend(added)
	r.encoded = append(r.encoded, added...)
	return r.history.out.body()
}
