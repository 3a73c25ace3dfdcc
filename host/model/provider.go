package model

import (
	"bytes"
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

	"cinch"
	"cinch/host/model/wire"
)

const maxErrorBytes, maxRedirects = 64 << 10, 10

// A provider is a server of models, ready to be asked.
type provider struct {
	preset
	name       string
	format     *wire.Format
	base       *url.URL
	sentHeader http.Header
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
	header.Set("Content-Type", "application/json")
	header.Set("Accept", cmp.Or(header.Get("Accept"), "application/json"))
	header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "cinch/"+cinch.Version))
	shown := *base
	shown.RawQuery = ""
	p.base, p.sentHeader, p.address = base, header, shown.Redacted()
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

// client follows no redirect to another server, which would get the key.
var client = &http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
	if first := earlier[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return errors.New("it redirects to another server, " + next.URL.Scheme + "://" + next.URL.Host)
	} else if len(earlier) > maxRedirects {
		return errors.New("it keeps redirecting")
	}
	return nil
}}

// send posts a body to a path from the base URL, or without one gets that path.
func (p *provider) send(ctx context.Context, path string, body []byte) (*http.Response, error) {
	path, query, _ := strings.Cut(path, "?")
	target, method := p.base.JoinPath(path), http.MethodPost
	if target.RawQuery = strings.Trim(target.RawQuery+"&"+query, "&"); body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err == nil {
		request.Header = p.sentHeader.Clone()
		var response *http.Response
		if response, err = client.Do(request); err == nil {
			return response, nil
		}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok { // whose text has the whole URL
		err = failed.Err
	}
	return nil, err
}

// post sends a request's body once.
func (p *provider) post(ctx context.Context, body []byte) (*http.Response, *failure) {
	response, err := p.send(ctx, p.format.Path, body)
	if err != nil {
		return nil, p.unreachable(err)
	}
	if p.hasAnswered.Store(true); response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	detail, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	return nil, p.rejected(response, detail)
}
