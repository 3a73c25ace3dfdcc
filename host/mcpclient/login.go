package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"cinch/internal/config"
	"cinch/internal/event"
)

// errLogin is in each error that [Login] can cure.
var errLogin = errors.New("cinch mcp login")

// runLogin is the end of such an error.
func (s *server) runLogin() error {
	name := s.name
	if event.ToolName(name) != name {
		name = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return fmt.Errorf("run: %w %s", errLogin, name)
}

// Login asks anew for a server's inputs, and signs in anew if the server wants
// that. It returns the number of its tools.
func Login(ctx context.Context, c config.Server, options Options, askInput InputAsker) (tools int, err error) {
	p := newPool(ctx, options)
	defer p.Close()
	s := newServer(p, c)
	defer s.close()
	s.askInput, s.hasConsent = askInput, true
	if err := forgetInputs(c); err != nil {
		return 0, err
	}
	if c.Transport != config.Stdio {
		if err := s.secrets.clean(s.renewLogin(ctx)); err != nil {
			return 0, err
		}
	}
	if _, err := s.connected(ctx); err != nil {
		return 0, err
	}
	_, l, _ := s.state()
	return len(l.Tools), nil
}

// renewLogin meets the challenge that is stored. Without one, the handshake
// shows whether the server wants a sign-in.
func (s *server) renewLogin(ctx context.Context) error {
	launch, err := s.launch(ctx)
	if err != nil {
		return err
	}
	a := newAuthorizer(s, launch)
	if c := a.stored.load().Challenge; c != nil {
		return a.signIn(ctx, *c)
	}
	return nil
}

// Logout forgets a server's tokens, its inputs and its cached tools.
func Logout(ctx context.Context, c config.Server) error {
	s := newServer(newPool(ctx, Options{}), c)
	defer s.pool.Close()
	launch, err := s.launch(ctx)
	if err != nil {
		launch = c.Launch // enough, unless an input is part of its URL
	}
	if path, _, ok := s.cacheEntry(); ok {
		os.Remove(path)
	}
	return errors.Join(storedLogin(launch).forget(), forgetInputs(c))
}

func forgetInputs(c config.Server) (err error) {
	for _, input := range c.Inputs {
		err = errors.Join(err, storedInput(input).forget())
	}
	return err
}
