package wire

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/event"
	"cinch/internal/scripted"
)

var (
	start = &event.Start{System: "Be brief.", Tools: []event.ToolSpec{{Name: "f", Description: "Does it."}}}
	png   = event.Image{MediaType: "image/jpeg", Data: []byte("\x89PNG\r\n\x1a\n")}
)

func newRequest(format *Format) *Request {
	return &Request{Format: format, Options: Options{Model: "m", Origin: format.Name, MaxOutput: 8000}, OnNotice: func(string) {}}
}

func TestBodies(t *testing.T) {
	for format, c := range map[*Format]struct{ opaque, want string }{
		Chat: {`{"data":"d"}`, `{"model":"m","reasoning_effort":"high","stream":true,"temperature":0,` +
			`"tools":[{"type":"function","function":{"name":"f","description":"Does it.","parameters":{"properties":{},"type":"object"}}}],"messages":[` +
			`{"role":"system","content":"Be brief."},{"role":"user","content":"facts\n\ntask"},` +
			`{"role":"assistant","content":"onetwo","reasoning":"hm","reasoning_details":[{"data":"d"}],"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"s":1}}]},` +
			`{"role":"tool","content":"seen","tool_call_id":"a"},{"role":"user","content":[{"image_url":{"url":"data:image/png;base64,iVBORw0KGgo="},"type":"image_url"}]},` +
			`{"role":"user","content":"reminder"}]}`},
		Responses: {`{"type":"reasoning"}`, `{"include":["reasoning.encrypted_content"],"instructions":"Be brief.","model":"m","reasoning":{"effort":"high","summary":"auto"},"store":false,"stream":true,"temperature":0,` +
			`"tools":[{"type":"function","name":"f","description":"Does it.","parameters":{"properties":{},"type":"object"},"strict":false}],"input":[` +
			`{"content":"facts\n\ntask","role":"user","type":"message"},{"content":"one","phase":"commentary","role":"assistant","type":"message"},{"type":"reasoning"},` +
			`{"arguments":"{}","call_id":"a","name":"f","type":"function_call"},{"content":"two","role":"assistant","type":"message"},` +
			`{"call_id":"a","output":[{"text":"seen","type":"input_text"},{"detail":"auto","image_url":"data:image/png;base64,iVBORw0KGgo=","type":"input_image"}],"type":"function_call_output"},` +
			`{"content":"reminder","role":"user","type":"message"}]}`},
		Messages: {`{"type":"thinking"}`, `{"max_tokens":8000,"model":"m","output_config":{"effort":"high"},"stream":true,"system":[{"cache_control":{"type":"ephemeral"},"text":"Be brief.","type":"text"}],` +
			`"temperature":0,"thinking":{"display":"summarized","type":"adaptive"},"tools":[{"name":"f","description":"Does it.","input_schema":{"properties":{},"type":"object"}}],"messages":[` +
			`{"role":"user","content":[{"text":"facts\n\ntask","type":"text"` + breakpoint + `}]},` +
			`{"role":"assistant","content":[{"text":"one","type":"text"},{"type":"thinking"},{"id":"a","input":{},"name":"f","type":"tool_use"},{"text":"two","type":"text"}]},` +
			`{"role":"user","content":[{"content":[{"text":"seen","type":"text"},{"source":{"data":"iVBORw0KGgo=","media_type":"image/png","type":"base64"},"type":"image"}],"tool_use_id":"a","type":"tool_result"},` +
			`{"text":"reminder","type":"text"` + breakpoint + `}]}]}`},
	} {
		parts := []event.Part{{TextBytes: 3, Phase: "commentary"}, {Opaque: []byte(c.opaque)}, {IsCall: true}}
		history := []*event.Message{
			{Role: event.User, Context: "facts", Text: "task"},
			{
				Role: event.Assistant, Origin: format.Name, Text: "onetwo", Reasoning: "hm", ReasoningField: "reasoning", Parts: parts,
				Calls: []event.Call{{ID: "a", Name: "f", Arguments: `{"broken`, Extra: []byte(`{"s":1}`)}},
			},
			{Role: event.User, Context: "reminder"},
			{Role: event.Tool, CallID: "a", Text: "seen", Images: []event.Image{png}},
		}
		r := newRequest(format)
		r.Effort, r.Extra = "high", map[string]json.RawMessage{"temperature": []byte("0"), "stream_options": []byte("null")}
		r.Encode(event.Agent{Start: start, Messages: history[:1]})
		for range 2 { // a retry sends the same
			if got := string(r.Encode(event.Agent{Start: start, Messages: history})); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		}
	}
}

