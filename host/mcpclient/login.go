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
// that. It returns the number of its tools. If it fails, the old answers stay.
func Login(ctx context.Context, c config.Server, options Options, askInput InputAsker) (tools int, err error) {
	p := newPool(ctx, options)
	defer p.Close()
	s := newServer(p, c)
	defer s.close()
	s.askInput, s.hasConsent, s.fresh = askInput, true, map[credential[*string]]string{}
	if c.Transport != config.Stdio {
		if err := s.secrets.clean(s.renewLogin(ctx)); err != nil {
			return 0, err
		}
	}
	if _, err := s.connected(ctx); err != nil {
		return 0, err
	}
	for stored, value := range s.fresh {
		err = errors.Join(err, stored.save(&value))
	}
	_, l, _ := s.state()
	return len(l.Tools), err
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
func Logout(ctx context.Context, c config.Server) error { return Forget(ctx, c, nil) }

// Forget is like [Logout], but keeps what one of the other servers uses too.
func Forget(ctx context.Context, c config.Server, others []config.Server) (err error) {
	p := newPool(ctx, Options{})
	defer p.Close()
	s := newServer(p, c)
	if path, _, ok := s.cacheEntry(); ok {
		os.Remove(path)
	}
	unused := s.credentials(ctx)
	for _, other := range others {
		for path := range newServer(p, other).credentials(ctx) {
			delete(unused, path)
		}
	}
	for _, forget := range unused {
		err = errors.Join(err, forget())
	}
	return err
}

// credentials maps each file that may be stored for the server to its removal.
func (s *server) credentials(ctx context.Context) map[string]func() error {
	c, files := s.config(), map[string]func() error{}
	for _, input := range c.Inputs {
		stored := storedInput(input)
		files[stored.path] = stored.forget
	}
	if c.URL != "" {
		launch, err := s.launch(ctx)
		if err != nil {
			launch = c.Launch // enough, unless an input is part of its URL
		}
		stored := storedLogin(launch)
		files[stored.path] = stored.forget
	}
	return files
}
