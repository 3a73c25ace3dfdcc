package memory

import (
	"os/exec"

	"golang.org/x/sys/windows"
)

const defaultEditor = "notepad"

func editorCommand(editor, file string) *exec.Cmd {
	words, _ := windows.DecomposeCommandLine(editor) // it fails only on a NUL, which no variable holds
	return exec.Command(words[0], append(words[1:], file)...)
}
