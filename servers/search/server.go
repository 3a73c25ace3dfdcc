// Package search is the MCP server that finds files, text and code in a workspace.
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
		Name:     "search",
		Summary:  "Find files, text, definitions and code by its meaning, under git's ignore rules",
		Prompts:  prompts,
		Tools:    []serverkit.Tool{grepSearch, fileSearch, semanticSearch, symbolSearch},
		Commands: []*cobra.Command{indexCommand(), pullCommand()},
	}
}
