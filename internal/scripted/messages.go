package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type messagesBlock struct {
	Type, Text, Thinking, Signature, ID, Name string
	Input                                     json.RawMessage
	Content                                   any
	ToolUseID                                 string `json:"tool_use_id"`
	CacheControl                              object `json:"cache_control"`
}

func readMessages(header http.Header, body []byte) (turns conversation, err error) {
	var request struct {
		Model     string
		System    any
		MaxTokens int `json:"max_tokens"`
		Thinking  struct {
			Type   string
			Budget int `json:"budget_tokens"`
		}
		Tools []struct {
			Name   string
			Schema object `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content []messagesBlock
		}
	}
	err = json.Unmarshal(body, &request)
	budget := request.Thinking.Budget
	err = cmp.Or(err,
		require(header.Get("Anthropic-Version") != "", "the header anthropic-version is required"),
		require(request.Model != "" && request.MaxTokens > 0, "the model and a limit on the reply are required"),
		require(request.Thinking.Type != "enabled" || 1024 <= budget && budget < request.MaxTokens, "budget_tokens is out of range"),
		require(bytes.Count(body, []byte(`"cache_control":`)) <= 4, "at most 4 blocks may have cache_control"))
	for _, tool := range request.Tools {
		err = cmp.Or(err, checkTool(tool.Name, tool.Schema))
	}
	system, wrong := textOf(cmp.Or(request.System, any("")), "text")
	turns, err = conversation{{role: "system", text: system}}, cmp.Or(err, wrong)
	for i, m := range request.Messages {
		err = cmp.Or(err, require(m.Role == []string{"user", "assistant"}[i%2] && len(m.Content) > 0, "messages must take turns, and have content"))
		for _, block := range m.Content {
			err = cmp.Or(err, turns.addBlock(m.Role, block))
		}
	}
	return turns, err
}

func (c *conversation) addBlock(role string, block messagesBlock) error {
	hasText := require(strings.TrimSpace(block.Text) != "", "text content blocks must contain non-whitespace text")
	switch role + " " + block.Type {
	case "user text":
		*c = append(*c, turn{role: role, text: block.Text})
		return hasText
	case "user image":
		*c = append(*c, turn{role: role, text: "image"})
		return nil
	case "user tool_result":
		text, err := textOf(block.Content, "text", "image")
		*c = append(*c, turn{role: "tool", text: text, answers: block.ToolUseID})
		return err
	case "assistant text":
		c.reply().text += block.Text
		return hasText
	case "assistant thinking":
		c.reply().reasoning += block.Thinking
		return require(block.Signature == sign("messages", block.Thinking) && block.CacheControl == nil, "invalid `signature` in `thinking` block")
	case "assistant tool_use":
		reply := c.reply()
		reply.calls = append(reply.calls, block.ID)
		return checkCall(block.Name, string(block.Input))
	}
	return fmt.Errorf("the %s cannot send a block of the type %q", role, block.Type)
}

func replyMessages(out stream, step Step, number int) {
	index, stop, u := 0, "end_turn", step.Usage
	send := func(block object, deltas ...object) {
		out.send(object{"type": "content_block_start", "index": index, "content_block": block})
		for _, delta := range deltas {
			out.send(object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		out.send(object{"type": "content_block_stop", "index": index})
		index++
	}
	usage := object{"input_tokens": u.Input - u.Cached, "cache_read_input_tokens": u.Cached, "output_tokens": 0}
	out.send(object{"type": "message_start", "message": object{"type": "message", "role": "assistant", "content": []object{}, "usage": usage}})
	out.send(object{"type": "ping"})
	if text := step.Reasoning; text != "" {
		send(object{"type": "thinking", "thinking": ""},
			object{"type": "thinking_delta", "thinking": text}, object{"type": "signature_delta", "signature": sign("messages", text)})
	}
	if step.Text != "" {
		send(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": step.Text})
	}
	for i, call := range step.Calls {
		fragments := call.fragments()
		send(object{"type": "tool_use", "id": callID(number, i), "name": call.Name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": fragments[0]}, object{"type": "input_json_delta", "partial_json": fragments[1]})
		stop = "tool_use"
	}
	if !out.breaksOff {
		out.send(object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": u.Output}})
		out.send(object{"type": "message_stop"})
	}
}
