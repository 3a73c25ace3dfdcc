package host

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/workspace"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "List, add, remove and sign in to MCP servers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(mcpListCommand(), mcpAddCommand(), mcpRemoveCommand(), mcpLoginCommand(), mcpLogoutCommand(), mcpReadCommand(), mcpPromptCommand())
	return cmd
}

// serverFlags choose the server lists that an mcp command reads.
type serverFlags struct {
	file  string
	trust bool
}

func (f *serverFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "mcp-config", "", "use only the servers in `FILE`")
	flags.BoolVar(&f.trust, "trust", false, "trust the project's config for this run")
}

// A serverList is the merged server lists. It needs no settings, so the mcp
// commands work while those are broken.
type serverList struct {
	ws      workspace.Workspace
	loader  *config.Loader
	servers []config.Server
}

func (f *serverFlags) load() (l serverList, err error) {
	if l.ws, err = workspace.At("."); err != nil {
		return l, err
	}
	if l.loader, err = config.NewLoader(l.ws, f.trust); err != nil {
		return l, err
	}
	l.servers, err = l.loader.Servers(f.file)
	return l, err
}

func (f *serverFlags) loadOne(name string) (workspace.Workspace, config.Server, error) {
	l, err := f.load()
	if err != nil {
		return l.ws, config.Server{}, err
	}
	server, err := l.find(name)
	return l.ws, server, err
}

func (l serverList) find(name string) (config.Server, error) {
	for _, server := range l.servers {
		if server.Name == name {
			return server, nil
		}
	}
	for _, server := range l.loader.Inactive {
		switch {
		case server.Name == name && server.Untrusted != "":
			return config.Server{}, fmt.Errorf("the server %q is skipped: %s", name, server.Untrusted)
		case server.Name == name:
			return config.Server{}, fmt.Errorf(`the server %q is disabled; switch it on in %s`, name, server.Source)
		}
	}
	return config.Server{}, cli.Usagef("there is no server %q; 'cinch mcp list' shows the servers", name)
}
