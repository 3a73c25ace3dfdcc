package proc

import (
	"os/exec"
	"strconv"
	"syscall"
)

// Detach gives cmd a process group of its own, which Ctrl-C does not reach.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// TerminateGroup ends a detached process and its descendants, since Windows
// has no gentler way. It reports whether the process was still there.
func TerminateGroup(leader int) bool {
	return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader)).Run() == nil
}

// KillGroup ends a detached process and its descendants.
func KillGroup(leader int) { TerminateGroup(leader) }

// GroupExists is false, since TerminateGroup leaves nothing to wait for.
func GroupExists(int) bool { return false }
