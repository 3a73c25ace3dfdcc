//go:build unix

package harness

import (
	"os/exec"
	"strconv"

	"cinch/internal/proc"
)

// guard ends a process group if the host is killed, until it is dismissed. An agent
// must not work on unwatched, and need not notice that its input has closed.
func guard(leader int) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"`, "cinch-guard", strconv.Itoa(leader))
	cmd.Dir, cmd.Env = "/", proc.BaseEnv()
	proc.Detach(cmd)
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
