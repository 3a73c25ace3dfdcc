// Package lsp is the MCP server that asks language servers for errors and
// usages, and tells an agent of the errors that its edits bring.
package lsp

import (
	"embed"
	"sync"

	"cinch/internal/effect"
	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

// asksServer is not read-only, since a call may start the project's toolchain.
var asksServer = serverkit.Behaviour{Traits: effect.Traits{Concurrent: true}}

type server struct {
	pool pool
	// memory guards what agents have been told, and the slots' baselines.
	memory sync.Mutex
	agents serverkit.State[agent]
}

// Server returns the server.
func Server() serverkit.Server {
	s := &server{}
	return serverkit.Server{
		Name:    "lsp",
		Summary: "Errors and usages, from language servers",
		Prompts: prompts,
		Tools:   []serverkit.Tool{s.getErrors(), s.listCodeUsages()},
		Context: s.news,
		Offer:   effect.Offer{Context: effect.AfterChange},
		Stop:    s.pool.stop,
	}
}
