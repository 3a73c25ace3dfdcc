//go:build unix

package proc

import (
	"os/exec"
	"strconv"
)

// guardScript waits for its input to end, as it does when this process dies.
const guardScript = `read -r line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"`

// Guard ends a process group if this process is killed, until it is dismissed. Not
// every program exits when its input closes, and Linux's parent-death signal
// would reach only the launcher of one that is started through npx or uvx.
func Guard(leader int) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "cinch-guard", strconv.Itoa(leader))
	cmd.Dir, cmd.Env = "/", BaseEnv()
	Detach(cmd)
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {} // the program still sees its input close
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
