package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch"
	"cinch/internal/config"
	"cinch/internal/effect"
)

// startTimeout is how long a server gets to start, and again to list its tools,
// unless its entry allows more.
const startTimeout = 30 * time.Second

var errLost = errors.New("the connection was lost")

// A link is what carries a session: a process, or HTTP requests.
type link interface {
	// isBroken reports an end that the session may not have noticed.
	isBroken() bool
	// explain replaces an error of the session by its cause, if it knows better.
	explain(error) error
	// close ends the session, and then the link.
	close(*mcp.ClientSession)
}

// A connection is one session with a server.
type connection struct {
	session    *mcp.ClientSession
	link       link
	secrets    *redactor
	began      time.Time
	wantsRoots atomic.Bool
	// toolsChanged gathers any number of the server's notices into one.
	toolsChanged chan struct{}
	ended        chan struct{}
	// close returns once the link is gone, however often it is called.
	close func()
}

func (c *connection) works() bool { return !isClosed(c.ended) && !c.link.isBroken() }

func (c *connection) isRemote() bool {
	_, ok := c.link.(*remote)
	return ok
}

func (c *connection) explain(err error) error { return c.secrets.clean(c.link.explain(err)) }

func (c *connection) capabilities() *mcp.ServerCapabilities {
	if capabilities := c.session.InitializeResult().Capabilities; capabilities != nil {
		return capabilities
	}
	return &mcp.ServerCapabilities{}
}

// watchStart limits one step of a server's start.
func (s *server) watchStart(ctx context.Context) (context.Context, *watchdog, context.CancelFunc) {
	limit := max(startTimeout, s.config().Timeout)
	return watch(ctx, limit, fmt.Errorf(`it did not answer within %v; check that it is an MCP server, or raise its "timeout"`, limit))
}

func (s *server) connect() (*connection, error) {
	launch, err := s.launch(s.ctx)
	if err != nil {
		return nil, setupError{s.secrets.clean(err)}
	}
	c := &connection{secrets: &s.secrets, began: time.Now(), toolsChanged: make(chan struct{}, 1), ended: make(chan struct{})}
	// SSE streams live on this context, so after the handshake only close ends it.
	ctx, dog, cancel := s.watchStart(context.WithoutCancel(s.ctx))
	defer context.AfterFunc(s.ctx, cancel)()
	if launch.Transport == config.Stdio {
		c.session, c.link, err = s.startProcess(ctx, launch, s.newClient(c))
	} else {
		c.session, c.link, err = s.dial(ctx, launch, s.newClient(c))
	}
	if err != nil {
		cancel()
		return nil, s.secrets.clean(err)
	}
	dog.hold()
	c.close = sync.OnceFunc(func() {
		c.link.close(c.session)
		cancel()
	})
	go func() {
		_ = c.session.Wait() // the link explains why
		close(c.ended)
	}()
	return c, nil
}

func (s *server) newClient(c *connection) *mcp.Client {
	options := &mcp.ClientOptions{
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // the SDK's loop stops after nine questions
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			s.noteProgress(request.Params)
		},
	}
	if s.bundled {
		options.Capabilities = &mcp.ClientCapabilities{
			Extensions:  map[string]any{effect.Extension: map[string]any{}},
			Elicitation: &mcp.ElicitationCapabilities{},
		}
	} else {
		options.Capabilities = &mcp.ClientCapabilities{
			RootsV2:     &mcp.RootCapabilities{},
			Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}},
		}
		options.ElicitationHandler = func(ctx context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return s.elicitUnbound(ctx, request.Params), nil
		}
		options.ToolListChangedHandler = func(context.Context, *mcp.ToolListChangedRequest) {
			select {
			case c.toolsChanged <- struct{}{}:
			default:
			}
		}
		// With these set, the SDK drops its copy of a list that changes.
		options.PromptListChangedHandler = func(context.Context, *mcp.PromptListChangedRequest) {}
		options.ResourceListChangedHandler = func(context.Context, *mcp.ResourceListChangedRequest) {}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "cinch", Version: cinch.Version}, options)
	client.AddRoots(s.pool.roots()...)
	client.AddReceivingMiddleware(c.noteRootsRequest)
	return client
}

// blame prefers the reason for which a context ended to the error that resulted.
func blame(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
