package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"cinch/internal/event"
)

const maxReplyBytes = 256 << 20

// A reply gathers a streamed message. The SDK's accumulator merges or drops
// calls in the shapes that compatible servers really send.
type reply struct {
	provider *Provider
	onText   func(string)

	model           string
	text, reasoning strings.Builder
	reasoningField  string
	calls           []*partialCall
	usage           event.Usage
	finish          string
}

type partialCall struct {
	index     int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

type chunk struct {
	Model   string `json:"model"`
	Choices []struct {
		Delta        delta  `json:"delta"`
		Message      *delta `json:"message"` // from a server that does not stream
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Details    struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
}

type delta struct {
	Content          string      `json:"content"`
	Refusal          string      `json:"refusal"`
	ReasoningContent string      `json:"reasoning_content"`
	Reasoning        string      `json:"reasoning"`
	ToolCalls        []callDelta `json:"tool_calls"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"` // a string, or from some servers an object
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

// read consumes a response, and calls alive for each event.
func (r *reply) read(response *http.Response, alive func()) error {
	body := io.LimitReader(response.Body, maxReplyBytes)
	if contentType := response.Header.Get("Content-Type"); strings.Contains(contentType, "json") || strings.Contains(contentType, "html") {
		data, err := io.ReadAll(body)
		return cmp.Or(err, r.addChunk(data))
	}
	// The decoder drops a last event that lacks its blank line.
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(body, strings.NewReader("\n\n")))})
	for events.Next() {
		alive()
		switch data := bytes.TrimSpace(events.Event().Data); string(data) {
		case "":
		case "[DONE]":
			if r.finish == "" && r.text.Len()+len(r.calls) == 0 {
				return fmt.Errorf("%s sent an empty reply; see its log", r.provider.address)
			}
			return nil
		default:
			if err := r.addChunk(data); err != nil {
				return err
			}
		}
	}
	if r.finish == "" {
		return errors.Join(errors.New("the model's reply broke off before its end, and none of it was acted on; try again"), events.Err())
	}
	return nil
}

func (r *reply) addChunk(data []byte) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return fmt.Errorf("%s sent what is not a Chat Completions reply (%s); check OPENAI_BASE_URL", r.provider.address, r.provider.errorText(data))
	}
	if c.Object == "error" {
		c.Error = data
	}
	if len(c.Error) > 0 && string(c.Error) != "null" {
		return fmt.Errorf("%s reported an error: %s", r.provider.address, r.provider.errorText(c.Error))
	}
	r.model = cmp.Or(c.Model, r.model)
	if c.Usage != nil { // some servers send a running total with each chunk
		r.usage = event.Usage{Input: c.Usage.Prompt, Cached: c.Usage.Details.Cached, Output: c.Usage.Completion}
	}
	for _, choice := range c.Choices {
		if r.finish = cmp.Or(r.finish, choice.FinishReason); r.finish == "error" {
			return fmt.Errorf("%s ended its reply with an error; try again", r.provider.address)
		}
		r.addDelta(*cmp.Or(choice.Message, &choice.Delta))
	}
	return nil
}

func (r *reply) addDelta(d delta) {
	if text := d.Content + d.Refusal; text != "" {
		r.text.WriteString(text)
		r.onText(text)
	}
	if d.ReasoningContent != "" {
		r.reasoning.WriteString(d.ReasoningContent)
		r.reasoningField = "reasoning_content"
	} else if d.Reasoning != "" {
		r.reasoning.WriteString(d.Reasoning)
		r.reasoningField = "reasoning"
	}
	for _, part := range d.ToolCalls {
		call := r.callFor(part)
		call.id, call.name = cmp.Or(call.id, part.ID), cmp.Or(call.name, part.Function.Name)
		var fragment string
		if json.Unmarshal(part.Function.Arguments, &fragment) != nil {
			fragment = string(part.Function.Arguments)
		}
		if call.arguments = append(call.arguments, fragment...); len(part.Extra) > 0 {
			call.extra = part.Extra
		}
	}
}

// callFor finds the call that a fragment continues. Servers reuse indexes,
// repeat names and change ids, so a name opens a new call only with a new id,
// or when the arguments so far are complete and others begin.
func (r *reply) callFor(part callDelta) *partialCall {
	for _, call := range slices.Backward(r.calls) {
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
	r.calls = append(r.calls, &partialCall{index: part.Index})
	return r.calls[len(r.calls)-1]
}

// message makes up the ids that are missing or repeated; earlierCalls keeps them unique.
func (r *reply) message(earlierCalls int) *event.Message {
	m := &event.Message{
		Role: event.Assistant, Text: r.text.String(), Reasoning: r.reasoning.String(), ReasoningField: r.reasoningField,
		Model: r.model, Usage: r.usage, Cut: r.finish == "length" || r.finish == "content_filter",
	}
	taken := map[string]bool{"": true}
	for i, call := range r.calls {
		if taken[call.id] {
			call.id = fmt.Sprintf("call%05d", earlierCalls+i+1)
		}
		taken[call.id] = true
		m.Calls = append(m.Calls, event.Call{ID: call.id, Name: call.name, Arguments: string(call.arguments), Extra: call.extra})
	}
	return m
}
