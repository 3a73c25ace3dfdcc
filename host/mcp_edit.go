package host

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cinch/host/mcpclient"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

// fileFlags choose the server list that is edited.
type fileFlags struct {
	file string
	user bool
}

func (f *fileFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.user, "user", false, "edit your own mcp.json, which applies to every project")
	flags.StringVar(&f.file, "mcp-config", "", "edit `FILE`")
}

// open returns the path that the flags choose, or "".
func (f *fileFlags) open() (ws workspace.Workspace, path string, err error) {
	switch path = f.file; {
	case proc.Nesting() > 0:
		return ws, "", errors.New("an agent's command cannot change the servers; run this in your own terminal")
	case f.user && f.file != "":
		return ws, "", cli.Usagef("give --user or --mcp-config, not both")
	case f.user:
		path = config.UserServersFile()
	}
	ws, err = workspace.At(".")
	return ws, path, err
}

type addFlags struct {
	fileFlags
	definition   config.Definition
	env, headers []string
}

func mcpAddCommand() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add NAME (URL | -- COMMAND [ARG]...)",
		Short: "Add a server to the project's mcp.json, and trust it",
		Example: `  cinch mcp add db --env 'DB_URL=${env:DB_URL}' -- node tools/db.js
  cinch mcp add --user docs https://example.com/mcp --header 'Authorization: Bearer ${input:docs-key}'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || strings.TrimSpace(args[0]) == "" || args[1] == "" {
				return errors.New("give a name, and then a URL or a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.define(args[1], args[2:]); err != nil {
				return cli.Usagef("cannot add the server %q: %w", args[0], err)
			}
			ws, path, err := f.open()
			if err != nil {
				return err
			}
			if path == "" {
				path = config.ProjectServersFile(ws)
			}
			if err := config.AddServer(cmd.Context(), ws, path, args[0], f.definition); err != nil {
				return err
			}
			fmt.Println(cli.Printable(fmt.Sprintf("Added %q to %s. Check it with 'cinch mcp list'.", args[0], ws.Name(path))))
			l, err := new(serverFlags).load()
			if err != nil {
				return err
			}
			return l.loader.TrustServer(args[0], path) // the user has just typed it
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.env, "env", "e", nil, "give the program `NAME=VALUE` (repeatable)")
	flags.StringVar(&f.definition.EnvFile, "env-file", "", "give the program the variables in `FILE`")
	flags.StringVar(&f.definition.Cwd, "cwd", "", "start the program in `DIR`")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "send `'NAME: VALUE'` with each request (repeatable)")
	flags.StringVar(&f.definition.Type, "transport", "", "`TYPE`: stdio, http or sse (default stdio for a command, http for a URL)")
	flags.StringVar(&f.definition.OAuth.ClientID, "client-id", "", "sign in as the registered OAuth client `ID`")
	f.register(flags)
	return cmd
}

func (f *addFlags) define(target string, args []string) error {
	d := &f.definition
	d.Env, d.Headers = map[string]any{}, map[string]string{}
	for _, variable := range f.env {
		name, value, ok := strings.Cut(variable, "=")
		if d.Env[name] = value; !ok || name == "" {
			return errors.New("--env must look like NAME=VALUE")
		}
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if d.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value); !ok || name == "" {
			return errors.New("--header must look like 'NAME: VALUE'")
		}
	}
	isURL := strings.Contains(target, "://") || d.Type != "" && d.Type != string(config.Stdio)
	switch {
	case isURL && (len(args) > 0 || len(f.env) > 0 || d.EnvFile+d.Cwd != ""):
		return errors.New("arguments, --env, --env-file and --cwd are for a command, not a URL")
	case !isURL && (len(f.headers) > 0 || d.OAuth.ClientID != ""):
		return errors.New("--header and --client-id are for a URL, which starts with https:// or http://")
	case isURL:
		if d.URL = target; d.Type == "" {
			d.Type = string(config.HTTP) // other clients need it
		}
	default:
		d.Command, d.Args = target, args
	}
	return d.Check()
}

func mcpRemoveCommand() *cobra.Command {
	var f fileFlags
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "Remove a server from the file that defines it",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ws, path, err := f.open()
			if err == nil && path == "" {
				path, err = config.FileOfServer(ws, args[0])
			}
			if err == nil && path == "" {
				err = fmt.Errorf(`no file defines a server %q; to switch off a default one, give it an entry with "disabled": true`, args[0])
			}
			if err != nil {
				return err
			}
			before := config.Written(ws, path)
			if err := config.RemoveServer(cmd.Context(), ws, path, args[0]); err != nil {
				return err
			}
			fmt.Println(cli.Printable(fmt.Sprintf("Removed %q from %s.", args[0], ws.Name(path))))
			i := slices.IndexFunc(before, func(s config.Server) bool { return s.Name == args[0] && s.Source == path })
			if i < 0 {
				return nil
			}
			return mcpclient.Forget(cmd.Context(), before[i], config.Written(ws, path))
		},
	}
	f.register(cmd.Flags())
	return cmd
}
