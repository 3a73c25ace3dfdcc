package mcpclient

import (
	"time"

	"cinch/internal/cli"
)

// retryPauses separate the tries to reach a server that has never given its
// tools, and that no call could therefore restart.
var retryPauses = []time.Duration{2 * time.Second, 8 * time.Second, 30 * time.Second}

// discover gets the server's first tool list, and tells the user if that comes
// or fails after the pool has stopped waiting.
func (s *server) discover() {
	defer s.settle()
	if s.pool.options.UseCache && s.useCache() {
		return
	}
	for try := 0; ; try++ {
		_, err := s.connected(s.ctx)
		if s.ctx.Err() != nil {
			return
		}
		if err == nil && s.bundled && !s.isShown() {
			s.disconnect() // it starts again in milliseconds, if it is ever used
		}
		switch isLate := s.pool.republish(s); {
		case isLate && err == nil:
			_, l, _ := s.state()
			s.pool.notice("the server %q is ready, with %s", s.name, cli.Count(len(l.Tools), "tool"))
		case isLate && try == 0:
			s.pool.notice("%v", s.leftOut(err))
		}
		s.settle()
		if err == nil || needsUser(err) || try == len(retryPauses) || !sleep(s.ctx, retryPauses[try]) {
			return
		}
	}
}

// isShown reports whether the pool offers the server, so that it may be in use.
func (s *server) isShown() bool {
	shown, _ := s.pool.server(s.name)
	return shown == s
}
