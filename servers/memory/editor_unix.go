//go:build unix

package memory

import "os/exec"

const defaultEditor = "vi"

// editorCommand lets the shell read the editor's words, as git does.
func editorCommand(editor, file string) *exec.Cmd {
	return exec.Command("sh", "-c", editor+` "$1"`, "sh", file)
}
