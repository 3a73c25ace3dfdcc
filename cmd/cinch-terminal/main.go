// Command cinch-terminal is the terminal MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/terminal"
)

func main() { serverkit.Main(terminal.Server()) }
