package cloud

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
)

const workflowName, workflowPath = "cinch.yml", ".github/workflows/" + workflowName

var (
	//go:embed cinch.yml
	workflow []byte
	//go:embed setup.txt
	setup string
)

func initCommand() *cobra.Command {
	var onlyPrints bool
	cmd := &cobra.Command{
		Use: "init", Short: "Write the workflow, and say what to set on GitHub", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if onlyPrints {
				_, err := os.Stdout.Write(workflow)
				return err
			}
			state, err := install()
			if err != nil {
				return err
			}
			return cli.Println(workflowPath + " " + state + ".\n\n" + strings.TrimSpace(setup))
		},
	}
	cmd.Flags().BoolVar(&onlyPrints, "print", false, "print the workflow instead, to compare it with yours")
	return cmd
}

// install replaces no file, and follows no link out of the repository.
func install() (state string, err error) {
	local, err := localRepo()
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(local.Root)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(workflowPath), 0o755); err != nil {
		return "", err
	}
	file, err := root.OpenFile(workflowPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		if old, _ := root.ReadFile(workflowPath); bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), workflow) {
			return "is up to date", nil
		}
		return "", fmt.Errorf("%s exists and differs, so it is left alone; 'cinch cloud init --print' shows this version's", workflowPath)
	} else if err != nil {
		return "", err
	}
	_, err = file.Write(workflow)
	return "is written", cmp.Or(err, file.Close())
}
