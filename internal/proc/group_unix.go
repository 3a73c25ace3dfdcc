//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// Detach makes cmd the leader of a new session and process group. It then has
// no controlling terminal: it cannot prompt there, and Ctrl-C does not reach it.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}

// TerminateGroup asks the group of a detached process to end. It reports
// whether the group had any member left.
func TerminateGroup(leader int) bool { return syscall.Kill(-leader, syscall.SIGTERM) == nil }

// KillGroup ends the group of a detached process.
func KillGroup(leader int) { _ = syscall.Kill(-leader, syscall.SIGKILL) }

// GroupExists reports whether the group of a detached process has any member.
func GroupExists(leader int) bool { return syscall.Kill(-leader, 0) == nil }
