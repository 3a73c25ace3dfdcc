// Command cinch is the host, which makes a coding agent of MCP servers.
package main

import (
	"cinch/host"
	"cinch/internal/cli"
)

func main() { cli.Main(host.Command()) }
