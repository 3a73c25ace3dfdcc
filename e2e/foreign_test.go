package e2e

import (
	"context"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// foreignVariable makes the test binary an MCP server that knows nothing of cinch.
const foreignVariable = "CINCH_TEST_FOREIGN_SERVER"

func serveForeign() {
	fmt.Println("a banner, which is not JSON")
	server := mcp.NewServer(&mcp.Implementation{Name: "foreign", Version: "0"}, nil)
	type args struct {
		Name string `json:"name,omitempty"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "get.env"}, func(_ context.Context, _ *mcp.CallToolRequest, in args) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Name + "=[" + os.Getenv(in.Name) + "]"}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "crash"}, func(context.Context, *mcp.CallToolRequest, args) (*mcp.CallToolResult, any, error) {
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(7)
		return nil, nil, nil
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}
