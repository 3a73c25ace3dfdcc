package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// maxListed bounds a list whose pages never end.
const maxListed = 20_000

// A listing is what the host must know of a server before it runs.
type listing struct {
	// Stamp identifies the versions of the files that make up the server.
	Stamp        string       `json:"stamp"`
	Plans        bool         `json:"plans"`
	Offer        effect.Offer `json:"offer,omitzero"`
	Instructions string       `json:"instructions,omitempty"`
	Tools        []listedTool `json:"tools"`
}

type listedTool struct {
	event.ToolSpec
	ReadOnly bool          `json:"readOnly"`
	Traits   effect.Traits `json:"traits,omitzero"`
}

// useCache reports whether it has found the server's tools in the cache.
func (s *server) useCache() bool {
	path, stamp, ok := s.cacheEntry()
	if !ok {
		return false
	}
	var l listing
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &l) != nil || l.Stamp != stamp {
		return false
	}
	s.setListing(&l)
	return true
}

func (s *server) setListing(l *listing) {
	s.mu.Lock()
	s.listing = l
	s.mu.Unlock()
	s.pool.republish(s)
}

// cacheEntry names the server's file in the cache, by a digest of its config.
// The stamp covers its binary, and any script that an argument names.
func (s *server) cacheEntry() (path, stamp string, ok bool) {
	c := s.config()
	if c.Err != nil {
		return "", "", false
	}
	binary, dir, stamp := "", c.Dir, cinch.Version
	if c.Transport == config.Stdio {
		var err error
		if binary, err = s.findBinary(c.Launch); err != nil {
			return "", "", false
		}
		for _, path := range append([]string{binary}, c.Args...) {
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				stamp += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	if s.bundled {
		dir = "" // their tools are the same everywhere
	}
	return filepath.Join(xdg.Cache(), "tools", digest(binary, c.Args, c.Env, dir, c.URL, c.Headers)+".json"), stamp, true
}

// learnTools lists the tools of a new connection, which corrects the cache. A
// bundled server's stamp already vouches for its cached tools.
func (s *server) learnTools(c *connection) error {
	_, known, _ := s.state()
	if known != nil && s.bundled {
		return nil
	}
	if err := s.relist(c); err != nil && (known == nil || needsUser(err) || !c.works()) {
		return err
	}
	c.awaitRoots(s.ctx)
	return nil
}

func (s *server) relist(c *connection) error {
	ctx, _, cancel := s.watchStart(s.ctx)
	defer cancel()
	path, stamp, canCache := s.cacheEntry()
	tools, err := collect(ctx, c, c.session.Tools(ctx, nil))
	if err != nil && (c.capabilities().Tools != nil || ctx.Err() != nil || !c.works()) { // some have tools without saying so
		return fmt.Errorf("it did not list its tools: %w", err)
	}
	l := &listing{Stamp: stamp}
	var offer effect.Offer
	if offer, l.Plans = effect.FromMeta[effect.Offer](c.capabilities().Extensions, effect.Extension); s.bundled {
		l.Offer = offer
	} else {
		l.Instructions = s.secrets.redact(c.session.InitializeResult().Instructions)
	}
	seen := make(map[string]bool, len(tools))
	for _, tool := range tools {
		if !seen[tool.Name] {
			l.Tools, seen[tool.Name] = append(l.Tools, s.describe(tool)), true
		}
	}
	if data, err := json.Marshal(l); canCache && err == nil {
		_ = workspace.WritePrivate(path, data) // without it, the next start is only slower
	}
	s.setListing(l)
	return nil
}

func (s *server) describe(tool *mcp.Tool) listedTool {
	schema := json.RawMessage(s.secrets.redact(string(orderedSchema(tool.InputSchema))))
	if schema[0] != '{' || !json.Valid(schema) {
		schema = orderedSchema(map[string]any{"type": "object"})
	}
	listed := listedTool{ToolSpec: event.ToolSpec{Name: tool.Name, Description: s.secrets.redact(tool.Description), Parameters: schema}}
	listed.ReadOnly = tool.Annotations != nil && tool.Annotations.ReadOnlyHint
	listed.Traits, _ = effect.FromMeta[effect.Traits](tool.Meta, effect.TraitsKey)
	return listed
}

// collect reads every page of a list.
func collect[T any](ctx context.Context, c *connection, list iter.Seq2[*T, error]) (items []*T, err error) {
	for item, err := range list {
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			return nil, c.explain(err)
		case len(items) == maxListed:
			return nil, fmt.Errorf("its list goes on past %d entries", maxListed)
		case item != nil:
			items = append(items, item)
		}
	}
	return items, nil
}
