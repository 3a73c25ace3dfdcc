// Package memory is an MCP server.
package memory

import (
	"embed"

	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

// Server returns the server.
func Server() serverkit.Server {
	return serverkit.Server{Name: "memory", Summary: "Notes that outlast a conversation", Prompts: prompts}
}
