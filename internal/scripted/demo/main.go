// Command demo has cinch fix a bug in a temporary copy of a small project. The
// servers, the policy and the test run are real; the model is a script.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/txtar"

	"cinch/internal/scripted"
)

var (
	//go:embed project.txtar
	project []byte
	//go:embed model.jsonc
	script []byte
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-TO-CINCH")
		os.Exit(2)
	}
	if err := demo(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(cinch string) error {
	cinch, err := filepath.Abs(cinch)
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "cinch-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	dir := filepath.Join(temp, "project")
	if err := txtar.Write(txtar.Parse(project), dir); err != nil {
		return err
	}
	model, err := scripted.Start(script)
	if err != nil {
		return err
	}
	defer model.Close()

	// The user's own settings and sessions stay out of it.
	env := append(os.Environ(), "CINCH_MODEL=scripted", "OPENAI_API_KEY=", "OPENAI_BASE_URL="+model.URL,
		"XDG_CONFIG_HOME="+filepath.Join(temp, "config"), "XDG_STATE_HOME="+filepath.Join(temp, "state"))
	run := func(heading string, argv ...string) error {
		fmt.Print(heading)
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, os.Stdout, os.Stdout
		return cmd.Run()
	}
	fmt.Println("The model in this demo is scripted. The servers, the policy, the edit and the tests are real.")
	return errors.Join(
		run("", "git", "init", "--quiet"),
		run("", "git", "add", "."),
		run("\n$ cinch run --allow 'exec:go test' 'fix the failing test'\n", cinch, "run", "--allow", "exec:go test", "fix the failing test"),
		run("\n$ git diff\n", "git", "--no-pager", "diff"),
		run("\n$ go test ./...\n", "go", "test", "./..."),
	)
}
