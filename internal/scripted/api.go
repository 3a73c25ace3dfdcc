package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type object = map[string]any

// An api is one format's way to read a request, which it checks, and to reply.
type api struct {
	read  func(header http.Header, body []byte) (conversation, error)
	reply func(out stream, step Step, number int)
}

// apis are keyed by the last part of their path.
var apis = map[string]api{
	"completions": {readChat, replyChat},
	"responses":   {readResponses, replyResponses},
	"messages":    {readMessages, replyMessages},
}

// A conversation is a request's messages in any format. The first is the system prompt.
type conversation []turn

type turn struct {
	role, text, reasoning string
	// calls are the ids of an assistant's calls, and answers the one that a tool's turn is for.
	calls   []string
	answers string
}

// reply returns the assistant's turn that the conversation ends in, or adds one.
func (c *conversation) reply() *turn {
	if (*c)[len(*c)-1].role != "assistant" {
		*c = append(*c, turn{role: "assistant"})
	}
	return &(*c)[len(*c)-1]
}

// news is the text that has come since the model last spoke.
func (c conversation) news() (text string) {
	for _, t := range slices.Backward(c) {
		if t.role == "assistant" {
			break
		}
		text = t.text + "\n" + text
	}
	return text
}

// check applies the rules that all the APIs share.
func (c conversation) check(reasoned map[string]string) error {
	if len(c) < 2 || c[1].role != "user" || c[len(c)-1].role == "assistant" {
		return errors.New("a conversation must begin and end on the user's side")
	}
	var open []string
	for _, t := range c {
		if t.role == "tool" {
			i := slices.Index(open, t.answers)
			if i < 0 {
				return fmt.Errorf("the result for %q follows no such call", t.answers)
			}
			open = slices.Delete(open, i, i+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, id := range t.calls {
			if want, ok := reasoned[id]; ok && t.reasoning != want {
				return fmt.Errorf("the call %q came back without what preceded it", id)
			} else if !validName.MatchString(id) || slices.Contains(open, id) {
				return fmt.Errorf("the call id %q is malformed or repeated", id)
			}
			open = append(open, id)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %q lack results directly after them", open)
	}
	return nil
}

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

func checkTool(name string, schema object) error {
	_, hasProperties := schema["properties"].(object)
	switch {
	case !validName.MatchString(name):
		return fmt.Errorf("the tool name %q is malformed", name)
	case schema["type"] != "object" || !hasProperties || schema["anyOf"] != nil || schema["oneOf"] != nil || schema["allOf"] != nil:
		return fmt.Errorf("the tool %s must take a plain object with properties", name)
	}
	return nil
}

func checkCall(name, arguments string) error {
	var fields object
	if !validName.MatchString(name) || json.Unmarshal([]byte(arguments), &fields) != nil || fields == nil {
		return fmt.Errorf("the call %s(%s) is malformed", name, arguments)
	}
	return nil
}

// require returns an error unless a rule holds.
func require(holds bool, rule string) error {
	if holds {
		return nil
	}
	return errors.New(rule)
}

// textOf reads content that is a string, or a list of parts of the given types.
func textOf(content any, types ...string) (text string, err error) {
	parts, ok := content.([]any)
	if !ok {
		text, ok = content.(string)
		return text, require(ok, "content must be a string or a list")
	}
	for _, part := range parts {
		fields, _ := part.(object)
		if kind, _ := fields["type"].(string); !slices.Contains(types, kind) {
			return "", fmt.Errorf("a part here must have one of the types %q, not %q", types, kind)
		}
		if more, ok := fields["text"].(string); ok {
			text += more
		} else {
			text = fmt.Sprintln(fields) + text // an image, which must not hide how the text ends
		}
	}
	return text, nil
}

// sign stands for a provider's signature, which no other provider accepts.
func sign(provider, reasoning string) string {
	return fmt.Sprintf("%s-%08x", provider, crc32.ChecksumIEEE([]byte(reasoning)))
}

func callID(request, index int) string { return fmt.Sprintf("call_%d_%d", request, index) }

// fragments splits a call's arguments in two, as real servers do.
func (c Call) fragments() []string {
	arguments := string(c.Args)
	_ = json.Unmarshal(c.Args, &arguments) // only a string changes
	first, _, _ := strings.Cut(arguments, ":")
	return []string{first, arguments[len(first):]}
}

// A stream sends server-sent events.
type stream struct {
	io.Writer
	breaksOff bool
}

// send names the event after its type, if it has one.
func (s stream) send(event object) {
	if kind, ok := event["type"]; ok {
		fmt.Fprintf(s, "event: %s\n", kind)
	}
	data, _ := json.Marshal(event)
	fmt.Fprintf(s, "data: %s\n\n", data)
}
