package langserver

import (
	"os/exec"
	"syscall"
)

// endWithParent has the kernel end a server even if this process is killed.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL }
