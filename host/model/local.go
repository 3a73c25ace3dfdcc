package model

import (
	"context"
	"encoding/json"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	probeTimeout = 2 * time.Second
	// loadTimeout may be longer, since the first request would wait for the same.
	loadTimeout   = 30 * time.Second
	maxProbeBytes = 4 << 20
)

// A localServer is a program that runs models with a window of its own choosing,
// often far below what the model could take.
type localServer struct {
	port string
	// fix is how the user gets a larger window.
	fix string
	// window returns 0 if the server does not say.
	window func(ctx context.Context, p *provider, model string) int
}

var localServers = map[string]localServer{
	"ollama":   {"11434", "raise Ollama's context length: start it with OLLAMA_CONTEXT_LENGTH=32768, or set the model's num_ctx", ollamaWindow},
	"llamacpp": {"8080", "raise llama.cpp's context length: start it with --ctx-size 32768", llamaCppWindow},
}

// loadedWindow asks a local provider, and no other, for a model's real window.
func (p *provider) loadedWindow(ctx context.Context, model string) int {
	if local, ok := localServers[p.Local]; ok {
		return max(0, local.window(ctx, p, model))
	}
	return 0
}

// ollamaWindow has the model loaded if need be, since Ollama chooses a window only then.
func ollamaWindow(ctx context.Context, p *provider, model string) int {
	window, isUp := ollamaRunning(ctx, p, model)
	if window > 0 || !isUp {
		return window
	}
	request := map[string]any{"model": model}
	var shown struct{ Parameters string }
	p.probe(ctx, probeTimeout, "api/show", request, &shown)
	for line := range strings.Lines(shown.Parameters) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[0] == "num_ctx" {
			window, _ = strconv.Atoi(fields[1])
			return window
		}
	}
	if p.probe(ctx, loadTimeout, "api/generate", request, nil) {
		window, _ = ollamaRunning(ctx, p, model)
	}
	return window
}

func ollamaRunning(ctx context.Context, p *provider, model string) (window int, isUp bool) {
	var running struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	isUp = p.probe(ctx, probeTimeout, "api/ps", nil, &running)
	for _, m := range running.Models {
		if strings.EqualFold(m.Name, model) || strings.EqualFold(m.Name, model+":latest") {
			return m.Window, isUp
		}
	}
	return 0, isUp
}

func llamaCppWindow(ctx context.Context, p *provider, model string) int {
	var properties struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	p.probe(ctx, probeTimeout, "props?model="+url.QueryEscape(model), nil, &properties)
	return properties.Settings.Window
}

// probe calls a local server's own API, which lies beside /v1, and reports
// whether it answered at all. With a body it posts.
func (p *provider) probe(ctx context.Context, timeout time.Duration, path string, body map[string]any, into any) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var sent []byte
	if body != nil {
		sent, _ = json.Marshal(body)
	}
	response, err := p.send(ctx, "../"+path, sent)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxProbeBytes))
	_ = json.Unmarshal(data, into) // what cannot be read stays unset
	return true
}