func TestThinking(t *testing.T) {
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Effort: "medium", ThinksByBudget: true, MaxOutput: 32000}, `{"thinking":{"budget_tokens":8192,"type":"enabled"}}`},
		{Options{Effort: "max", ThinksByBudget: true, MaxOutput: 4000}, `{"thinking":{"budget_tokens":3000,"type":"enabled"}}`},
		{Options{Effort: "low", ThinksByBudget: true, MaxOutput: 1000}, `{}`},
		{Options{Effort: "minimal"}, `{"output_config":{"effort":"low"},"thinking":{"display":"summarized","type":"adaptive"}}`},
		{Options{Effort: "none"}, `{"thinking":{"type":"disabled"}}`},
		{Options{}, `{}`},
	} {
		fields := object{}
		if (&messagesEncoder{options: &c.options}).setThinking(fields); string(marshal(fields)) != c.want {
			t.Errorf("%+v gave %s", c.options, marshal(fields))
		}
	}
}

func TestGeminiTakesOthersCalls(t *testing.T) {
	r := newRequest(Chat)
	r.IsGemini = true
	foreign := &event.Message{Role: event.Assistant, Origin: "other", Calls: []event.Call{{ID: "a", Name: "f"}}}
	if body := r.Encode(event.Agent{Start: start, Messages: []*event.Message{foreign}}); !bytes.Contains(body, []byte(geminiSignature)) {
		t.Errorf("%s lacks a signature", body)
	}
}

// anyMessage draws from all that a log could hold, sound or not.
var anyMessage = rapid.Custom(func(t *rapid.T) *event.Message {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "text") }
	ids := []string{"a", "b", "functions.f:0", ""}
	m := &event.Message{Role: event.Role(pick("user", "assistant", "tool")), Text: pick("", " \n", "words", "\"]}\xff")}
	if m.Role != event.Assistant {
		m.CallID, m.Context, m.Failed = pick(ids...), pick("", "reminder"), rapid.Bool().Draw(t, "failed")
		m.Images = rapid.SliceOfN(rapid.SampledFrom([]event.Image{png, {MediaType: "image/png"}}), 0, 2).Draw(t, "images")
		return m
	}
	m.Origin, m.Reasoning, m.Parts = "other", "SECRET", []event.Part{{Opaque: []byte(`{"type":"SECRET"}`)}}
	for range rapid.IntRange(0, 3).Draw(t, "calls") {
		m.Calls = append(m.Calls, event.Call{ID: pick(ids...), Name: pick("f", "a.b", ""), Arguments: pick("", "{", "[]", `{"x": 1}`), Extra: []byte(`"SECRET"`)})
	}
	return m
})

func TestAnyHistoryIsAccepted(t *testing.T) {
	server, err := scripted.Start([]byte("[]"))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	plain := func(body []byte) string { return strings.ReplaceAll(string(body), breakpoint, "") }
	rapid.Check(t, func(t *rapid.T) {
		messages := rapid.SliceOfN(anyMessage, 0, 8).Draw(t, "messages")
		split, alternates := rapid.IntRange(0, len(messages)).Draw(t, "split"), rapid.Bool().Draw(t, "alternates")
		for _, format := range []*Format{Chat, Responses, Messages} {
			r := newRequest(format)
			r.Alternates = alternates
			before := plain(r.Encode(event.Agent{Start: start, Messages: messages[:split]}))
			isSettled := !r.history.endsInStandIn
			body := r.Encode(event.Agent{Start: start, Messages: messages})
			if isSettled && !strings.HasPrefix(plain(body), strings.TrimRight(before, "]}")) {
				t.Fatalf("%s\ndoes not extend\n%s", body, before)
			}
			if verdict := submit(t, server.URL+"/"+format.Path, body); !strings.Contains(verdict, "no step is left") || bytes.Contains(body, []byte("SECRET")) {
				t.Fatalf("%s\n%s", verdict, body)
			}
		}
	})
}

func submit(t *rapid.T, url string, body []byte) string {
	request, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func TestChangedHistoryStartsAfresh(t *testing.T) {
	r, messages := newRequest(Chat), []*event.Message{{Role: event.User, Text: "old"}}
	r.Encode(event.Agent{Start: start, Messages: messages})
	messages[0] = &event.Message{Role: event.User, Text: "new"}
	if body := string(r.Encode(event.Agent{Start: start, Messages: messages})); strings.Contains(body, "old") || !strings.Contains(body, "new") {
		t.Error(body)
	}
}
