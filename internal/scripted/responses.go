package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type responsesItem struct {
	Type, Role, Name, Arguments string
	Content, Output             any
	CallID                      string `json:"call_id"`
	Summary                     []struct{ Text string }
	Encrypted                   string `json:"encrypted_content"`
}

func readResponses(_ http.Header, body []byte) (turns conversation, err error) {
	var request struct {
		Model, Instructions string
		Store               *bool
		Tools               []struct {
			Type, Name string
			Parameters object
			Strict     *bool
		}
		Input []responsesItem
	}
	err = json.Unmarshal(body, &request)
	err = cmp.Or(err, require(request.Model != "", "model is required"), require(request.Store != nil && !*request.Store, "store must be false"))
	for _, tool := range request.Tools {
		err = cmp.Or(err, require(tool.Type == "function" && tool.Strict != nil, "a tool needs its type and strict"), checkTool(tool.Name, tool.Parameters))
	}
	turns = conversation{{role: "system", text: request.Instructions}}
	for i, item := range request.Input {
		isLed := i+1 < len(request.Input) && request.Input[i+1].Role != "user"
		err = cmp.Or(err, turns.addItem(item), require(item.Type != "reasoning" || isLed, "an item of type 'reasoning' was provided without its required following item"))
	}
	return turns, err
}

func (c *conversation) addItem(item responsesItem) error {
	switch item.Type {
	case "message":
		if item.Role == "assistant" {
			text, err := textOf(item.Content, "output_text")
			c.reply().text += text
			return err
		}
		text, err := textOf(item.Content, "input_text", "input_image")
		*c = append(*c, turn{role: item.Role, text: text})
		return err
	case "reasoning":
		reply := c.reply()
		for _, part := range item.Summary {
			reply.reasoning += part.Text
		}
		return require(item.Summary != nil && item.Encrypted == sign("responses", reply.reasoning), "the encrypted content could not be verified")
	case "function_call":
		reply := c.reply()
		reply.calls = append(reply.calls, item.CallID)
		return checkCall(item.Name, item.Arguments)
	case "function_call_output":
		text, err := textOf(item.Output, "input_text", "input_image")
		*c = append(*c, turn{role: "tool", text: text, answers: item.CallID})
		return err
	}
	return fmt.Errorf("there is no item of the type %q", item.Type)
}

func replyResponses(out stream, step Step, number int) {
	output := []object{}
	send := func(item object, deltaType string, deltas ...string) {
		index, id := len(output), fmt.Sprintf("item_%d_%d", number, len(output))
		out.send(object{"type": "response.output_item.added", "output_index": index, "item": object{"type": item["type"], "id": id}})
		for _, delta := range deltas {
			out.send(object{"type": "response." + deltaType + ".delta", "output_index": index, "item_id": id, "delta": delta})
		}
		item["id"], output = id, append(output, item)
		out.send(object{"type": "response.output_item.done", "output_index": index, "item": item})
	}
	out.send(object{"type": "response.created", "response": object{"status": "in_progress"}})
	if text := step.Reasoning; text != "" {
		summary := []object{{"type": "summary_text", "text": text}}
		send(object{"type": "reasoning", "summary": summary, "encrypted_content": sign("responses", text)}, "reasoning_summary_text", text)
	}
	if text := step.Text; text != "" {
		send(object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": text}}}, "output_text", text)
	}
	for i, call := range step.Calls {
		fragments := call.fragments()
		item := object{"type": "function_call", "call_id": callID(number, i), "name": call.Name, "arguments": strings.Join(fragments, "")}
		send(item, "function_call_arguments", fragments...)
	}
	if u := step.Usage; !out.breaksOff {
		usage := object{"input_tokens": u.Input, "output_tokens": u.Output, "input_tokens_details": object{"cached_tokens": u.Cached}}
		out.send(object{"type": "response.completed", "response": object{"status": "completed", "output": output, "usage": usage}})
	}
}
