// Package cloud is the command cinch-cloud. It installs a GitHub Actions workflow that runs
// cinch, hands tasks to it through gh, and fetches the results.
package cloud

import (
	"github.com/spf13/cobra"

	"cinch/clients/cloud/job"
)

// Command is the root of the command line.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "cinch-cloud",
		Short: "Hand a task to GitHub Actions, and take the result",
		Long: `Hand a task to GitHub Actions, where cinch does it in autopilot and opens a pull request.
It needs GitHub's program gh, signed in, and the workflow that init writes.`,
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "cinch cloud"},
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(initCommand(), runCommand(), listCommand(), checkoutCommand(), job.Command())
	return root
}
