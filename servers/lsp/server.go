// Package lsp is an MCP server.
package lsp

import (
	"embed"

	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

// Server returns the server.
func Server() serverkit.Server {
	return serverkit.Server{Name: "lsp", Summary: "Errors and usages, from language servers", Prompts: prompts}
}
