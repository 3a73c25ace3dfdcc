// Command cinch-search is the search MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/search"
)

func main() { serverkit.Main(search.Server()) }
