package wire

import (
	"bufio"
	"bytes"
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

// ErrBrokeOff is the error for a reply that ended before the provider said so.
var ErrBrokeOff = errors.New("broke off")

// A ReportedError is an error that a provider sent in place of the rest of a reply.
type ReportedError struct{ Body []byte }

func (e *ReportedError) Error() string { return string(e.Body) }

// An AlienError is the error for a response in some other format.
type AlienError struct{ Body []byte }

func (e *AlienError) Error() string { return "not a reply: " + string(e.Body) }

// A Listener follows a reply as it arrives.
type Listener struct {
	OnText func(string)
	// OnEvent is called for every event of a stream.
	OnEvent func()
}

// Read consumes a response, and returns a reply only if all of it came. It makes
// up the call ids that are missing or repeated; earlierCalls keeps them unique.
func (f *Format) Read(body io.Reader, earlierCalls int, listener Listener) (*event.Message, error) {
	hasSpoken := false
	d := f.newDecoder(func(text string) {
		if text != "" {
			hasSpoken = true
			listener.OnText(text)
		}
	})
	var reply *event.Message
	var err error
	// Servers mislabel their responses, so the first byte decides.
	input := bufio.NewReaderSize(io.LimitReader(body, maxReplyBytes), 0)
	if first, _ := input.Peek(1); bytes.ContainsAny(first, "{[<") {
		reply, err = readWhole(d, input)
	} else {
		reply, err = readStream(d, input, listener.OnEvent)
	}
	if err != nil {
		return nil, err
	}
	if !hasSpoken && reply.Text != "" {
		listener.OnText(reply.Text)
	}
	complete(reply, earlierCalls)
	return reply, nil
}

func readWhole(d decoder, body io.Reader) (*event.Message, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, ErrBrokeOff
	}
	if _, err := d.add(data); errors.As(err, new(*ReportedError)) {
		return nil, err
	} else if reply := d.message(); err == nil && reply != nil {
		return reply, nil
	}
	return nil, &AlienError{data}
}

func readStream(d decoder, body io.Reader, onEvent func()) (*event.Message, error) {
	// The decoder drops a last event that lacks its blank line.
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(body, strings.NewReader("\n\n")))})
	for isLast := false; !isLast && events.Next(); {
		onEvent()
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 {
			continue
		}
		var err error
		switch isLast, err = d.add(data); {
		case errors.As(err, new(*json.SyntaxError)): // an event that was cut short
			isLast = true
		case errors.As(err, new(*json.UnmarshalTypeError)):
			return nil, &AlienError{data}
		case err != nil:
			return nil, err
		}
	}
	if reply := d.message(); reply != nil {
		return reply, nil
	}
	return nil, ErrBrokeOff
}

func complete(reply *event.Message, earlierCalls int) {
	reply.Role = event.Assistant
	taken := map[string]bool{"": true}
	for i := range reply.Calls {
		call := &reply.Calls[i]
		for n := earlierCalls + i + 1; taken[call.ID]; n++ {
			call.ID = fmt.Sprintf("call%05d", n)
		}
		taken[call.ID] = true
		// Cut before its arguments, a call must not pass for one that has none.
		if reply.Cut && i == len(reply.Calls)-1 && isBlank(call.Arguments) {
			call.Arguments = "{"
		}
	}
	if !slices.ContainsFunc(reply.Parts, func(p event.Part) bool { return p.Opaque != nil || p.Phase != "" }) {
		reply.Parts = nil
	}
}

// A layout puts a reply together from its pieces, in order.
type layout struct{ event.Message }

func (l *layout) addText(text, phase string) {
	if text != "" {
		l.Text += text
		l.Parts = append(l.Parts, event.Part{TextBytes: len(text), Phase: phase})
	}
}

func (l *layout) addCall(call event.Call) {
	l.Calls, l.Parts = append(l.Calls, call), append(l.Parts, event.Part{IsCall: true})
}

func (l *layout) addOpaque(value any) { l.Parts = append(l.Parts, event.Part{Opaque: marshal(value)}) }

// argumentsText reads arguments that are a string, or from some servers an object.
func argumentsText(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func isSet(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

// tokenDetails is how both of OpenAI's formats count the use of the cache.
type tokenDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
}

// statedCost is the price that a gateway puts on a reply. Other shapes count as none.
type statedCost float64

func (c *statedCost) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, (*float64)(c))
	return nil
}
