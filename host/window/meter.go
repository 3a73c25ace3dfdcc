// Package window keeps an agent's context within its model's window: it measures
// the context, cuts results to size, and compacts when that is not enough.
package window

import (
	"strings"

	"cinch/internal/event"
)

const (
	// bytesPerToken errs towards too many tokens: code has about 3.5, and prose 4.5.
	bytesPerToken = 3
	// itemBytes is what a wire format puts around a message, a call or a tool.
	itemBytes  = 80
	imageBytes = 1600 * bytesPerToken
)

// Tokens estimates those of so many bytes.
func Tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// sizeOf counts the commonest escapes too, since line ends and quotes are tokens of their own.
func sizeOf(text string) int {
	return len(text) + strings.Count(text, "\n") + strings.Count(text, `"`) + strings.Count(text, `\`)
}

// ToolBytes is what a tool adds to a request.
func ToolBytes(tool event.ToolSpec) int {
	return itemBytes + len(tool.Name) + len(tool.Description) + len(tool.Parameters)
}

func startBytes(start *event.Start) int {
	size := itemBytes + sizeOf(start.System)
	for _, tool := range start.Tools {
		size += ToolBytes(tool)
	}
	return size
}

// MessageBytes is what some messages add to a request.
func MessageBytes(messages ...*event.Message) (size int) {
	for _, m := range messages {
		size += itemBytes + sizeOf(m.Text) + sizeOf(m.Context) + sizeOf(m.Reasoning) + imageBytes*len(m.Images)
		for _, call := range m.Calls {
			size += itemBytes + len(call.Name) + sizeOf(call.Arguments)
		}
	}
	return size
}

// A meter measures a context as it grows, looking at each message once. A compaction
// calls for a new one.
type meter struct {
	start *event.Start
	count int
	bytes int
	// surplus is how many more bytes the provider's last count stood for than were measured.
	surplus int
}

// measure returns the context's size in bytes, as corrected by the provider.
func (m *meter) measure(agent event.Agent) int {
	if m.start != agent.Start {
		*m = meter{start: agent.Start, bytes: startBytes(agent.Start)}
	}
	m.bytes, m.count = m.bytes+MessageBytes(agent.Messages[m.count:]...), len(agent.Messages)
	return m.bytes + m.surplus
}

// correct believes a count of the last context only if a tokenizer could have made it.
func (m *meter) correct(tokens int) {
	if counted := tokens * bytesPerToken; counted > m.bytes/2 && counted < m.bytes*4 {
		m.surplus = counted - m.bytes
	}
}
