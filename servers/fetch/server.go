// Package fetch is an MCP server.
package fetch

import (
	"embed"

	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

// Server returns the server.
func Server() serverkit.Server {
	return serverkit.Server{Name: "fetch", Summary: "Read web pages", Prompts: prompts}
}
