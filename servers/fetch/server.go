// Package fetch is the MCP server that reads web pages.
package fetch

import (
	"embed"
	"net"
	"net/http"

	"cinch/internal/serverkit"
)

//go:embed prompts
var prompts embed.FS

// Server returns the server.
func Server() serverkit.Server {
	f := &fetcher{network: network{
		lookup: net.DefaultResolver.LookupNetIP,
		dial:   new(net.Dialer).DialContext,
		proxy:  http.ProxyFromEnvironment,
	}}
	return serverkit.Server{Name: "fetch", Summary: "Read web pages", Prompts: prompts, Tools: []serverkit.Tool{f.tool()}}
}
