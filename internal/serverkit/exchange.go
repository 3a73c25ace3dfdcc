package serverkit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// inputRequestsRevision is the first revision in which a server sends no
	// requests, but returns its questions and is called again.
	inputRequestsRevision = "2026-07-28"
	questionKey           = "question"

	maxParkedCalls = 1000
	parkingTime    = 12 * time.Hour
)

// An exchange carries one call across the requests that it takes. The call runs
// in a goroutine of its own and simply blocks on a question, whichever way the
// client's revision has that asked.
type exchange struct {
	parked  *parking
	request atomic.Pointer[mcp.CallToolRequest] // the latest one
	replies chan *mcp.CallToolResult
	cancel  context.CancelFunc
	resumed chan struct{}
}

// handle starts or resumes a call, and returns its next question or its result.
func (s *service) handle(ctx context.Context, tool Tool, request *mcp.CallToolRequest) *mcp.CallToolResult {
	var x *exchange
	if request.Params.RequestState == "" {
		x = s.start(ctx, tool, request)
	} else if x = s.parked.take(request); x == nil {
		return failure(errors.New("Not run: this approval is unknown, used or expired. Make the call again."))
	} else {
		x.request.Store(request)
		x.resumed <- struct{}{}
	}
	defer context.AfterFunc(ctx, x.cancel)()
	return <-x.replies
}

func (s *service) start(ctx context.Context, tool Tool, request *mcp.CallToolRequest) *exchange {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// replies has room for a question that nobody will answer, and then the result.
	x := &exchange{parked: &s.parked, replies: make(chan *mcp.CallToolResult, 2), cancel: cancel, resumed: make(chan struct{}, 1)}
	x.request.Store(request)
	s.calls.Go(func() {
		defer cancel()
		defer context.AfterFunc(s.lifetime, cancel)()
		defer func() {
			if value := recover(); value != nil {
				fmt.Fprintf(os.Stderr, "%s panicked: %v\n%s", tool.Name, value, debug.Stack())
				x.replies <- failure(fmt.Errorf("%s hit a bug in cinch (%v). Its effects are unknown; try another way", tool.Name, value))
			}
		}()
		result, err := s.run(ctx, tool, x)
		if err != nil {
			x.replies <- failure(err)
		} else {
			x.replies <- result.toMCP()
		}
	})
	return x
}

func (x *exchange) returnsQuestions() bool {
	return x.request.Load().ProtocolVersion() >= inputRequestsRevision
}

// ask puts a question to the client. send is how the older revisions do that.
func ask[Q mcp.InputRequest, A mcp.InputResponse](ctx context.Context, x *exchange, question Q,
	send func(*mcp.ServerSession, context.Context, Q) (A, error),
) (answer A, err error) {
	if !x.returnsQuestions() {
		return send(x.request.Load().Session, ctx, question)
	}
	handle, err := x.parked.park(x)
	if err != nil {
		return answer, err
	}
	defer x.parked.drop(handle)
	expiry := time.NewTimer(parkingTime)
	defer expiry.Stop()
	x.replies <- &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{questionKey: question}, RequestState: handle}
	select {
	case <-x.resumed:
	case <-expiry.C:
		return answer, errors.New("no answer came in time")
	case <-ctx.Done():
		return answer, ctx.Err()
	}
	answer, ok := x.request.Load().Params.InputResponses[questionKey].(A)
	if !ok {
		return answer, errors.New("the client's retry held no answer")
	}
	return answer, nil
}

// parking holds the calls that wait for an answer. The SDK does not protect a
// request's state, so a handle is random, good once, and good only for the
// same client and tool. What then runs is the parked plan, whatever arguments
// the retry brings.
type parking struct {
	mu      sync.Mutex
	waiting map[string]*exchange
}

func (p *parking) park(x *exchange) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= maxParkedCalls {
		return "", fmt.Errorf("%d calls are already waiting for an answer", maxParkedCalls)
	}
	if p.waiting == nil {
		p.waiting = map[string]*exchange{}
	}
	handle := rand.Text()
	p.waiting[handle] = x
	return handle, nil
}

func (p *parking) take(retry *mcp.CallToolRequest) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	x := p.waiting[retry.Params.RequestState]
	if x == nil {
		return nil
	}
	if asked := x.request.Load(); asked.Session != retry.Session || asked.Params.Name != retry.Params.Name {
		return nil
	}
	delete(p.waiting, retry.Params.RequestState)
	return x
}

func (p *parking) drop(handle string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, handle)
}
