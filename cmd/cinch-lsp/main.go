// Command cinch-lsp is the lsp MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/lsp"
)

func main() { serverkit.Main(lsp.Server()) }
