package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch"
	"cinch/internal/config"
	"cinch/internal/stdio"
)

// farewellTime is how long a remote server gets to hear that its session is over.
const farewellTime = time.Second

// A remote is a server over HTTP. As the transport of all requests to it, it
// adds the headers and the token, and so serves Streamable HTTP and SSE alike.
type remote struct {
	// ctx lasts as long as the connection, and ends every request with it.
	ctx      context.Context
	endpoint *url.URL
	headers  http.Header
	base     *http.Transport
	// authorizer is nil if the entry brings its own credentials.
	authorizer *authorizer

	usesSSE, isExpired atomic.Bool
	// lastStatus is that of the latest POST.
	lastStatus atomic.Int64
}

func (s *server) newRemote(ctx context.Context, launch config.Launch) (*remote, error) {
	endpoint, err := url.Parse(launch.URL)
	if err != nil {
		return nil, errors.Unwrap(err) // which does not quote the URL
	}
	r := &remote{ctx: ctx, endpoint: endpoint, base: http.DefaultTransport.(*http.Transport).Clone()}
	if socket := endpoint.Path; endpoint.Scheme == "unix" {
		if r.endpoint, err = url.Parse("http://localhost/" + strings.TrimPrefix(endpoint.Fragment, "/")); err != nil {
			return nil, errors.Unwrap(err)
		}
		r.base.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	}
	r.headers = http.Header{"User-Agent": {"cinch/" + cinch.Version}}
	for name, value := range launch.Headers {
		r.headers.Set(name, value)
	}
	if r.headers.Get("Authorization") == "" && endpoint.User == nil && endpoint.Scheme != "unix" {
		r.authorizer = newAuthorizer(s, launch)
	}
	return r, nil
}

// dial falls back to SSE, as the specification says, if the opening POST is
// turned away as unknown.
func (s *server) dial(ctx context.Context, launch config.Launch, client *mcp.Client) (*mcp.ClientSession, link, error) {
	r, err := s.newRemote(ctx, launch)
	if err != nil {
		return nil, nil, setupError{err}
	}
	var session *mcp.ClientSession
	web, address := &http.Client{Transport: r}, r.endpoint.String()
	if launch.Transport == config.HTTP {
		session, err = client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: web, MaxEventSize: stdio.MaxMessageBytes}, nil)
	}
	turnedAway := err != nil && slices.Contains([]int64{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, r.lastStatus.Load())
	if launch.Transport == config.SSE || turnedAway {
		r.usesSSE.Store(true)
		r.isExpired.Store(false)
		transport, first := &mcp.SSEClientTransport{Endpoint: address, HTTPClient: web, MaxEventSize: stdio.MaxMessageBytes}, err
		if session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: olderRevision}); err != nil && !needsUser(err) {
			err = cmp.Or(first, err)
		}
	}
	if err == nil {
		return session, r, nil
	}
	r.base.CloseIdleConnections()
	if err = blame(ctx, r.explain(err)); ctx.Err() == nil && !needsUser(err) {
		err = fmt.Errorf(`%w; check its "url", and that it is running`, err)
	}
	return nil, nil, err
}

// RoundTrip implements [http.RoundTripper]. It repeats a request only after the
// server has refused its token, and so has not acted on it.
func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	if to := request.URL; to.Scheme != r.endpoint.Scheme || !strings.EqualFold(to.Host, r.endpoint.Host) {
		return nil, setupError{fmt.Errorf(`it sends requests on to %s://%s; if you trust that site, put it in "url"`, to.Scheme, to.Host)}
	}
	// Streamable HTTP works without its GET and DELETE, so they are not worth a sign-in.
	isNeeded := request.Method == http.MethodPost || r.usesSSE.Load()
	for renewals := 0; ; renewals++ {
		token, err := r.authorizer.token(request.Context())
		if err != nil {
			return nil, err
		}
		response, err := r.send(request, token)
		if err != nil || !isNeeded || !isChallenge(response) {
			return response, err
		}
		response.Body.Close()
		if r.authorizer == nil {
			return nil, setupError{fmt.Errorf(`it answered %s; check the credentials in its "headers" or "url", or give its inputs anew with 'cinch mcp login'`, response.Status)}
		}
		if err := r.authorizer.renew(request.Context(), token, challengeOf(response), renewals); err != nil {
			return nil, err
		}
	}
}

func (r *remote) send(original *http.Request, token string) (response *http.Response, err error) {
	ctx, cancel := context.WithCancel(original.Context())
	unlink := context.AfterFunc(r.ctx, cancel)
	release := func() {
		unlink()
		cancel()
	}
	request := original.Clone(ctx)
	for name, values := range r.headers {
		if request.Header[name] == nil { // the protocol's own come first
			request.Header[name] = values
		}
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if original.GetBody != nil {
		request.Body, err = original.GetBody()
	}
	if err == nil {
		response, err = r.base.RoundTrip(request)
	}
	if err != nil {
		release()
		return nil, err
	}
	body, isStream := response.Body, strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	if !isStream { // where each event is limited
		body = http.MaxBytesReader(nil, body, stdio.MaxMessageBytes)
	}
	if isStream || request.Method != http.MethodPost {
		response.Body = releasingBody{newEventMender(body), body, release}
		r.noteStatus(request, response.StatusCode, nil)
		return response, nil
	}
	defer release()
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	r.noteStatus(request, response.StatusCode, data)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(mend(data))), -1
	return response, nil
}

// noteStatus looks out for a forgotten session. A server should then answer 404, and many answer 400.
func (r *remote) noteStatus(request *http.Request, status int, reply []byte) {
	if request.Method != http.MethodPost {
		return
	}
	r.lastStatus.Store(int64(status))
	if request.Header.Get("Mcp-Session-Id") != "" && (status == http.StatusNotFound || status == http.StatusBadRequest && !faultsRequest(request, reply)) {
		r.isExpired.Store(true)
	}
}

// faultsRequest reports whether a reply is an error about this very request.
// Some servers also give its ID when they fault the session.
func faultsRequest(request *http.Request, reply []byte) bool {
	message, _ := jsonrpc.DecodeMessage(reply)
	response, ok := message.(*jsonrpc.Response)
	if !ok || request.GetBody == nil {
		return false
	}
	var sent struct{ ID any }
	if body, err := request.GetBody(); err != nil || json.NewDecoder(body).Decode(&sent) != nil {
		return false
	}
	id, _ := jsonrpc.MakeID(sent.ID)
	fault, ok := errors.AsType[*jsonrpc.Error](response.Error)
	return ok && id == response.ID && (fault.Code == jsonrpc.CodeInvalidParams || !strings.Contains(strings.ToLower(fault.Message), "session"))
}

type releasingBody struct {
	io.Reader
	body    io.Closer
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.body.Close()
}

func (r *remote) isBroken() bool { return r.isExpired.Load() }

// explain leaves the URL out, since its path or query may hold a key.
func (r *remote) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if r.isExpired.Load() {
		return fmt.Errorf("it has ended the session, and the next call opens another (%w)", err)
	}
	return cleanError{strings.NewReplacer(`"`+r.endpoint.String()+`"`, "its URL", ": rejected by transport", "").Replace(err.Error()), err}
}

func (r *remote) close(session *mcp.ClientSession) {
	closed := make(chan struct{})
	go func() {
		_ = session.Close() // the server may be gone
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(farewellTime):
	}
	r.base.CloseIdleConnections()
}
