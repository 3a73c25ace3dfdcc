package host

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

func trustCommand() *cobra.Command {
	var yes, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review and approve this project's config",
		Long: `Show what in this project's config would start a program, loosen a rule or
choose a model, and approve exactly that content. A later change to it, or to a
file that it names, needs approval again.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ws, err := workspace.At(".")
			if err != nil {
				return err
			}
			loader, err := config.NewLoader(ws, false)
			if err != nil {
				return err
			}
			if revoke {
				fmt.Println("Forgetting the trust and approvals stored for", cli.Printable(ws.Dir))
				return loader.Revoke()
			}
			settings, settingsErr := loader.Settings(config.Model{})
			if _, err := loader.Servers(""); err != nil || settingsErr != nil {
				return errors.Join(settingsErr, err)
			}
			loadCustoms(ws, loader, settings.Policy) // whose hooks may wait for trust too
			return reviewTrust(cmd.Context(), ws, loader, yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without asking")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "forget this project's trust and saved approvals")
	return cmd
}

func reviewTrust(ctx context.Context, ws workspace.Workspace, loader *config.Loader, yes bool) error {
	if len(loader.Untrusted) == 0 {
		fmt.Println("Nothing in this project's config is waiting for trust.")
		return nil
	}
	for _, request := range loader.Untrusted {
		text := fmt.Sprintf("In %s, %s:\n%s\n", ws.Name(request.File), request.What, request.Content)
		if len(request.Files) > 0 {
			text += "with the present content of " + strings.Join(request.Files, ", ") + "\n"
		}
		if len(request.Changed) > 0 {
			text += "Changed since you trusted it: " + strings.Join(request.Changed, ", ") + "\n"
		}
		fmt.Println(cli.Printable(text))
	}
	if proc.Nesting() > 0 {
		return errors.New("an agent's command cannot grant trust; run 'cinch trust' in your own terminal")
	}
	if !yes && !cli.Confirm(ctx, "Trust all of this?") {
		return errors.New("nothing was trusted; answer y, or pass --yes")
	}
	if err := loader.Trust(); err != nil {
		return err
	}
	fmt.Println("Trusted.")
	return nil
}
