package host

import (
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
	"cinch/internal/proc"
)

// siblingCommand runs cinch-NAME. Without arguments it gives that the usual ones.
func siblingCommand(name, summary string, usual ...string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: summary, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			binary, err := proc.Sibling("cinch-" + name)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				args = usual
			}
			sibling := exec.Command(binary, args...)
			sibling.Stdin, sibling.Stdout, sibling.Stderr = os.Stdin, os.Stdout, os.Stderr
			err = sibling.Run()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				return cli.Exit{Status: max(cli.Failed, exit.ExitCode())}
			}
			return err
		},
	}
}
