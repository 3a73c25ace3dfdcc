// Package search is the MCP server that finds files and text in a workspace.
package search

import (
	"embed"

	"github.com/spf13/cobra"

	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

var reads = serverkit.Behaviour{ReadOnly: true}

// Server returns the server.
func Server() serverkit.Server {
	return serverkit.Server{
		Name:    "search",
		Summary: "Find files and text, under git's ignore rules",
		Prompts: prompts,
		Tools:   []serverkit.Tool{grepSearch, fileSearch},
		Commands: []*cobra.Command{indexCommand()},
	}
}
