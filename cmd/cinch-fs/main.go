// Command cinch-fs is the fs MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/fs"
)

func main() { serverkit.Main(fs.Server()) }
