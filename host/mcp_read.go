package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cinch/host/mcpclient"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
)

func mcpReadCommand() *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:   "read NAME URI",
		Short: "Print one of a server's resources",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.show(cmd.Context(), args[0], func(pool *mcpclient.Pool) (*event.Message, error) {
				return pool.ReadResource(cmd.Context(), args[0], args[1])
			})
		},
	}
	f.register(cmd.Flags())
	return cmd
}

func mcpPromptCommand() *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:   "prompt NAME PROMPT [ARGUMENT=VALUE]...",
		Short: "Print one of a server's prompts",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments := map[string]string{}
			for _, arg := range args[2:] {
				name, value, ok := strings.Cut(arg, "=")
				if arguments[name] = value; !ok {
					return cli.Usagef("%q must look like ARGUMENT=VALUE", arg)
				}
			}
			return f.show(cmd.Context(), args[0], func(pool *mcpclient.Pool) (*event.Message, error) {
				return pool.Prompt(cmd.Context(), args[0], args[1], arguments)
			})
		},
	}
	f.register(cmd.Flags())
	return cmd
}

// show prints what get fetches from a pool of one server.
func (f *serverFlags) show(ctx context.Context, name string, get func(*mcpclient.Pool) (*event.Message, error)) error {
	ws, server, err := f.loadOne(name)
	if err != nil {
		return err
	}
	pool := mcpclient.Open(ctx, []config.Server{server}, mcpclient.Options{Workspace: ws, UseCache: true})
	defer pool.Close()
	message, err := get(pool)
	if err != nil {
		return err
	}
	text := strings.TrimSuffix(message.Text, "\n")
	for _, image := range message.Images {
		text += fmt.Sprintf("\n[An image (%s, %d bytes).]", image.MediaType, len(image.Data))
	}
	return cli.Println(text)
}
