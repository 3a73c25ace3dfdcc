package mcpclient

import (
	"context"
	"fmt"
)

// A Resource is something that [Pool.ReadResource] can read.
type Resource struct {
	// URI may be a template, with parts in braces to fill in.
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// A PromptSpec describes something that [Pool.Prompt] can get.
type PromptSpec struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Arguments   []Argument `json:"arguments,omitempty"`
}

// An Argument is one of a prompt's.
type Argument struct {
	Name     string `json:"name"`
	Required bool   `json:"required"`
}

// Resources lists a server's resources and then its templates. It starts the server if need be.
func (p *Pool) Resources(ctx context.Context, server string) ([]Resource, error) {
	list := []Resource{}
	err := p.inspect(ctx, server, func(ctx context.Context, c *connection) error {
		if c.capabilities().Resources == nil {
			return nil
		}
		add := func(uri, name, description string) {
			list = append(list, Resource{c.secrets.redact(uri), c.secrets.redact(name), c.secrets.redact(description)})
		}
		resources, err := collect(ctx, c, c.session.Resources(ctx, nil))
		for _, r := range resources {
			add(r.URI, r.Name, r.Description)
		}
		templates, _ := collect(ctx, c, c.session.ResourceTemplates(ctx, nil)) // many servers lack the method
		for _, t := range templates {
			add(t.URITemplate, t.Name, t.Description)
		}
		return err
	})
	return list, err
}

// Prompts lists a server's prompts. It starts the server if need be.
func (p *Pool) Prompts(ctx context.Context, server string) ([]PromptSpec, error) {
	list := []PromptSpec{}
	err := p.inspect(ctx, server, func(ctx context.Context, c *connection) error {
		if c.capabilities().Prompts == nil {
			return nil
		}
		prompts, err := collect(ctx, c, c.session.Prompts(ctx, nil))
		for _, prompt := range prompts {
			spec := PromptSpec{Name: prompt.Name, Description: c.secrets.redact(prompt.Description)}
			for _, argument := range prompt.Arguments {
				if argument != nil {
					spec.Arguments = append(spec.Arguments, Argument{argument.Name, argument.Required})
				}
			}
			list = append(list, spec)
		}
		return err
	})
	return list, err
}

func (p *Pool) inspect(ctx context.Context, name string, look func(context.Context, *connection) error) error {
	s, err := p.server(name)
	if err != nil {
		return err
	}
	c, err := s.connected(ctx)
	if err == nil {
		ctx, _, cancel := s.watchStart(ctx)
		defer cancel()
		err = look(ctx, c)
	}
	if err != nil {
		return fmt.Errorf("the server %q did not give its list: %w", name, err)
	}
	return nil
}
