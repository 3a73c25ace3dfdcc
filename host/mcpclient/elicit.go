package mcpclient

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func declined() *mcp.ElicitResult { return &mcp.ElicitResult{Action: "decline"} }

// elicitUnbound answers a question of a revision before 2026-07-28, which does
// not say which call it belongs to. Every running call may be waiting for it,
// and the newest is taken for its owner.
func (s *server) elicitUnbound(ctx context.Context, question *mcp.ElicitParams) *mcp.ElicitResult {
	owner, running := &exchange{server: s, ctx: s.ctx}, s.calls.all()
	for _, owner = range running {
		defer watchdogOf(owner.ctx).hold()()
	}
	parent := owner.ctx
	if len(running) > 1 { // a wrong guess must not end the question when its call ends
		parent = context.WithoutCancel(parent)
	}
	asking, cancel := context.WithCancel(parent)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	defer context.AfterFunc(s.ctx, cancel)()
	return owner.elicit(asking, question)
}

// elicit puts a server's question to the user. A request to visit a page
// becomes a form without fields, and the user opens the page.
func (x *exchange) elicit(ctx context.Context, question *mcp.ElicitParams) *mcp.ElicitResult {
	defer watchdogOf(ctx).hold()()
	s, form := x.server, &mcp.ElicitParams{Mode: "form", Message: question.Message, RequestedSchema: question.RequestedSchema}
	if question.URL != "" {
		form.Message += "\nOpen " + question.URL + " if you trust it, and accept when you are done there."
		form.RequestedSchema = emptyForm()
	}
	form.Message = s.secrets.redact(form.Message)
	result := declined()
	if x.ask != nil {
		result = x.ask(ctx, form)
	} else if answer := s.ask(ctx, form.Message, form.RequestedSchema); answer.Accepted {
		result = &mcp.ElicitResult{Action: "accept", Content: answer.Content}
	} else if answer.Reason != "" || ctx.Err() != nil { // nobody has said no
		result = &mcp.ElicitResult{Action: "cancel"}
	}
	if result.Action != "accept" || question.URL != "" {
		return &mcp.ElicitResult{Action: result.Action}
	}
	return &mcp.ElicitResult{Action: "accept", Content: withDefaults(form.RequestedSchema, result.Content)}
}

func emptyForm() map[string]any {
	return map[string]any{"type": "object", "properties": map[string]any{}}
}

// withDefaults fills in the fields that the user left alone.
func withDefaults(schema any, content map[string]any) map[string]any {
	var form struct {
		Properties map[string]struct{ Default any }
	}
	if data, err := json.Marshal(schema); err == nil {
		_ = json.Unmarshal(data, &form) // an odd schema has no defaults
	}
	filled := map[string]any{}
	for name, field := range form.Properties {
		if field.Default != nil {
			filled[name] = field.Default
		}
	}
	maps.Copy(filled, content)
	return filled
}
