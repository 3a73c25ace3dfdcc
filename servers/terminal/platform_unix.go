//go:build unix

package terminal

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	printFolder = "pwd -P"
	// maxInlineBytes is under Linux's limit on one argument.
	maxInlineBytes = 100 << 10
)

var findShell = sync.OnceValue(func() interpreter {
	if path, err := exec.LookPath("bash"); err == nil {
		return bash(path)
	}
	return interpreter{argv: []string{"/bin/sh"}, isPOSIX: true, doubt: "would run in sh, as bash is not installed"}
})

// attachTerminal makes a new pseudo-terminal the command's own. The caller
// closes inner once the command has started.
func attachTerminal(cmd *exec.Cmd) (outer, inner *os.File, err error) {
	if outer, inner, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	_ = pty.Setsize(outer, &pty.Winsize{Rows: 50, Cols: 200})
	cmd.Stdin, cmd.SysProcAttr = inner, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	// The library leaves it blocking, where no deadline applies.
	descriptor, err := unix.FcntlInt(outer.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if outer.Close(); err == nil {
		err = unix.SetNonblock(descriptor, true)
	}
	return os.NewFile(uintptr(descriptor), "terminal"), inner, err
}

// terminalMode says whether a program has turned off the echo, as for a
// password, or line editing, as a REPL does.
func terminalMode(terminal *os.File) (silent, raw bool) {
	if conn, err := terminal.SyscallConn(); err == nil {
		_ = conn.Control(func(descriptor uintptr) {
			if mode, err := unix.IoctlGetTermios(int(descriptor), getTermios); err == nil {
				silent, raw = mode.Lflag&unix.ECHO == 0, mode.Lflag&unix.ICANON == 0
			}
		})
	}
	return silent, raw
}

func describeExit(state *os.ProcessState) (text string, status int) {
	if wait, ok := state.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return "was ended by " + unix.SignalName(wait.Signal()), 128 + int(wait.Signal())
	}
	return fmt.Sprintf("exited with status %d", state.ExitCode()), state.ExitCode()
}
