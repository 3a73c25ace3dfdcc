package wire

import (
	"cinch/internal/event"
)

// A responsesEncoder writes OpenAI's Responses. Nothing is stored with the
// provider, so reasoning comes back encrypted and is sent again.
type responsesEncoder struct {
	buffer
	options *Options
}

type responsesTool struct {
	Type string `json:"type"`
	event.ToolSpec
	// Strict defaults to true, which makes every optional parameter required.
	Strict bool `json:"strict"`
}

func newResponsesEncoder(options *Options) encoder { return &responsesEncoder{options: options} }

func (e *responsesEncoder) begin(system string, specs []event.ToolSpec) {
	fields := object{"model": e.options.Model, "stream": true, "store": false}
	if system != "" {
		fields["instructions"] = system
	}
	if !e.options.WithoutReasoning {
		fields["include"] = []string{"reasoning.encrypted_content"}
		if e.options.Effort != "" {
			reasoning := object{"effort": e.options.Effort}
			if fields["reasoning"] = reasoning; !e.options.WithoutSummary {
				reasoning["summary"] = "auto"
			}
		}
	}
	var tools []responsesTool
	for _, spec := range specs {
		tools = append(tools, responsesTool{Type: "function", ToolSpec: spec})
	}
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	e.buffer.begin(fields, e.options.Extra, "input")
}

func (e *responsesEncoder) user(text string, images []event.Image) {
	e.addItem(object{"type": "message", "role": "user", "content": responsesContent(text, images)})
}

func (e *responsesEncoder) assistant(reply *event.Message) {
	for _, p := range pieces(reply) {
		switch {
		case p.opaque != nil:
			e.addItem(p.opaque)
		case p.call != nil:
			e.addItem(object{"type": "function_call", "call_id": p.call.ID, "name": p.call.Name, "arguments": p.call.Arguments})
		default:
			item := object{"type": "message", "role": "assistant", "content": p.text}
			if p.phase != "" {
				item["phase"] = p.phase
			}
			e.addItem(item)
		}
	}
}

func (e *responsesEncoder) results(results []event.Message) {
	for _, result := range results {
		e.addItem(object{"type": "function_call_output", "call_id": result.CallID, "output": responsesContent(result.Text, result.Images)})
	}
}

func (e *responsesEncoder) body() []byte { return e.with([]byte("]}")) }

func responsesContent(text string, images []event.Image) any {
	if len(images) == 0 {
		return text
	}
	var parts []object
	if !isBlank(text) {
		parts = append(parts, object{"type": "input_text", "text": text})
	}
	for _, image := range images {
		parts = append(parts, object{"type": "input_image", "detail": "auto", "image_url": dataURL(image)})
	}
	return parts
}
