package model

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"cinch/internal/event"
)

// A request is a Chat Completions body that grows with the conversation. Each
// message is encoded once, which also keeps the prefix stable for caches.
type request struct {
	withoutImages bool

	start      *event.Start
	encoded    []*event.Message
	body       bytes.Buffer // up to the last message, without the closing brackets
	imageBytes int
}

// encode returns a body that is good until the next call.
func (r *request) encode(agent event.Agent) []byte {
	if r.start != agent.Start || !slices.Equal(r.encoded, agent.Messages[:min(len(r.encoded), len(agent.Messages))]) {
		r.begin(agent.Start)
	}
	var images []event.Image
	for i := len(r.encoded); i < len(agent.Messages); i++ {
		message := agent.Messages[i]
		r.add(",", chatMessage(message))
		// A tool message cannot hold an image, and nothing may come between a round's results.
		images = append(images, message.Images...)
		if len(images) > 0 && (i+1 == len(agent.Messages) || agent.Messages[i+1].Role != event.Tool) {
			r.addImages(images)
			images = nil
		}
	}
	r.encoded = agent.Messages
	r.body.Grow(len("]}"))
	return append(r.body.Bytes(), "]}"...)
}

func (r *request) begin(start *event.Start) {
	*r = request{withoutImages: r.withoutImages, start: start}
	r.add(`{"model":`, start.Model)
	if len(start.Tools) > 0 {
		type tool struct {
			Type     string         `json:"type"`
			Function event.ToolSpec `json:"function"`
		}
		tools := make([]tool, len(start.Tools))
		for i, spec := range start.Tools {
			tools[i] = tool{"function", spec}
		}
		r.add(`,"tools":`, tools)
	}
	r.add(`,"stream":true,"stream_options":{"include_usage":true},"messages":[`, wireMessage{Role: "system", Content: start.System})
}

func (r *request) add(prefix string, value any) {
	r.body.WriteString(prefix)
	encoder := json.NewEncoder(&r.body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // every value here was decoded from JSON, or is a string
	}
	r.body.Truncate(r.body.Len() - len("\n"))
}

func (r *request) addImages(images []event.Image) {
	if r.withoutImages {
		r.add(",", wireMessage{Role: "user", Content: "[The image cannot be shown to this model.]"})
		return
	}
	var parts []any
	for _, image := range images {
		address := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]string{"url": address}})
		r.imageBytes += len(address)
	}
	r.add(",", wireMessage{Role: "user", Content: parts})
}

type wireMessage struct {
	Role             string     `json:"role"`
	Content          any        `json:"content"`
	ReasoningContent string     `json:"reasoning_content,omitempty"`
	Reasoning        string     `json:"reasoning,omitempty"`
	ToolCalls        []wireCall `json:"tool_calls,omitempty"`
	ToolCallID       string     `json:"tool_call_id,omitempty"`
}

type wireCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

func chatMessage(m *event.Message) wireMessage {
	wire := wireMessage{Role: string(m.Role), Content: m.Text, ToolCallID: m.CallID}
	if m.Context != "" {
		wire.Content = m.Context + "\n\n" + m.Text
	}
	if m.ReasoningField == "reasoning" {
		wire.Reasoning = m.Reasoning
	} else {
		wire.ReasoningContent = m.Reasoning
	}
	for _, call := range m.Calls {
		c := wireCall{ID: call.ID, Type: "function", Extra: call.Extra}
		// Providers reject a history that holds a malformed call, so that gets a stand-in.
		c.Function.Name, c.Function.Arguments = event.ToolName(call.Name), "{}"
		if arguments := strings.TrimSpace(call.Arguments); strings.HasPrefix(arguments, "{") && json.Valid([]byte(arguments)) {
			c.Function.Arguments = call.Arguments
		}
		wire.ToolCalls = append(wire.ToolCalls, c)
	}
	return wire
}
