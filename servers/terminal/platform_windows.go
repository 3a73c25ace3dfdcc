package terminal

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

const (
	printFolder = "pwd -W"
	// maxInlineBytes is 0, since Git Bash parses its command line in a way of its own.
	maxInlineBytes = 0
)

// findShell looks beside git, since the bash on PATH is usually WSL's.
var findShell = sync.OnceValue(func() interpreter {
	git, _ := exec.LookPath("git")
	for _, dir := range []string{filepath.Join(git, "..", ".."), filepath.Join(os.Getenv("ProgramFiles"), "Git")} {
		if path, err := exec.LookPath(filepath.Join(dir, "bin", "bash.exe")); err == nil && filepath.IsAbs(path) {
			return bash(path)
		}
	}
	return interpreter{argv: []string{"powershell.exe", "-NoProfile", "-NonInteractive"}, doubt: "would run in PowerShell, which cannot be analysed"}
})

func attachTerminal(*exec.Cmd) (outer, inner *os.File, err error) {
	return nil, nil, errors.New("interactive jobs do not exist on Windows")
}

func terminalMode(*os.File) (silent, raw bool) { return false, false }

func describeExit(state *os.ProcessState) (text string, status int) {
	return fmt.Sprintf("exited with status %d", state.ExitCode()), state.ExitCode()
}
