//go:build !linux

package langserver

import "os/exec"

// endWithParent leaves it to the server, which sees its input end and knows this process's id.
func endWithParent(*exec.Cmd) {}
