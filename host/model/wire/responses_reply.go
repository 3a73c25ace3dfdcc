package wire

import (
	"encoding/json"

	"cinch/internal/event"
)

// A responsesDecoder gathers a Responses reply. Deltas are only shown: the
// reply is made of finished items, so it never holds a part of a call unawares.
type responsesDecoder struct {
	onText func(string)
	items  []responsesItem
	final  *response
}

type responsesEvent struct {
	Type     string          `json:"type"`
	Delta    any             `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Response json.RawMessage `json:"response"`
	Error    json.RawMessage `json:"error"`
	Object   string          `json:"object"`
}

type response struct {
	Model  string          `json:"model"`
	Status string          `json:"status"`
	Error  json.RawMessage `json:"error"`
	Output []responsesItem `json:"output"`
	Usage  struct {
		Input   int          `json:"input_tokens"`
		Output  int          `json:"output_tokens"`
		Details tokenDetails `json:"input_tokens_details"`
		Cost    statedCost   `json:"cost"`
	} `json:"usage"`
}

type responsesItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Phase     string          `json:"phase"`
	Content   []responsesText `json:"content"`
	Summary   []responsesText `json:"summary"`
	Encrypted string          `json:"encrypted_content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type responsesText struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitempty"`
}

func newResponsesDecoder(onText func(string)) decoder { return &responsesDecoder{onText: onText} }

func (d *responsesDecoder) add(data []byte) (isLast bool, err error) {
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	switch {
	case e.Type == "error" || isSet(e.Error):
		return false, &ReportedError{data}
	case e.Object == "response":
		return true, d.finish(data, "")
	}
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		text, _ := e.Delta.(string)
		d.onText(text)
	case "response.output_item.done":
		var item responsesItem
		err = json.Unmarshal(e.Item, &item)
		d.items = append(d.items, item)
	case "response.completed", "response.incomplete", "response.failed":
		return true, d.finish(e.Response, e.Type[len("response."):])
	}
	return false, err
}

func (d *responsesDecoder) finish(data []byte, status string) error {
	final := response{Status: status}
	if err := json.Unmarshal(data, &final); err != nil {
		return err
	}
	switch {
	case isSet(final.Error):
		return &ReportedError{final.Error}
	case final.Status != "completed" && final.Status != "incomplete":
		return &ReportedError{[]byte("the reply has the status " + final.Status)}
	case len(final.Output) > len(d.items):
		d.items = final.Output
	}
	d.final = &final
	return nil
}

func (d *responsesDecoder) message() *event.Message {
	if d.final == nil {
		return nil
	}
	u := d.final.Usage
	reply := layout{event.Message{
		Model: d.final.Model, Cut: d.final.Status == "incomplete",
		Usage: event.Usage{Input: u.Input, Cached: u.Details.Cached, CacheWrite: u.Details.CacheWrite, Output: u.Output, Dollars: float64(u.Cost)},
	}}
	for _, item := range d.items {
		switch item.Type {
		case "message":
			text := ""
			for _, part := range item.Content {
				text += part.Text + part.Refusal
			}
			if reply.Text != "" && text != "" {
				text = "\n\n" + text
			}
			reply.addText(text, item.Phase)
		case "function_call":
			reply.addCall(event.Call{ID: item.CallID, Name: item.Name, Arguments: argumentsText(item.Arguments)})
		case "reasoning":
			reply.addReasoningItem(item)
		}
	}
	return &reply.Message
}

func (l *layout) addReasoningItem(item responsesItem) {
	for _, part := range append(item.Summary, item.Content...) {
		l.Reasoning = paragraphs(l.Reasoning, part.Text)
	}
	replay := object{"type": item.Type, "id": item.ID, "summary": append([]responsesText{}, item.Summary...)}
	switch {
	case item.Encrypted != "":
		replay["encrypted_content"] = item.Encrypted
	case len(item.Content) > 0:
		replay["content"] = item.Content
	default:
		return // its id alone refers to nothing, since nothing is stored
	}
	l.addOpaque(replay)
}
