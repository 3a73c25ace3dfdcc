//go:build unix

package mcpclient

import (
	"os/exec"
	"strconv"

	"cinch/internal/proc"
)

// guardScript waits for its input to end, as it does when the host dies.
const guardScript = `read -r line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"`

// guard ends a process group if the host is killed, until it is dismissed. Not
// every server exits when its input closes, and Linux's parent-death signal
// would reach only the launcher of one that is started through npx or uvx.
func guard(leader int) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "cinch-guard", strconv.Itoa(leader))
	cmd.Dir, cmd.Env = "/", proc.BaseEnv()
	proc.Detach(cmd)
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {} // the server still sees its input close
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
