package wire

import (
	"cmp"
	"encoding/json"
	"slices"

	"cinch/internal/event"
)

// A messagesDecoder gathers a Messages reply.
type messagesDecoder struct {
	onText func(string)
	reply  messagesReply
}

type messagesReply struct {
	Model      string           `json:"model"`
	Content    []*messagesBlock `json:"content"`
	StopReason string           `json:"stop_reason"`
	// Input leaves out the tokens that were read from the cache or written to it.
	Usage struct {
		Input      int        `json:"input_tokens"`
		CacheRead  int        `json:"cache_read_input_tokens"`
		CacheWrite int        `json:"cache_creation_input_tokens"`
		Output     int        `json:"output_tokens"`
		Cost       statedCost `json:"cost"`
	} `json:"usage"`
}

// A messagesBlock is a block of content, or a delta to one.
type messagesBlock struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`

	index int
	// streamed is what deltas added to its text, thinking or input.
	streamed []byte
}

type messagesEvent struct {
	Type    string          `json:"type"`
	Index   int             `json:"index"`
	Message json.RawMessage `json:"message"`
	Block   messagesBlock   `json:"content_block"`
	Delta   struct {
		messagesBlock
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Usage json.RawMessage `json:"usage"`
	Error json.RawMessage `json:"error"`
}

func newMessagesDecoder(onText func(string)) decoder { return &messagesDecoder{onText: onText} }

func (d *messagesDecoder) add(data []byte) (isLast bool, err error) {
	var e messagesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if e.Type == "error" || isSet(e.Error) {
		return false, &ReportedError{data}
	}
	switch e.Type {
	case "message":
		return true, d.start(data)
	case "message_start":
		err = d.start(e.Message)
		d.reply.StopReason = ""
	case "content_block_start":
		e.Block.index = e.Index
		d.reply.Content = append(d.reply.Content, &e.Block)
		d.onText(e.Block.Text)
	case "content_block_delta":
		i := slices.IndexFunc(d.reply.Content, func(b *messagesBlock) bool { return b.index == e.Index })
		if i < 0 {
			return false, ErrBrokeOff
		}
		block := d.reply.Content[i]
		block.streamed = append(block.streamed, e.Delta.Text+e.Delta.Thinking+e.Delta.PartialJSON...)
		block.Signature += e.Delta.Signature
		d.onText(e.Delta.Text)
	case "message_delta":
		if d.reply.StopReason = cmp.Or(e.Delta.StopReason, d.reply.StopReason); isSet(e.Usage) {
			err = json.Unmarshal(e.Usage, &d.reply.Usage) // totals, of which those left out stand
		}
	}
	return e.Type == "message_stop", err
}

func (d *messagesDecoder) start(data []byte) error {
	d.reply = messagesReply{}
	err := json.Unmarshal(data, &d.reply)
	d.reply.Content = slices.DeleteFunc(d.reply.Content, func(b *messagesBlock) bool { return b == nil })
	return err
}

func (d *messagesDecoder) message() *event.Message {
	if d.reply.StopReason == "" {
		return nil
	}
	u := d.reply.Usage
	reply := layout{event.Message{
		Model: d.reply.Model, Cut: slices.Contains([]string{"max_tokens", "model_context_window_exceeded", "refusal"}, d.reply.StopReason),
		Usage: event.Usage{Input: u.Input + u.CacheRead + u.CacheWrite, Cached: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output, Dollars: float64(u.Cost)},
	}}
	for i, block := range d.reply.Content {
		switch streamed := string(block.streamed); block.Type {
		case "text":
			reply.addText(block.Text+streamed, "")
		case "thinking":
			reply.Reasoning = paragraphs(reply.Reasoning, block.Thinking+streamed)
			reply.addOpaque(object{"type": block.Type, "thinking": block.Thinking + streamed, "signature": block.Signature})
		case "redacted_thinking":
			reply.addOpaque(object{"type": block.Type, "data": block.Data})
		case "tool_use":
			// A block opens with an empty input, which says nothing if the reply is cut there.
			if streamed == "" && (!reply.Cut || i < len(d.reply.Content)-1) {
				streamed = string(block.Input)
			}
			reply.addCall(event.Call{ID: block.ID, Name: block.Name, Arguments: streamed})
		}
	}
	return &reply.Message
}
