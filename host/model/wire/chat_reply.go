package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"cinch/internal/event"
)

// A chatDecoder gathers a Chat Completions reply. The SDK's accumulator merges
// or drops calls in the shapes that compatible servers really send.
type chatDecoder struct {
	onText func(string)

	model           string
	text, reasoning strings.Builder
	reasoningField  string
	details         []object
	calls           []*partialCall
	usage           event.Usage
	finish          string
	// isOver means that the server ended the reply, perhaps without a finish reason.
	isOver bool
}

type partialCall struct {
	index     int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

type chatChunk struct {
	Model   string `json:"model"`
	Choices []struct {
		Delta        chatDelta  `json:"delta"`
		Message      *chatDelta `json:"message"` // from a server that does not stream
		FinishReason string     `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int          `json:"prompt_tokens"`
		Completion int          `json:"completion_tokens"`
		Total      int          `json:"total_tokens"`
		Details    tokenDetails `json:"prompt_tokens_details"`
		Cost       statedCost   `json:"cost"`
	} `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
}

type chatDelta struct {
	Content          any         `json:"content"` // a string, or from some servers a list of parts
	Refusal          string      `json:"refusal"`
	ReasoningContent string      `json:"reasoning_content"`
	Reasoning        string      `json:"reasoning"`
	ReasoningDetails []object    `json:"reasoning_details"`
	ToolCalls        []callDelta `json:"tool_calls"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

func newChatDecoder(onText func(string)) decoder { return &chatDecoder{onText: onText} }

func (d *chatDecoder) add(data []byte) (isLast bool, err error) {
	if string(data) == "[DONE]" {
		d.isOver = true
		return true, nil
	}
	var chunk chatChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return false, err
	}
	if isSet(chunk.Error) || chunk.Object == "error" {
		return false, &ReportedError{data}
	}
	d.model = cmp.Or(chunk.Model, d.model)
	if u := chunk.Usage; u != nil { // some servers send a running total with each chunk
		// Gemini counts its thinking in the total alone.
		output := max(u.Completion, u.Total-u.Prompt)
		d.usage = event.Usage{Input: u.Prompt, Cached: u.Details.Cached, CacheWrite: u.Details.CacheWrite, Output: output, Dollars: float64(u.Cost)}
	}
	for _, choice := range chunk.Choices {
		if d.finish = cmp.Or(d.finish, choice.FinishReason); d.finish == "error" {
			return false, &ReportedError{[]byte("the reply ended with an error")}
		}
		d.isOver = d.isOver || choice.Message != nil
		d.addDelta(cmp.Or(choice.Message, &choice.Delta))
	}
	return false, nil
}

func (d *chatDecoder) addDelta(delta *chatDelta) {
	text, _ := delta.Content.(string)
	parts, _ := delta.Content.([]any)
	for _, part := range parts {
		fields, _ := part.(object)
		more, _ := fields["text"].(string)
		text += more
	}
	text += delta.Refusal
	d.text.WriteString(text)
	d.onText(text)
	if delta.ReasoningContent != "" {
		d.reasoning.WriteString(delta.ReasoningContent)
		d.reasoningField = "reasoning_content"
	} else if delta.Reasoning != "" {
		d.reasoning.WriteString(delta.Reasoning)
		d.reasoningField = "reasoning"
	}
	for _, detail := range delta.ReasoningDetails {
		d.addDetail(detail)
	}
	for _, part := range delta.ToolCalls {
		call := d.callFor(part)
		call.id, call.name = cmp.Or(call.id, part.ID), cmp.Or(call.name, part.Function.Name)
		if call.arguments = append(call.arguments, argumentsText(part.Function.Arguments)...); isSet(part.Extra) {
			call.extra = part.Extra
		}
	}
}

// addDetail joins the fragments of OpenRouter's reasoning, since a signature
// comes last and is good only for the whole of its text.
func (d *chatDecoder) addDetail(detail object) {
	kind, _ := detail["type"].(string)
	index, _ := detail["index"].(float64)
	field, isFragment := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[kind]
	if isFragment && len(d.details) > 0 {
		last := d.details[len(d.details)-1]
		lastIndex, _ := last["index"].(float64)
		if signature, _ := last["signature"].(string); last["type"] == kind && lastIndex == index && signature == "" {
			before, _ := last[field].(string)
			more, _ := detail[field].(string)
			for name, value := range detail {
				if value != nil && value != "" {
					last[name] = value
				}
			}
			last[field] = before + more
			return
		}
	}
	if detail != nil {
		d.details = append(d.details, detail)
	}
}

// callFor finds the call that a fragment continues. Servers reuse indexes,
// repeat names and change ids, so a name opens a new call only with a new id,
// or when the arguments so far are complete and others begin.
func (d *chatDecoder) callFor(part callDelta) *partialCall {
	for _, call := range slices.Backward(d.calls) {
		if call.index != part.Index {
			continue
		}
		newID := part.ID != "" && call.id != "" && part.ID != call.id
		beginsAnother := func() bool {
			return bytes.HasPrefix(bytes.TrimPrefix(part.Function.Arguments, []byte(`"`)), []byte("{")) &&
				bytes.HasSuffix(call.arguments, []byte("}")) && json.Valid(call.arguments)
		}
		if part.Function.Name == "" || call.name == "" || !newID && part.Function.Name == call.name && !beginsAnother() {
			return call
		}
		break
	}
	d.calls = append(d.calls, &partialCall{index: part.Index})
	return d.calls[len(d.calls)-1]
}

func (d *chatDecoder) message() *event.Message {
	// A proxy may end properly what its own source broke off, so a reply without
	// a finish reason has to look whole.
	isBroken := func(call *partialCall) bool { return !json.Valid(call.arguments) }
	if d.finish == "" && (!d.isOver || d.text.Len()+len(d.calls) == 0 || slices.ContainsFunc(d.calls, isBroken)) {
		return nil
	}
	reply := layout{event.Message{
		Text: d.text.String(), Reasoning: d.reasoning.String(), ReasoningField: d.reasoningField,
		Model: d.model, Usage: d.usage, Cut: d.finish == "length" || d.finish == "content_filter",
	}}
	for _, detail := range d.details {
		reply.addOpaque(detail)
	}
	for _, call := range d.calls {
		reply.Calls = append(reply.Calls, event.Call{ID: call.id, Name: call.name, Arguments: string(call.arguments), Extra: call.extra})
	}
	return &reply.Message
}
