package mcpclient

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/event"
)

// ReadResource returns a resource's text and images.
func (p *Pool) ReadResource(ctx context.Context, server, uri string) (*event.Message, error) {
	s, err := p.server(server)
	if err != nil {
		return nil, err
	}
	var result *mcp.ReadResourceResult
	err = (&exchange{server: s}).run(ctx, func(ctx context.Context, session *mcp.ClientSession, r round) (_ *followUp, err error) {
		params := &mcp.ReadResourceParams{URI: uri, Meta: r.meta, InputResponses: r.answers, RequestState: r.state}
		if result, err = session.ReadResource(ctx, params); err != nil || !result.NeedsInput() {
			return nil, err
		}
		return &followUp{result.InputRequests, result.RequestState}, nil
	})
	if err != nil {
		return nil, err
	}
	return s.resourceMessage(result), nil
}

func (s *server) resourceMessage(result *mcp.ReadResourceResult) *event.Message {
	var r rendering
	for _, resource := range result.Contents {
		r.addResource(resource)
	}
	return s.message(r)
}

// Prompt returns the text and images of one of a server's prompts. Its messages
// become one, in which the assistant's parts are marked.
func (p *Pool) Prompt(ctx context.Context, server, name string, arguments map[string]string) (*event.Message, error) {
	s, err := p.server(server)
	if err != nil {
		return nil, err
	}
	var result *mcp.GetPromptResult
	err = (&exchange{server: s}).run(ctx, func(ctx context.Context, session *mcp.ClientSession, r round) (_ *followUp, err error) {
		params := &mcp.GetPromptParams{Name: name, Arguments: arguments, Meta: r.meta, InputResponses: r.answers, RequestState: r.state}
		if result, err = session.GetPrompt(ctx, params); err != nil || !result.NeedsInput() {
			return nil, err
		}
		return &followUp{result.InputRequests, result.RequestState}, nil
	})
	if err != nil {
		return nil, err
	}
	var r rendering
	speaker := mcp.Role(event.User)
	for _, message := range result.Messages {
		if message == nil {
			continue
		}
		if message.Role != speaker {
			r.texts, speaker = append(r.texts, "["+string(message.Role)+"]"), message.Role
		}
		r.add(message.Content)
	}
	return s.message(r), nil
}
