package mcpclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/stdio"
)

const maxQuestions = 10_000 // in one call

// A Request is one call of a tool, and the host's side of it.
type Request struct {
	Arguments json.RawMessage
	Caller    effect.Caller
	// Judge is given each plan's effects before they happen. Its error ends the call.
	Judge func(context.Context, []effect.Effect) (*effect.Grant, error)
	// Ask puts a server's own form to the user.
	Ask      func(context.Context, *mcp.ElicitParams) *mcp.ElicitResult
	Progress func(message string)
}

// Call uses the tool. A call is never sent twice, not even to a restarted server.
func (t *Tool) Call(ctx context.Context, request Request) (*event.Message, error) {
	if len(request.Arguments) > stdio.MaxMessageBytes/2 {
		return nil, fmt.Errorf("the arguments are over the limit of %d MiB", stdio.MaxMessageBytes>>21)
	}
	if !t.plans {
		reason := fmt.Sprintf("Call %s of the server %q with %s", t.OwnName, t.Server, request.Arguments)
		if _, err := request.Judge(ctx, []effect.Effect{{Kind: effect.Opaque, Reason: reason}}); err != nil {
			return nil, err
		}
	}
	p, err := t.server.running(ctx)
	if err != nil {
		return nil, fmt.Errorf("the server %q did not start: %w", t.Server, err)
	}
	token := rand.Text()
	t.server.progress.Store(token, request.Progress)
	defer t.server.progress.Delete(token)

	params := &mcp.CallToolParams{Name: t.OwnName, Arguments: request.Arguments, Meta: mcp.Meta{}}
	if t.plans {
		params.Meta[effect.CallerKey] = request.Caller
	}
	var refusal error
	for range maxQuestions {
		params.SetProgressToken(token)
		result, err := p.session.CallTool(ctx, params)
		switch {
		case refusal != nil:
			return nil, refusal
		case err != nil && ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return nil, fmt.Errorf("the call to the server %q failed, and its effects are unknown: %w", t.Server, p.explain(err))
		case !result.NeedsInput():
			return toMessage(result), nil
		}
		params = &mcp.CallToolParams{Name: t.OwnName, Arguments: request.Arguments, RequestState: result.RequestState}
		if t.plans {
			params.Arguments = nil // the plan is parked with them
		}
		if params.InputResponses, refusal = t.answer(ctx, request, result.InputRequests); refusal != nil {
			ctx = context.WithoutCancel(ctx) // the server must hear the no, to drop its plan
		}
	}
	return nil, errors.New("the server keeps asking questions")
}

func (t *Tool) answer(ctx context.Context, request Request, questions mcp.InputRequestMap) (answers mcp.InputResponseMap, refusal error) {
	answers = mcp.InputResponseMap{}
	for key, question := range questions {
		answers[key] = &mcp.ElicitResult{Action: "decline"}
		switch question := question.(type) {
		case *mcp.ListRootsParams:
			answers[key] = &mcp.ListRootsResult{Roots: []*mcp.Root{t.server.root()}}
		case *mcp.ElicitParams:
			effects, isPlan := effect.FromMeta[[]effect.Effect](question.Meta, effect.Extension)
			if !isPlan || !t.plans {
				answers[key] = request.Ask(ctx, question)
				continue
			}
			grant, err := request.Judge(ctx, effects)
			if refusal = cmp.Or(refusal, err, ctx.Err()); refusal != nil {
				continue
			}
			accepted := &mcp.ElicitResult{Action: "accept"}
			if answers[key] = accepted; grant != nil {
				accepted.Meta = mcp.Meta{effect.GrantKey: grant}
			}
		}
	}
	return answers, refusal
}

func toMessage(result *mcp.CallToolResult) *event.Message {
	message := &event.Message{Failed: result.IsError, Refused: result.Meta[effect.DeniedKey] != nil}
	var texts []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			texts = append(texts, content.Text)
		case *mcp.ImageContent:
			message.Images = append(message.Images, event.Image{MediaType: content.MIMEType, Data: content.Data})
		case *mcp.ResourceLink:
			texts = append(texts, "[Resource "+content.URI+"]")
		case *mcp.EmbeddedResource:
			if resource := content.Resource; resource != nil {
				texts = append(texts, cmp.Or(resource.Text, "[Binary resource "+resource.URI+"]"))
			}
		default:
			texts = append(texts, "[Content that cannot be shown.]")
		}
	}
	if len(texts) == 0 && result.StructuredContent != nil {
		data, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		texts = []string{string(data)}
	}
	message.Text = cmp.Or(strings.Join(texts, "\n"), "[No text.]")
	for key, value := range result.Meta {
		if strings.HasPrefix(key, "cinch/") {
			if message.Meta == nil {
				message.Meta = map[string]any{}
			}
			message.Meta[key] = value
		}
	}
	return message
}
