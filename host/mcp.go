package host

import "github.com/spf13/cobra"

func mcpCommand() *cobra.Command {
	return &cobra.Command{Use: "mcp", Short: "List, add and remove MCP servers"}
}
