package mcpclient

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"cinch/internal/config"
)

// launch completes the server's config with its inputs, and checks that it may start.
func (s *server) launch(ctx context.Context) (launch config.Launch, err error) {
	c := s.config()
	if c.Err != nil {
		return launch, c.Err
	}
	values := map[string]string{}
	for _, input := range c.Inputs {
		if values[input.ID], err = s.input(ctx, input); err != nil {
			return launch, err
		}
	}
	if launch, err = c.WithInputs(values); err == nil && c.Verify != nil {
		err = c.Verify()
	}
	s.secrets.add(launch.Secrets...)
	return launch, err
}

func storedInput(input config.Input) credential[*string] {
	return credentialFor[*string]("input", input.File, input.ID)
}

// input takes a value from the environment, an earlier answer, the user or its
// default, in that order.
func (s *server) input(ctx context.Context, input config.Input) (string, error) {
	if value, isSet := os.LookupEnv(input.Variable()); isSet {
		return value, nil
	}
	stored := storedInput(input)
	known := func() *string {
		if s.fresh == nil {
			return stored.load()
		}
		if value, ok := s.fresh[stored]; ok {
			return &value
		}
		return nil
	}
	if value := known(); value != nil {
		return *value, nil
	}
	defer s.awaitUser(ctx)()
	if err := s.pool.asking.enter(ctx); err != nil {
		return "", err
	}
	defer s.pool.asking.leave()
	if value := known(); value != nil { // another server has asked meanwhile
		return *value, nil
	}
	value, answered := s.askInput(ctx, input)
	switch value = cmp.Or(value, input.Default); {
	case value == "":
		return "", fmt.Errorf("it needs the input %q; set %s, or %w", input.ID, input.Variable(), s.runLogin())
	case s.fresh != nil:
		s.fresh[stored] = value
	case answered:
		if err := stored.save(&value); err != nil {
			s.pool.notice("the input %q will be asked for again: %v", input.ID, err)
		}
	}
	return value, nil
}

// An InputAsker gets an input from the user. An empty answer takes the default.
type InputAsker func(context.Context, config.Input) (value string, answered bool)

const inputField = "value"

// askInputByForm is the [InputAsker] of a session.
func (s *server) askInputByForm(ctx context.Context, input config.Input) (string, bool) {
	answer := s.ask(ctx, fmt.Sprintf("The server %q needs: %s", s.name, cmp.Or(input.Description, input.ID)), inputForm(input))
	value, _ := answer.Content[inputField].(string)
	return value, answer.Accepted
}

func inputForm(input config.Input) map[string]any {
	field := map[string]any{"type": "string", "title": input.ID}
	if input.Password {
		field["format"], field["writeOnly"] = "password", true
	} else if input.Default != "" {
		field["default"] = input.Default
	}
	if len(input.Options) > 0 {
		field["enum"] = input.Options
	}
	return map[string]any{"type": "object", "properties": map[string]any{inputField: field}, "required": []string{inputField}}
}
