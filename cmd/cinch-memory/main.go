// Command cinch-memory is the memory MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/memory"
)

func main() { serverkit.Main(memory.Server()) }
