package mcpclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// A listing is what the host must know of a server before it runs.
type listing struct {
	// Stamp identifies the versions of the files that make up the server.
	Stamp string       `json:"stamp"`
	Plans bool         `json:"plans"`
	Tools []listedTool `json:"tools"`
}

type listedTool struct {
	event.ToolSpec
	ReadOnly bool          `json:"readOnly"`
	Traits   effect.Traits `json:"traits"`
}

func (s *server) list(ctx context.Context, useCache bool) (l listing, err error) {
	if s.Err != nil {
		return l, s.Err
	}
	if s.binary, err = s.findBinary(); err != nil {
		return l, err
	}
	if data, err := os.ReadFile(s.cacheFile()); useCache && err == nil && json.Unmarshal(data, &l) == nil && l.Stamp == s.stamp() {
		s.fromCache = true
		return l, nil
	}
	p, err := s.running(ctx)
	if err != nil {
		return l, err
	}
	if s.Bundled() { // it starts again in milliseconds, if it is ever used
		defer s.close()
	}
	return s.relist(ctx, p.session)
}

// relist asks a running server for its tools, and caches them.
func (s *server) relist(ctx context.Context, session *mcp.ClientSession) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	l := listing{Stamp: s.stamp()}
	capabilities := cmp.Or(session.InitializeResult().Capabilities, &mcp.ServerCapabilities{})
	_, l.Plans = capabilities.Extensions[effect.Extension]
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil && capabilities.Tools == nil {
			break
		} else if err != nil {
			return l, fmt.Errorf("it did not list its tools: %w", err)
		}
		if _, ok := tool.InputSchema.(map[string]any); !ok {
			tool.InputSchema = map[string]any{"type": "object"}
		}
		listed := listedTool{ToolSpec: event.ToolSpec{Name: tool.Name, Description: tool.Description, Parameters: orderedSchema(tool.InputSchema)}}
		listed.ReadOnly = tool.Annotations != nil && tool.Annotations.ReadOnlyHint
		listed.Traits, _ = effect.FromMeta[effect.Traits](tool.Meta, effect.TraitsKey)
		l.Tools = append(l.Tools, listed)
	}
	if data, err := json.Marshal(l); err == nil {
		_ = workspace.WritePrivate(s.cacheFile(), data) // without it, the next start is only slower
	}
	return l, nil
}

func (s *server) cacheFile() string {
	dir := s.Dir
	if s.Bundled() {
		dir = "" // their tools are the same everywhere
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.binary, s.Args, s.Env, dir))
	return filepath.Join(xdg.Cache(), "tools", fmt.Sprintf("%x.json", key[:16]))
}

// stamp covers the binary, and any script that an argument names.
func (s *server) stamp() string {
	stamp := cinch.Version
	for _, path := range append([]string{s.binary}, s.Args...) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			stamp += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

// orderedSchema encodes a schema with its required properties first, in their
// order. The SDK decodes schemas into maps, and a model writes arguments in the
// order that it is shown: sorted, newString would come before oldString.
func orderedSchema(value any) json.RawMessage {
	schema, ok := value.(map[string]any)
	if properties, isMap := schema["properties"].(map[string]any); ok && (isMap || schema["type"] == "object") {
		required, _ := schema["required"].([]any)
		rank := func(name string) uint { return uint(slices.Index(required, any(name))) } // absent is last
		names := slices.Sorted(maps.Keys(properties))
		slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
		members := make([]string, len(names))
		for i, name := range names {
			members[i] = string(orderedSchema(name)) + ":" + string(orderedSchema(properties[name]))
		}
		schema["properties"] = json.RawMessage("{" + strings.Join(members, ",") + "}")
	}
	if items, ok := schema["items"]; ok {
		schema["items"] = orderedSchema(items)
	}
	data, _ := json.Marshal(value) // it was decoded from JSON
	return data
}
