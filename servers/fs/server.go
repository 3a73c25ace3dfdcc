// Package fs is the MCP server that reads and edits files.
package fs

import (
	"embed"
	"errors"
	"fmt"
	iofs "io/fs"
	"os"
	"runtime/debug"

	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

//go:embed prompts
var prompts embed.FS

var (
	reads = serverkit.Behaviour{ReadOnly: true}
	edits = serverkit.Behaviour{Destructive: true, Traits: effect.Traits{Edits: true}}
)

// gcPercent is under Go's own, which would let a heap of a few files grow to 4 MB.
const gcPercent = 60

// Server returns the server.
func Server() serverkit.Server {
	return serverkit.Server{
		Name:    "fs",
		Summary: "Read and edit files, without damaging them",
		Prompts: prompts,
		Tools:   []serverkit.Tool{readFile, listDir, createFile, replaceString, multiReplace, applyPatch},
		Start: func() error {
			debug.SetGCPercent(gcPercent)
			if err := workspace.Recover(); err != nil {
				fmt.Fprintln(os.Stderr, "cinch-fs:", err)
			}
			return nil
		},
	}
}

// cannot words a file system error for the model.
func cannot(verb, name string, err error) error {
	switch {
	case errors.Is(err, iofs.ErrNotExist):
		return fmt.Errorf("%s does not exist. Look for it with file_search or list_dir.", name)
	case errors.Is(err, workspace.ErrFolder):
		return fmt.Errorf("%s is a folder. Use list_dir to see what is in it.", name)
	}
	return fmt.Errorf("Cannot %s %s: %w.", verb, name, workspace.Cause(err))
}
