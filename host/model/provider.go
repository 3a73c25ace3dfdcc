package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"cinch/host/model/wire"
)

const maxErrorBytes = 64 << 10

// A provider is a server of models, ready to be asked.
type provider struct {
	preset
	name   string
	format *wire.Format
	// client carries all three formats, and follows no redirect to another server.
	client openai.Client
	// address is the base URL, without any password or query.
	address string

	hasAnswered atomic.Bool
}

func newProvider(name string, settings preset, needsKey bool) (*provider, error) {
	p := &provider{preset: settings, name: name, format: wire.Formats[cmp.Or(strings.ToLower(settings.Wire), wire.Chat.Name)]}
	err := cmp.Or(
		checkChoice("providers."+name+".wire", p.Wire, wire.Chat.Name, wire.Responses.Name, wire.Messages.Name),
		checkChoice("providers."+name+".local", p.Local, "ollama", "llamacpp"))
	if err != nil {
		return nil, err
	}
	if p.IdleSeconds < 0 {
		return nil, fmt.Errorf("providers.%s.idleSeconds must be positive", name)
	}
	base, err := p.baseURL()
	if err != nil {
		return nil, err
	}
	header, err := p.header(needsKey)
	if err != nil {
		return nil, err
	}
	query := base.Query()
	base.RawQuery = ""
	p.address = base.Redacted()
	// NewClient would send OpenAI's variables to any base URL.
	options := []option.RequestOption{option.WithBaseURL(base.String()), option.WithHTTPClient(&http.Client{}), option.WithMaxRetries(0)}
	for name := range query {
		options = append(options, option.WithQuery(name, query.Get(name)))
	}
	for name := range header {
		options = append(options, option.WithHeader(name, header.Get(name)))
	}
	p.client = openai.Client{Options: options}
	return p, nil
}

func (p *provider) baseURL() (*url.URL, error) {
	address := strings.TrimSpace(p.BaseURL)
	if address == "" {
		return nil, unsetError("the provider " + p.name + " has no address: set " + p.URLVariable)
	}
	if local, ok := localServers[p.Local]; ok && !strings.Contains(address, "://") {
		address = completeHost(address, local.port)
	}
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, fmt.Errorf("the base URL (%s) must look like http://localhost:8080/v1", p.URLVariable)
	}
	path := p.Path
	if p.format == wire.Messages || p.Local != "" {
		path = cmp.Or(path, "/v1")
	}
	if base.Path = strings.TrimRight(base.Path, "/"); !strings.HasSuffix(base.Path, path) && !strings.HasSuffix(base.Path, "/v1") {
		base.Path += path
	}
	return base, nil
}

// completeHost makes a URL of an address to listen on, such as OLLAMA_HOST may hold.
func completeHost(address, defaultPort string) string {
	authority, path, _ := strings.Cut(address, "/")
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port = strings.Trim(authority, "[]"), defaultPort
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port) + "/" + path
}

// post sends a request's body once.
func (p *provider) post(ctx context.Context, body []byte) (*http.Response, *failure) {
	var response *http.Response
	err := p.client.Post(ctx, p.format.Path, body, &response)
	if response != nil {
		p.hasAnswered.Store(true)
	}
	switch {
	case err == nil:
		return response, nil
	case response != nil && response.StatusCode >= http.StatusBadRequest:
		detail, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return nil, p.rejected(response, detail)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return nil, p.unreachable(err)
}
