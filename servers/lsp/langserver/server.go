// Package langserver runs language servers, keeps them abreast of the disk, and
// gets answers from them that are known to be current.
package langserver

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"cinch"
	"cinch/servers/lsp/watch"
)

//go:embed capabilities.json
var capabilitiesJSON []byte

const (
	initializeTimeout = 2 * time.Minute
	retryPause        = 50 * time.Millisecond
)

var (
	// ErrOutdated is the end of a server that would have answered from old settings.
	ErrOutdated = errors.New("the project's configuration or packages have changed")
	// ErrNoStart is the end of one that never answered.
	ErrNoStart = errors.New("did not start")
)

// A Server is a running language server. Its methods, but for [Server.Stop],
// [Server.Ended] and [Server.Trouble], are for whoever has the turn: see [Server.Begin].
type Server struct {
	*Definition
	process  *process
	conn     *jsonrpc2.Conn
	inbox    *inbox
	root     string
	outdated atomic.Bool
	// addressedIn holds the files of RestartIf that had their word at the start.
	addressedIn map[string]bool
	// turn is a lock for all that follows, which the handshake holds at first.
	turn chan struct{}
	// refusal is why the handshake failed, if it did. greeted is closed after that is set.
	refusal error
	greeted chan struct{}

	mode Mode
	feed *watch.Feed
	docs map[string]*document
	// clock gives documents their versions, and their order of use.
	clock int
	// generation counts the batches of changes, and changedIn holds each file's last.
	generation int
	changedIn  map[string]int
}

// Start starts a server for the project in root, which is part of a tree.
func Start(d *Definition, program, root string, tree *watch.Tree) (*Server, error) {
	feed := tree.Follow(func(path string) bool { return d.isForGo() || d.Watches(path) }) // Go can embed any file
	p, err := startProcess(program, d.Command[1:], root)
	if err != nil {
		feed.Close()
		return nil, fmt.Errorf("%s did not start: %w", d.Name, err)
	}
	s := &Server{
		Definition: d, root: root, process: p, inbox: newInbox(d, root), turn: make(chan struct{}, 1), greeted: make(chan struct{}),
		mode: d.Diagnostics, feed: feed, docs: map[string]*document{}, changedIn: map[string]int{}, addressedIn: map[string]bool{},
	}
	for name := range d.RestartIf {
		s.addressedIn[name] = s.isAddressedIn(name)
	}
	s.turn <- struct{}{}
	s.conn = jsonrpc2.NewConn(context.Background(), jsonrpc2.NewBufferedStream(p, jsonrpc2.VSCodeObjectCodec{}),
		jsonrpc2.HandlerWithError(s.inbox.handle), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	go func() {
		s.refusal = s.initialize()
		close(s.greeted)
		if s.End(); s.refusal != nil {
			s.Stop()
		}
		<-s.conn.DisconnectNotify()
		feed.Close()
	}()
	return s, nil
}

func (s *Server) initialize() error {
	var capabilities map[string]object
	if err := json.Unmarshal(capabilitiesJSON, &capabilities); err != nil {
		panic(err)
	}
	if s.mode != Pull { // a server that may be asked stops publishing
		delete(capabilities["textDocument"], "diagnostic")
	}
	ctx, cancel := context.WithTimeout(context.Background(), initializeTimeout)
	defer cancel()
	err := s.conn.Call(ctx, "initialize", object{
		"processId": os.Getpid(), "clientInfo": object{"name": "cinch", "version": cinch.Version},
		"rootUri": uriOf(s.root), "workspaceFolders": foldersOf(s.root),
		"capabilities": capabilities, "initializationOptions": s.InitializationOptions,
	}, nil)
	if err == nil {
		s.notify("initialized", object{})
	}
	return err
}

func foldersOf(root string) []object {
	return []object{{"uri": uriOf(root), "name": filepath.Base(root)}}
}

// Stop ends the server and all that it has started.
func (s *Server) Stop() {
	if s.conn.Close() != nil { // somebody else has begun to
		<-s.process.ended
	}
}

// Ended says how the server ended, or is nil if it has not.
func (s *Server) Ended() error {
	select {
	case <-s.conn.DisconnectNotify():
	default:
		return nil
	}
	<-s.greeted
	if s.outdated.Load() {
		return fmt.Errorf("%s was stopped, as %w", s.Name, ErrOutdated)
	}
	if refused, ok := errors.AsType[*jsonrpc2.Error](s.refusal); ok {
		return fmt.Errorf("%s %w (%s)%s", s.Name, ErrNoStart, refused.Message, s.installHint())
	}
	if s.refusal != nil {
		return fmt.Errorf("%s %w (%s)%s", s.Name, ErrNoStart, s.process.epitaph(), s.installHint())
	}
	return fmt.Errorf("%s has ended (%s)", s.Name, s.process.epitaph())
}

// Begin waits for the turn, and tells the server what has changed on disk.
// Unless it fails, [Server.End] must follow.
func (s *Server) Begin(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.refusal != nil {
		s.Stop()
	}
	s.sync()
	err := s.Ended()
	if err != nil {
		s.End()
	}
	return err
}

// End gives up the turn.
func (s *Server) End() { <-s.turn }

// notify leaves a failure to the request that follows it.
func (s *Server) notify(method string, params object) {
	s.inbox.stir()
	_ = s.conn.Notify(context.Background(), method, params)
}

func (s *Server) call(ctx context.Context, method string, params object, result any) error {
	for ; ctx.Err() == nil; time.Sleep(retryPause) {
		err := s.conn.Call(ctx, method, params, result)
		refused, ok := errors.AsType[*jsonrpc2.Error](err)
		switch {
		case errors.Is(err, jsonrpc2.ErrClosed):
			<-s.conn.DisconnectNotify()
			return s.Ended()
		case !ok:
			return err
		case refused.Code != contentModified && refused.Code != serverCancelled:
			return &Refusal{s.Name, refused.Message, refused.Code}
		}
	}
	return ctx.Err()
}

// A Refusal is a server's answer that it cannot do what was asked.
type Refusal struct {
	server, message string
	code            int64
}

func (r *Refusal) Error() string { return r.server + " answered: " + r.message }

// ping returns once the server has read all that was sent. LSP has it refuse an
// unknown request that starts with $/.
func (s *Server) ping(ctx context.Context) error {
	err := s.call(ctx, "$/cinch/ping", object{}, nil)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nil
	}
	return err
}
