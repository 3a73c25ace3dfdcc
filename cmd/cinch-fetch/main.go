// Command cinch-fetch is the fetch MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/fetch"
)

func main() { serverkit.Main(fetch.Server()) }
