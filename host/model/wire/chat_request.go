package wire

import (
	"encoding/json"

	"cinch/internal/event"
)

// A chatEncoder writes OpenAI's Chat Completions, which compatible servers speak.
type chatEncoder struct {
	buffer
	options *Options
}

type chatMessage struct {
	Role             string            `json:"role"`
	Content          any               `json:"content"`
	ReasoningContent string            `json:"reasoning_content,omitempty"`
	Reasoning        string            `json:"reasoning,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ToolCalls        []chatCall        `json:"tool_calls,omitempty"`
	ToolCallID       string            `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

type chatTool struct {
	Type     string         `json:"type"`
	Function event.ToolSpec `json:"function"`
}

func newChatEncoder(options *Options) encoder { return &chatEncoder{options: options} }

func (e *chatEncoder) begin(system string, specs []event.ToolSpec) {
	fields := object{"model": e.options.Model, "stream": true}
	if !e.options.WithoutUsage {
		fields["stream_options"] = object{"include_usage": true}
	}
	if e.options.Effort != "" && !e.options.WithoutReasoning {
		fields["reasoning_effort"] = e.options.Effort
	}
	var tools []chatTool
	for _, spec := range specs {
		tools = append(tools, chatTool{"function", spec})
	}
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	if e.buffer.begin(fields, e.options.Extra, "messages"); system != "" {
		e.addItem(chatMessage{Role: "system", Content: system})
	}
}

func (e *chatEncoder) user(text string, images []event.Image) {
	if len(images) == 0 {
		e.addItem(chatMessage{Role: "user", Content: text})
		return
	}
	var parts []object
	if !isBlank(text) {
		parts = append(parts, object{"type": "text", "text": text})
	}
	for _, image := range images {
		parts = append(parts, object{"type": "image_url", "image_url": object{"url": dataURL(image)}})
	}
	e.addItem(chatMessage{Role: "user", Content: parts})
}

func (e *chatEncoder) assistant(reply *event.Message) {
	m := chatMessage{Role: "assistant", Content: reply.Text}
	if reply.ReasoningField == "reasoning" {
		m.Reasoning = reply.Reasoning
	} else {
		m.ReasoningContent = reply.Reasoning
	}
	for _, part := range reply.Parts {
		if part.Opaque != nil {
			m.ReasoningDetails = append(m.ReasoningDetails, part.Opaque)
		}
	}
	for _, call := range reply.Calls {
		c := chatCall{ID: call.ID, Type: "function", Extra: call.Extra}
		c.Function.Name, c.Function.Arguments = call.Name, call.Arguments
		m.ToolCalls = append(m.ToolCalls, c)
	}
	e.addItem(m)
}

// results puts the images last: a tool message cannot hold one, and nothing may
// come between a round's results.
func (e *chatEncoder) results(results []event.Message) {
	var images []event.Image
	for _, result := range results {
		e.addItem(chatMessage{Role: "tool", Content: result.Text, ToolCallID: result.CallID})
		images = append(images, result.Images...)
	}
	if len(images) > 0 {
		if e.options.Alternates {
			e.assistant(&event.Message{Text: acknowledgement})
		}
		e.user("", images)
	}
}

func (e *chatEncoder) body() []byte { return e.with([]byte("]}")) }
