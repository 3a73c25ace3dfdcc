package harness

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"cinch/internal/event"
)

// This file has the part of the Agent Client Protocol that cinch reads. Linking
// the protocol's SDK would slow every start of the host.

const (
	protocolVersion = 1
	// codeAuthRequired is the protocol's error for an agent that nobody has signed in to.
	codeAuthRequired = -32000
)

type object = map[string]any

type greeting struct {
	ProtocolVersion   int
	AgentCapabilities struct {
		LoadSession         bool
		PromptCapabilities  struct{ Image bool }
		SessionCapabilities struct{ Resume *struct{} }
	}
	AuthMethods []struct{ Name, Description string }
}

type sessionState struct {
	SessionID string
	// Modes is the older form of the option whose category is "mode".
	Modes struct {
		AvailableModes []struct{ ID string }
	}
	ConfigOptions []configOption
}

type configOption struct {
	ID, Category string
	CurrentValue any
	// Options are values, or groups of values.
	Options []struct {
		Value   string
		Options []struct{ Value string }
	}
}

func (o configOption) values() (values []string) {
	for _, option := range o.Options {
		if option.Value != "" {
			values = append(values, option.Value)
		}
		for _, member := range option.Options {
			values = append(values, member.Value)
		}
	}
	return values
}

// An update is any session/update but a tool call's.
type update struct {
	SessionUpdate, MessageID string
	Content                  struct{ Text string }
	Entries                  []struct{ Content, Status string }
	Cost                     struct {
		Amount   float64
		Currency string
	}
}

// A report is what the agent has said of a tool call.
type report struct {
	ToolCallID, Name, Title, Kind, Status string
	Locations                             []struct{ Path string }
	Content                               []content
	RawInput, RawOutput                   any
	// Meta has a command's output, by a convention that some agents follow.
	Meta struct {
		Output struct{ Data string } `json:"terminal_output_delta"`
	} `json:"_meta"`
}

type content struct {
	Type                   string
	Content                struct{ Text string }
	Path, OldText, NewText string
}

// merge keeps what a later report leaves empty, as agents blank out fields that still hold.
func (r *report) merge(later report) {
	r.Name, r.Title, r.Status = cmp.Or(r.Name, later.Name), cmp.Or(later.Title, r.Title), cmp.Or(later.Status, r.Status)
	if r.Kind == "" || r.Kind == "other" {
		r.Kind = cmp.Or(later.Kind, r.Kind)
	}
	if len(later.Locations) > 0 {
		r.Locations = later.Locations
	}
	if len(later.Content) > 0 {
		r.Content = later.Content
	}
	if later.RawOutput != nil {
		r.RawOutput = later.RawOutput
	}
	input := r.input()
	maps.Copy(input, later.input())
	r.RawInput = input
}

func (r *report) input() object {
	switch input := r.RawInput.(type) {
	case nil:
		return object{}
	case object:
		return input
	default:
		return object{"input": input}
	}
}

// text returns the first of some arguments that is a text.
func (r *report) text(names ...string) (text string) {
	for _, name := range names {
		value, _ := r.input()[name].(string)
		text = cmp.Or(text, value)
	}
	return text
}

// output is the call's result as text.
func (r *report) output() string {
	var texts []string
	for _, c := range r.Content {
		if c.Content.Text != "" {
			texts = append(texts, c.Content.Text)
		}
	}
	raw, isText := r.RawOutput.(string)
	if !isText && r.RawOutput != nil {
		raw = cmp.Or((&report{RawInput: r.RawOutput}).text("content", "output", "message", "error"), encode(r.RawOutput))
	}
	return cmp.Or(strings.Join(texts, "\n"), raw)
}

type permissionRequest struct {
	ToolCall report
	Options  []struct{ OptionID, Kind string }
}

// choose gives the answer that picks the first option of a kind, or else none.
func (p permissionRequest) choose(kind string) (answer object, isOffered bool) {
	for _, option := range p.Options {
		if option.Kind == kind {
			return object{"outcome": object{"outcome": "selected", "optionId": option.OptionID}}, true
		}
	}
	return object{"outcome": object{"outcome": "cancelled"}}, false
}

type fileRequest struct {
	Path        string
	Content     *string
	Line, Limit int
}

type promptResponse struct {
	StopReason string
	Usage      struct{ TotalTokens, InputTokens, OutputTokens, ThoughtTokens, CachedReadTokens, CachedWriteTokens int }
}

// tokens tells from the total whether an agent counts cached and thought tokens apart.
func (p promptResponse) tokens() event.Usage {
	u := p.Usage
	usage := event.Usage{Input: u.InputTokens, Cached: u.CachedReadTokens, CacheWrite: u.CachedWriteTokens, Output: u.OutputTokens}
	if cached := usage.Cached + usage.CacheWrite; u.TotalTokens >= usage.Input+usage.Output+cached {
		usage.Input += cached
	}
	if u.TotalTokens >= usage.Input+usage.Output+u.ThoughtTokens {
		usage.Output += u.ThoughtTokens
	}
	return usage
}

// decode takes what it can, as a field of an unforeseen type must not hide the others.
func decode[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// encode is for plain values, which always encode.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
