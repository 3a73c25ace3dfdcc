package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
)

func readChat(_ http.Header, body []byte) (turns conversation, err error) {
	var request struct {
		Model string
		Tools []struct {
			Function struct {
				Name       string
				Parameters object
			}
		}
		Messages []struct {
			Role      string
			Content   any
			Reasoning string `json:"reasoning_content"`
			CallID    string `json:"tool_call_id"`
			Calls     []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	err = json.Unmarshal(body, &request)
	err = cmp.Or(err, require(request.Model != "", "model is required"), require(request.Tools == nil || len(request.Tools) > 0, "tools must not be empty"))
	for _, tool := range request.Tools {
		err = cmp.Or(err, checkTool(tool.Function.Name, tool.Function.Parameters))
	}
	for _, m := range request.Messages {
		types := []string{"text"}
		if m.Role == "user" {
			types = append(types, "image_url")
		}
		text, wrong := textOf(m.Content, types...)
		err = cmp.Or(err, wrong, require(text != "" || len(m.Calls) > 0, "a message must not be empty"))
		t := turn{role: m.Role, text: text, reasoning: m.Reasoning, answers: m.CallID}
		for _, call := range m.Calls {
			t.calls, err = append(t.calls, call.ID), cmp.Or(err, checkCall(call.Function.Name, call.Function.Arguments))
		}
		if len(turns) == 0 && m.Role != "system" {
			turns = conversation{{role: "system"}}
		}
		turns = append(turns, t)
	}
	return turns, err
}

func replyChat(out stream, step Step, number int) {
	send := func(delta object) { out.send(object{"choices": []object{{"delta": delta}}}) }
	if step.Reasoning != "" {
		send(object{"reasoning_content": step.Reasoning})
	}
	send(object{"role": "assistant", "content": step.Text})
	finish := "stop"
	for i, call := range step.Calls {
		fragments := call.fragments()
		send(object{"tool_calls": []object{{"index": i, "id": callID(number, i), "function": object{"name": call.Name, "arguments": fragments[0]}}}})
		send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": fragments[1]}}}})
		finish = "tool_calls"
	}
	if out.breaksOff {
		return
	}
	out.send(object{"choices": []object{{"delta": object{}, "finish_reason": finish}}})
	if u := step.Usage; u != (Usage{}) {
		usage := object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "prompt_tokens_details": object{"cached_tokens": u.Cached}}
		out.send(object{"choices": []object{}, "usage": usage})
	}
	fmt.Fprint(out, "data: [DONE]\n\n")
}
