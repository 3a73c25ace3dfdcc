package mcpclient

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// rootsTime is what a server gets to take in the roots that it asks for as it
// starts. It cannot say when it is done, and the reference file server refuses
// every path until then.
const rootsTime = 250 * time.Millisecond

func (p *Pool) roots() (roots []*mcp.Root) {
	ws := p.options.Workspace
	dirs := ws.Roots
	if len(dirs) == 0 {
		dirs = []string{ws.Dir}
	}
	for _, dir := range dirs {
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
		roots = append(roots, &mcp.Root{URI: uri.String(), Name: filepath.Base(dir)})
	}
	return roots
}

// noteRootsRequest is middleware for what a server sends.
func (c *connection) noteRootsRequest(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if method == "roots/list" {
			c.wantsRoots.Store(true)
		}
		return next(ctx, method, request)
	}
}

// awaitRoots follows the first tool list, by when such a server has asked.
func (c *connection) awaitRoots(ctx context.Context) {
	if c.wantsRoots.Load() {
		sleep(ctx, rootsTime)
	}
}
