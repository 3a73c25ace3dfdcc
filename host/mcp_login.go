package host

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cinch/host/mcpclient"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/proc"
)

func mcpLoginCommand() *cobra.Command {
	var f serverFlags
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Give a server its inputs, and sign in to it",
		Long: `Ask for the inputs of a server, a line each, and sign in through the browser if
the server wants that. Answers and tokens are stored for later runs.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if proc.Nesting() > 0 {
				return errors.New("an agent's command cannot sign in; run this in your own terminal")
			}
			ws, server, err := f.loadOne(args[0])
			if err != nil {
				return err
			}
			options := mcpclient.Options{Workspace: ws, Notice: cli.Notice}
			if noBrowser {
				options.Browse = func(string) {}
			}
			tools, err := mcpclient.Login(cmd.Context(), server, options, inputPrompter{bufio.NewReader(os.Stdin)}.ask)
			if err != nil {
				return fmt.Errorf("the server %q is not ready: %w", server.Name, err)
			}
			fmt.Println(cli.Printable(fmt.Sprintf("The server %q is ready, with %s.", server.Name, cli.Count(tools, "tool"))))
			return nil
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address of the sign-in page")
	f.register(cmd.Flags())
	return cmd
}

// An inputPrompter reads a server's inputs from standard input.
type inputPrompter struct{ lines *bufio.Reader }

func (p inputPrompter) ask(ctx context.Context, input config.Input) (value string, answered bool) {
	label := cmp.Or(input.Description, input.ID)
	if len(input.Options) > 0 {
		label += fmt.Sprintf(", one of %q", input.Options)
	}
	if input.Default != "" && !input.Password {
		label += " [" + input.Default + "]"
	}
	for {
		fmt.Fprint(os.Stderr, cli.Printable(label), ": ")
		value, err := p.read(ctx, input.Password)
		if value = strings.TrimSpace(value); value == "" || len(input.Options) == 0 || slices.Contains(input.Options, config.Option(value)) {
			return value, err == nil || value != ""
		}
	}
}

func (p inputPrompter) read(ctx context.Context, hidden bool) (string, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	isTerminal := err == nil
	if hidden || !isTerminal {
		defer fmt.Fprintln(os.Stderr) // nothing has echoed the end of the line
	}
	if !hidden || !isTerminal {
		return cli.Interruptible(ctx, func() (string, error) { return p.lines.ReadString('\n') })
	}
	defer func() { _ = term.Restore(stdin, state) }() // also after Ctrl-C
	value, err := cli.Interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(stdin) })
	return string(value), err
}

func mcpLogoutCommand() *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:   "logout NAME",
		Short: "Forget a server's tokens and inputs",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, server, err := f.loadOne(args[0])
			if err == nil {
				err = mcpclient.Logout(cmd.Context(), server)
			}
			if err == nil {
				fmt.Println(cli.Printable(fmt.Sprintf("Forgot the tokens and inputs of %q.", server.Name)))
			}
			return err
		},
	}
	f.register(cmd.Flags())
	return cmd
}
