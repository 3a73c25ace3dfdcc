package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"cinch/internal/config"
)

const (
	// A server that has failed once restarts at once. The pause then doubles,
	// until it answers a call or has run for maxBackoff.
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = time.Minute
	// longestPause is how much of a backoff a call sits out. Beyond that it fails.
	longestPause = 2 * time.Second
)

var errClosed = errors.New("it has been stopped")

// A server is one configured server. It outlasts its connections.
type server struct {
	pool     *Pool
	name     string
	bundled  bool
	entry    atomic.Pointer[config.Server]
	secrets  redactor
	calls    calls
	askInput InputAsker
	// hasConsent means that the user has asked to sign in.
	hasConsent bool
	// fresh is set during [Login], whose answers are stored only if they work.
	fresh map[credential[*string]]string
	// ctx lasts until the server is closed.
	ctx    context.Context
	cancel context.CancelFunc
	// settled is closed once waiting for its first tool list is over, or pointless.
	settled chan struct{}
	settle  func()

	mu      sync.Mutex
	listing *listing
	// attempt is the latest, or nil while the server is idle.
	attempt  *attempt
	failures int
	retryAt  time.Time
	// askers counts the questions that it has open with the user.
	askers int
}

// An attempt is one try to connect. Its outcome is set when done is closed.
type attempt struct {
	done chan struct{}
	conn *connection
	err  error
	// isDismissed means that the host has ended its connection, and isCounted
	// that the end has been counted as a failure. The server's lock guards both.
	isDismissed, isCounted bool
}

func (a *attempt) isDone() bool { return isClosed(a.done) }

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func newServer(p *Pool, c config.Server) *server {
	s := &server{pool: p, name: c.Name, bundled: c.Bundled(), settled: make(chan struct{})}
	s.entry.Store(&c)
	s.askInput = s.askInputByForm
	s.settle = sync.OnceFunc(func() { close(s.settled) })
	s.ctx, s.cancel = context.WithCancel(p.ctx)
	return s
}

func (s *server) config() *config.Server { return s.entry.Load() }

func (s *server) leftOut(cause error) error {
	return fmt.Errorf("the server %q, from %s, is left out: %w", s.name, s.config().Source, cause)
}

// connected returns the server's connection, and makes one if it has none that
// works. Callers share an attempt, which goes on if they give up.
func (s *server) connected(ctx context.Context) (*connection, error) {
	a, err := s.currentAttempt()
	if err != nil {
		return nil, err
	}
	select {
	case <-a.done:
		return a.conn, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// connection returns the one that works now, or nil.
func (s *server) connection() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempt; a != nil && a.isDone() && a.err == nil && a.conn.works() {
		return a.conn
	}
	return nil
}

func (s *server) currentAttempt() (*attempt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.attempt
	switch {
	case s.ctx.Err() != nil:
		return nil, errClosed
	case last != nil && (!last.isDone() || last.err == nil && last.conn.works()):
		return last, nil
	case last != nil:
		s.noteLoss(last)
	}
	pause := time.Until(s.retryAt)
	if last != nil && pause > longestPause {
		return nil, fmt.Errorf("it keeps failing, and is not tried again for %v; last time, %w", pause.Round(time.Second), last.failure())
	}
	s.attempt = &attempt{done: make(chan struct{})}
	go s.try(s.attempt, last, pause)
	return s.attempt, nil
}

// failure says why an attempt that is done has left no working connection.
func (a *attempt) failure() error {
	if a.err != nil {
		return a.err
	}
	return a.conn.explain(errLost)
}

func (s *server) try(a, last *attempt, pause time.Duration) {
	if last != nil && last.conn != nil {
		last.conn.close()
	}
	a.err = errClosed
	if sleep(s.ctx, pause) {
		a.conn, a.err = s.connect()
	}
	if a.err == nil {
		if a.err = s.learnTools(a.conn); a.err != nil {
			a.conn.close()
			a.conn = nil
		}
	}
	s.mu.Lock()
	if a.err != nil && !needsUser(a.err) {
		s.backOff()
	}
	close(a.done)
	s.mu.Unlock()
	if a.err == nil {
		s.watchOver(a)
	}
}

func sleep(ctx context.Context, pause time.Duration) (slept bool) {
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// watchOver follows a connection's tools until it ends, and reports an end that nobody asked for.
func (s *server) watchOver(a *attempt) {
	for a.conn.works() {
		select {
		case <-a.conn.toolsChanged:
			if err := s.relist(a.conn); err != nil && a.conn.works() {
				s.pool.notice("the server %q changed its tools, but %v", s.name, err)
			}
		case <-a.conn.ended:
		}
	}
	s.mu.Lock()
	expected := a.isDismissed || s.ctx.Err() != nil
	if !expected {
		s.noteLoss(a)
	}
	s.mu.Unlock()
	if !expected && !a.conn.isRemote() { // a remote server may hang up on an idle client
		s.pool.notice("the server %q stopped: %v; it restarts when it is next used", s.name, a.failure())
	}
	a.conn.close()
}

// noteLoss counts the end of a connection as one failure. s.mu must be held.
func (s *server) noteLoss(a *attempt) {
	if a.conn == nil || a.isCounted {
		return
	}
	if a.isCounted = true; time.Since(a.conn.began) > maxBackoff {
		s.failures = 0
	}
	s.backOff()
}

// backOff counts a failure. s.mu must be held.
func (s *server) backOff() {
	var pause time.Duration
	if s.failures > 0 {
		pause = min(firstBackoff<<min(s.failures-1, 16), maxBackoff)
	}
	s.failures, s.retryAt = s.failures+1, time.Now().Add(pause)
}

func (s *server) noteAnswer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = 0
}

// disconnect leaves the server idle.
func (s *server) disconnect() {
	s.mu.Lock()
	a := s.attempt
	if a == nil {
		s.mu.Unlock()
		return
	}
	s.attempt, a.isDismissed = nil, true
	s.mu.Unlock()
	if <-a.done; a.conn != nil {
		a.conn.close()
	}
}

func (s *server) close() {
	s.cancel()
	s.disconnect()
}
