// Package model talks to a model provider, in Chat Completions, and translates
// between that format and the log's neutral messages.
package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"cinch/internal/cli"
)

// KeyVariable holds the provider's key.
const KeyVariable = "OPENAI_API_KEY"

const openAIURL = "https://api.openai.com/v1"

// A Provider is an OpenAI-compatible endpoint.
type Provider struct {
	client openai.Client
	// address is the base URL, without any password or query.
	address string
	key     string
}

// NewProvider prepares to use an endpoint; OpenAI's if baseURL is empty.
func NewProvider(baseURL, key string) (*Provider, error) {
	base, err := url.Parse(cmp.Or(strings.TrimSpace(baseURL), openAIURL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, errors.New("the base URL (OPENAI_BASE_URL) must look like http://localhost:8080/v1")
	}
	if key == "" && base.Hostname() == "api.openai.com" {
		return nil, fmt.Errorf("no key is set: set %s, or set OPENAI_BASE_URL to a server that needs none", KeyVariable)
	}
	// NewClient would send OpenAI's other variables to any base URL.
	query := base.Query()
	base.RawQuery = ""
	options := []option.RequestOption{option.WithBaseURL(base.String()), option.WithHTTPClient(&http.Client{})}
	for name := range query {
		options = append(options, option.WithQuery(name, query.Get(name)))
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	return &Provider{openai.Client{Options: options}, base.Redacted(), key}, nil
}

// A rejection is an HTTP error from the provider.
type rejection struct {
	status int
	text   string
}

func (r *rejection) Error() string { return r.text }

// post sends a request body. The SDK retries, and retrying is told of each time.
func (p *Provider) post(ctx context.Context, body []byte, retrying func(cause string)) (*http.Response, error) {
	var cause string
	watch := option.WithMiddleware(func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		if cause != "" {
			retrying(cause)
		}
		response, err := next(request)
		if err == nil && response.StatusCode >= http.StatusBadRequest {
			cause = response.Status
		}
		return response, err
	})
	var response *http.Response
	err := p.client.Post(ctx, "chat/completions", body, &response, watch)
	switch {
	case err == nil:
		return response, nil
	case response != nil && response.StatusCode >= http.StatusBadRequest:
		detail, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
		return nil, p.reject(response, detail)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return nil, fmt.Errorf("cannot reach the model at %s (%w); check that it is running, and OPENAI_BASE_URL", p.address, err)
}

func (p *Provider) reject(response *http.Response, body []byte) error {
	advice := ""
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "; check " + KeyVariable
	case status == http.StatusNotFound:
		advice = "; check the model's name, and that OPENAI_BASE_URL ends in /v1"
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		advice = "; try again later"
	}
	return &rejection{response.StatusCode, fmt.Sprintf("%s answered %s: %s%s", p.address, response.Status, p.errorText(body), advice)}
}

// errorText finds the message in any of the shapes that providers give errors.
func (p *Provider) errorText(body []byte) string {
	text := string(body)
	var value any
	for _ = json.Unmarshal(body, &value); value != nil; {
		switch v := value.(type) {
		case string:
			text, value = v, nil
		case []any:
			value = append(v, nil)[0]
		case map[string]any:
			if value = v["message"]; value == nil {
				value = v["error"]
			}
		default:
			value = nil
		}
	}
	if len(p.key) > 0 {
		text = strings.ReplaceAll(text, p.key, "[redacted]")
	}
	return strings.TrimSuffix(cli.OneLine(text, 500), ".")
}
