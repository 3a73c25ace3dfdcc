// Command cinch-subagent is the subagent MCP server.
package main

import (
	"cinch/internal/serverkit"
	"cinch/servers/subagent"
)

func main() { serverkit.Main(subagent.Server()) }
