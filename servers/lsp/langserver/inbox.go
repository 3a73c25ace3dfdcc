package langserver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// An inbox answers a server's requests, and keeps what it has announced.
type inbox struct {
	definition *Definition
	root       string

	mu        sync.Mutex
	published map[string]publication
	// versioned means that the server gives versions, so that a publication
	// without one is not about an open document.
	versioned bool
	// working holds the tokens of the work in progress.
	working map[string]bool
	// faults holds what the server says is wrong with itself, by token or method.
	faults map[string]string
	// stirred is when the last message passed. wake is closed by the next.
	stirred time.Time
	wake    chan struct{}
}

type publication struct {
	URI         string
	Version     *int
	Diagnostics []Diagnostic
}

func newInbox(d *Definition, root string) *inbox {
	return &inbox{
		definition: d, root: root, published: map[string]publication{},
		working: map[string]bool{}, faults: map[string]string{}, wake: make(chan struct{}),
	}
}

// handle runs in the connection's reader, so it sees messages in their order.
func (in *inbox) handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	params := *cmp.Or(request.Params, new(json.RawMessage("null")))
	switch request.Method {
	case "textDocument/publishDiagnostics":
		return receive(in, params, in.publish)
	case "$/progress":
		return receive(in, params, in.progress)
	case "experimental/serverStatus": // rust-analyzer's
		return receive(in, params, func(status struct {
			Quiescent       bool
			Health, Message string
		},
		) {
			put(in.working, request.Method, true, !status.Quiescent)
			put(in.faults, request.Method, status.Message, status.Health != "ok")
		})
	case "window/showMessage":
		return receive(in, params, func(shown struct {
			Type    int
			Message string
		},
		) {
			if shown.Type == Error {
				in.faults[request.Method] = shown.Message
			}
		})
	case "workspace/configuration":
		return in.configuration(params)
	case "workspace/workspaceFolders":
		return foldersOf(in.root), nil
	case "workspace/applyEdit":
		return object{"applied": false}, nil
	case "window/workDoneProgress/create", "window/showMessageRequest", "workspace/diagnostic/refresh",
		"client/registerCapability", "client/unregisterCapability":
		return nil, nil
	}
	return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: request.Method}
}

// receive applies a notification, and wakes whoever waits for one.
func receive[T any](in *inbox, params json.RawMessage, apply func(T)) (any, error) {
	var value T
	if err := json.Unmarshal(params, &value); err != nil {
		return nil, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	apply(value)
	close(in.wake)
	in.stirred, in.wake = time.Now(), make(chan struct{})
	return nil, nil
}

func put[T any](into map[string]T, key string, value T, keep bool) {
	if into[key] = value; !keep {
		delete(into, key)
	}
}

func (in *inbox) publish(p publication) {
	in.versioned = in.versioned || p.Version != nil
	in.published[pathOf(p.URI)] = p
}

type progressParams struct {
	Token json.RawMessage
	Value struct{ Kind, Title, Message string }
}

func (in *inbox) progress(p progressParams) {
	token := string(p.Token)
	_, isFault := in.faults[token]
	switch {
	case p.Value.Kind == "end":
		delete(in.working, token)
		delete(in.faults, token)
	case isFault || p.Value.Title != "" && p.Value.Title == in.definition.Failure:
		in.faults[token] = cmp.Or(p.Value.Message, in.faults[token], p.Value.Title)
	case p.Value.Kind == "begin":
		in.working[token] = true
	}
}

func (in *inbox) configuration(params json.RawMessage) (any, error) {
	var asked struct{ Items []struct{ Section string } }
	err := json.Unmarshal(params, &asked)
	values := make([]any, len(asked.Items))
	for i, item := range asked.Items {
		values[i] = in.definition.Settings
		for key := range strings.FieldsFuncSeq(item.Section, func(r rune) bool { return r == '.' }) {
			section, _ := values[i].(object)
			values[i] = section[key]
		}
	}
	return values, err
}

// stir notes that the server has been given something to do.
func (in *inbox) stir() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stirred = time.Now()
}

// await returns once done holds and the server has been quiet for long enough.
// done is called under the inbox's lock.
func (s *Server) await(ctx context.Context, done func() bool) error {
	for {
		var quiet <-chan time.Time
		s.inbox.mu.Lock()
		isDone, left, wake := done(), s.quiet()-time.Since(s.inbox.stirred), s.inbox.wake
		s.inbox.mu.Unlock()
		if isDone && left <= 0 {
			return nil
		} else if isDone {
			quiet = time.After(left)
		}
		select {
		case <-wake:
		case <-quiet:
		case <-s.conn.DisconnectNotify():
			return s.Ended()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// settle returns once the server has read all that was sent, and reports no work in progress.
func (s *Server) settle(ctx context.Context) error {
	if err := s.ping(ctx); err != nil {
		return err
	}
	return s.await(ctx, func() bool { return len(s.inbox.working) == 0 })
}

// Trouble is what the server says keeps it from working properly, if anything.
func (s *Server) Trouble() (message string) {
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	for _, fault := range s.inbox.faults {
		message = max(message, fault)
	}
	return message
}
