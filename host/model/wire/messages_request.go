package wire

import (
	"encoding/json"
	"slices"

	"cinch/internal/event"
)

// breakpoint makes Anthropic cache all up to the block that it is a field of.
const breakpoint = `,"cache_control":{"type":"ephemeral"}`

// minThinkingBudget is the least that Anthropic accepts.
const minThinkingBudget = 1024

var thinkingBudgets = map[string]int{"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32768}

// A messagesEncoder writes Anthropic's Messages. Breakpoints follow the system
// prompt, the request before and this one: the cache is searched only a few blocks
// back, and a round may have many. So the last block is kept open.
type messagesEncoder struct {
	options *Options
	// settled ends where the request before did, and recent holds the rest.
	settled, recent    buffer
	isSent, hasSettled bool
	role               string
}

type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

func newMessagesEncoder(options *Options) encoder { return &messagesEncoder{options: options} }

func (e *messagesEncoder) begin(system string, specs []event.ToolSpec) {
	fields := object{"model": e.options.Model, "stream": true, "max_tokens": e.options.MaxOutput}
	if !isBlank(system) {
		fields["system"] = []object{{"type": "text", "text": system, "cache_control": object{"type": "ephemeral"}}}
	}
	e.setThinking(fields)
	var tools []messagesTool
	for _, spec := range specs {
		tools = append(tools, messagesTool{spec.Name, spec.Description, spec.Parameters})
	}
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	e.settled.begin(fields, e.options.Extra, "messages")
}

func (e *messagesEncoder) setThinking(fields object) {
	switch effort := e.options.Effort; {
	case effort == "" || e.options.WithoutReasoning:
	case effort == "none":
		fields["thinking"] = object{"type": "disabled"}
	case e.options.ThinksByBudget:
		// Thinking counts toward max_tokens, and must leave room for the answer.
		if budget := min(thinkingBudgets[effort], e.options.MaxOutput*3/4); budget >= minThinkingBudget {
			fields["thinking"] = object{"type": "enabled", "budget_tokens": budget}
		}
	default:
		if effort == "minimal" {
			effort = "low"
		}
		fields["thinking"], fields["output_config"] = object{"type": "adaptive", "display": "summarized"}, object{"effort": effort}
	}
}

// addBlock continues the last message if that has the same role.
func (e *messagesEncoder) addBlock(role string, block any) {
	if e.isSent {
		e.settled.Write(e.recent.Bytes())
		e.recent, e.isSent, e.hasSettled = buffer{}, false, true
	}
	switch opening := `{"role":"` + role + `","content":[`; e.role {
	case role:
		e.recent.addOpen("},", block)
	case "":
		e.recent.addOpen(opening, block)
	default:
		e.recent.addOpen("}]},"+opening, block)
	}
	e.role = role
}

func (e *messagesEncoder) user(text string, images []event.Image) {
	for _, block := range messagesContent(text, images) {
		e.addBlock("user", block)
	}
}

func (e *messagesEncoder) assistant(reply *event.Message) {
	for _, p := range pieces(reply) {
		switch {
		case p.opaque != nil:
			e.addBlock("assistant", p.opaque)
		case p.call != nil:
			e.addBlock("assistant", object{"type": "tool_use", "id": p.call.ID, "name": p.call.Name, "input": json.RawMessage(p.call.Arguments)})
		default:
			e.addBlock("assistant", object{"type": "text", "text": p.text})
		}
	}
}

func (e *messagesEncoder) results(results []event.Message) {
	for _, result := range results {
		block := object{"type": "tool_result", "tool_use_id": result.CallID, "content": result.Text}
		if len(result.Images) > 0 {
			block["content"] = messagesContent(result.Text, result.Images)
		} else if result.Failed { // an error may hold only text
			block["is_error"] = true
		}
		e.addBlock("user", block)
	}
}

func (e *messagesEncoder) body() []byte {
	var earlier []byte
	if e.isSent = true; e.hasSettled {
		earlier = []byte(breakpoint)
	}
	return e.settled.with(slices.Concat(earlier, e.recent.Bytes(), []byte(breakpoint+"}]}]}")))
}

func messagesContent(text string, images []event.Image) (blocks []object) {
	if !isBlank(text) {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	for _, image := range images {
		blocks = append(blocks, object{"type": "image", "source": object{"type": "base64", "media_type": image.MediaType, "data": image.Data}})
	}
	return blocks
}
