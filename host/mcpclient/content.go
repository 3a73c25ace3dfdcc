package mcpclient

import (
	"context"
	"errors"
	"slices"

	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
)

// An Instruction is what a third-party server says about using its tools.
type Instruction struct{ Server, Text string }

// Instructions returns those of the third-party servers, in the order of their tools.
func (p *Pool) Instructions() []Instruction { return nil }

// Reload replaces the configuration.
func (p *Pool) Reload(context.Context, []config.Server) {}

// HasServer reports whether a server of that name is configured.
func (p *Pool) HasServer(name string) bool {
	return slices.ContainsFunc(p.servers, func(s *server) bool { return s.Name == name })
}

// ReadResource returns a resource's text and images.
func (p *Pool) ReadResource(ctx context.Context, server, uri string) (*event.Message, error) {
	return nil, errors.ErrUnsupported
}

// Prompt returns the text and images of one of a server's prompts.
func (p *Pool) Prompt(ctx context.Context, server, name string, arguments map[string]string) (*event.Message, error) {
	return nil, errors.ErrUnsupported
}

// Context gathers what the running bundled servers offer for the caller's prompt.
func (p *Pool) Context(ctx context.Context, caller effect.Caller) string { return "" }
