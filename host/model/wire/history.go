package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/event"
)

// What stands in for a part that providers require and a conversation lacks.
const (
	missingResult   = "[The call was interrupted; its effects are unknown.]"
	emptyResult     = "[No output.]"
	missingRequest  = "[Continue.]"
	acknowledgement = "OK."
)

// geminiSignature is what Gemini takes in place of the signature of a call.
const geminiSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// A history hands a conversation to an encoder, mended so that every provider
// accepts it, whichever models wrote it and however it was interrupted.
type history struct {
	Contents
	options *Options
	out     encoder
	notify  func(string)

	lastRole event.Role
	calls    int
	// endsInStandIn means that later messages may supply what was made up.
	endsInStandIn bool
}

func (h *history) begin(start *event.Start) {
	var tools []event.ToolSpec
	for _, tool := range start.Tools {
		if h.options.WithoutTools[tool.Name] {
			continue
		}
		var err error
		if tool.Parameters, err = adaptSchema(tool.Parameters, h.options.IsGemini); err != nil {
			h.notify(fmt.Sprintf("The tool %s is left out: %v.", tool.Name, err))
			continue
		}
		tools, h.Tools = append(tools, tool), append(h.Tools, tool.Name)
		h.count(tool.Description)
	}
	h.count(start.System)
	h.out.begin(start.System, tools)
}

func (h *history) extend(messages []*event.Message) {
	for len(messages) > 0 {
		end := 1
		if first := messages[0]; first.Role != event.Assistant {
			h.addUser(first)
		} else {
			for end < len(messages) && messages[end].Role != event.Assistant {
				end++
			}
			h.addRound(first, messages[1:end])
		}
		messages = messages[end:]
	}
	if h.lastRole == "" || h.lastRole == event.Assistant {
		h.addUser(&event.Message{Text: missingRequest})
		h.endsInStandIn = true
	}
}

// addUser also takes the result of a call that is no longer in the history.
func (h *history) addUser(m *event.Message) {
	text, images := h.content(m)
	if isBlank(text) && len(images) == 0 {
		return
	}
	if m.Role == event.Tool {
		text = "[The result of an earlier call of " + event.ToolName(m.Name) + ":]\n" + text
	}
	h.alternate()
	h.out.user(text, images)
	h.lastRole = event.User
}

func (h *history) alternate() {
	if h.options.Alternates && h.lastRole != "" && h.lastRole != event.Assistant {
		h.out.assistant(&event.Message{Text: acknowledgement})
	}
}

// addRound adds a reply, one result for each of its calls, and then the rest of
// the messages that came before the next reply.
func (h *history) addRound(original *event.Message, rest []*event.Message) {
	h.endsInStandIn = false
	reply := h.mend(original)
	if !isBlank(reply.Text) || len(reply.Calls) > 0 {
		if h.lastRole == "" {
			h.addUser(&event.Message{Text: missingRequest})
		}
		h.HasReasoning = h.HasReasoning || reply.Reasoning != "" || len(reply.Parts) > 0
		h.out.assistant(reply)
		h.lastRole = event.Assistant
	}
	rest = slices.Clone(rest)
	results := make([]event.Message, len(reply.Calls))
	for i, call := range original.Calls {
		result := &results[i]
		*result = event.Message{CallID: reply.Calls[i].ID, Text: missingResult, Failed: true}
		at := slices.IndexFunc(rest, func(m *event.Message) bool { return m.Role == event.Tool && m.CallID == call.ID })
		if at < 0 {
			h.endsInStandIn = true
			continue
		}
		result.Failed = rest[at].Failed
		if result.Text, result.Images = h.content(rest[at]); isBlank(result.Text) {
			result.Text = emptyResult
		}
		rest = slices.Delete(rest, at, at+1)
	}
	if len(results) > 0 {
		h.out.results(results)
		h.lastRole = event.Tool
	}
	for _, m := range rest {
		h.addUser(m)
	}
}

// mend returns a copy of a reply, without what this provider could not read.
func (h *history) mend(original *event.Message) *event.Message {
	reply := *original
	isForeign := reply.Origin != h.options.Origin
	isStripped := isForeign || h.options.WithoutReasoningOf[original]
	if isStripped {
		reply.Reasoning, reply.Parts = "", nil
	}
	_, answer, hasThought := strings.Cut(reply.Text, "</think>") // chat templates drop what precedes it
	if h.count(answer); !hasThought {
		h.count(reply.Text)
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		if h.calls++; isForeign || call.ID == "" {
			call.ID = fmt.Sprintf("c%08d", h.calls) // nine letters and digits suit even Mistral
		}
		if call.Name = event.ToolName(call.Name); !isObject(call.Arguments) {
			call.Arguments = "{}"
		}
		if isStripped {
			if call.Extra = nil; h.options.IsGemini && i == 0 {
				call.Extra = json.RawMessage(geminiSignature)
			}
		}
		h.HasReasoning = h.HasReasoning || !isStripped && len(call.Extra) > 0
		h.count(call.Arguments)
	}
	return &reply
}

// content returns a message's text, and those of its images that can be sent.
func (h *history) content(m *event.Message) (text string, images []event.Image) {
	text = paragraphs(m.Context, m.Text)
	for _, image := range m.Images {
		image, err := checkImage(image)
		switch {
		case err != nil:
			h.notify(fmt.Sprintf("An image is left out: %v.", err))
			text = paragraphs(text, fmt.Sprintf("[An image is left out: %v.]", err))
		case h.options.WithoutImagesOf[m]:
			text = paragraphs(text, "[The image cannot be shown to this model.]")
		default:
			images, h.HasImages = append(images, image), true
		}
	}
	h.count(text)
	return text, images
}

// count adds one token for each word, but not more than one for five bytes.
func (h *history) count(text string) {
	words, wasInWord := 0, false
	for i := range len(text) {
		isInWord := text[i] >= 'A' || '0' <= text[i] && text[i] <= '9'
		if isInWord && !wasInWord {
			words++
		}
		wasInWord = isInWord
	}
	h.LeastTokens += min(words, len(text)/5)
}

// A piece is one of opaque data, a text or a call.
type piece struct {
	opaque      json.RawMessage
	text, phase string
	call        *event.Call
}

// pieces lays a reply out as its Parts say. What they do not cover, as after an
// edit, comes last. Blank texts and reasoning that leads to nothing are dropped,
// since providers reject both.
func pieces(reply *event.Message) (all []piece) {
	text, calls := reply.Text, reply.Calls
	addText := func(part, phase string) {
		if text = text[len(part):]; !isBlank(part) {
			all = append(all, piece{text: part, phase: phase})
		}
	}
	addCall := func() { all, calls = append(all, piece{call: &calls[0]}), calls[1:] }
	for _, part := range reply.Parts {
		switch {
		case len(part.Opaque) > 0:
			all = append(all, piece{opaque: part.Opaque})
		case part.IsCall && len(calls) > 0:
			addCall()
		default:
			addText(cli.Prefix(text, max(0, part.TextBytes)), part.Phase)
		}
	}
	for addText(text, ""); len(calls) > 0; {
		addCall()
	}
	for len(all) > 0 && all[len(all)-1].opaque != nil {
		all = all[:len(all)-1]
	}
	return all
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}
