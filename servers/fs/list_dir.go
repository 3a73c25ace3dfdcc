package fs

import (
	"context"
	"errors"
	"fmt"
	iofs "io/fs"
	"os"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

const maxIgnoredBytes = 2000

type listDirArgs struct {
	Path string `json:"path"`
}

var listDir = serverkit.NewTool(serverkit.Spec{Name: "list_dir", Title: "List folder", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args listDirArgs) (serverkit.Plan, error) {
		if args.Path == "" {
			args.Path = "."
		}
		path, err := call.Workspace.ResolveToRead(args.Path)
		return serverkit.Plan{
			Effects: []effect.Effect{path.Effect(effect.Read)},
			Run: func(context.Context) (serverkit.Step, error) {
				entries, err := list(call.Workspace, path)
				if err != nil {
					return nil, cannot("list", call.Workspace.Name(path.Real), err)
				}
				return serverkit.Result{Text: formatListing(entries)}, nil
			},
		}, err
	})

func list(ws workspace.Workspace, path workspace.Path) ([]workspace.Entry, error) {
	if err := path.Verify(); err != nil {
		return nil, err
	}
	info, err := os.Lstat(path.Real)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errors.New("it is not a folder. Use read_file")
	}
	listing, err := ws.Folder(path.Real).List()
	return listing.Entries, err
}

func formatListing(entries []workspace.Entry) string {
	var lines, ignored []string
	size, cut := 0, 0
	for _, entry := range entries {
		name := workspace.Spell(entry.Name())
		if entry.Type.IsDir() || entry.Type&iofs.ModeSymlink != 0 && workspace.IsFolder(entry.Path) {
			name += "/"
		}
		switch size += len(name) + 1; {
		case entry.Ignored:
			ignored, size = append(ignored, name), size-len(name)-1
		case size > serverkit.ResultBudget-maxIgnoredBytes:
			cut++
		default:
			lines = append(lines, name)
		}
	}
	if cut > 0 {
		lines = append(lines, fmt.Sprintf("[%d more entries are not shown. Use file_search with a pattern.]", cut))
	}
	if len(ignored) > 0 {
		lines = append(lines, "[Ignored by git: "+cli.OneLine(strings.Join(ignored, ", "), maxIgnoredBytes)+"]")
	}
	if len(lines) == 0 {
		return "[The folder is empty.]"
	}
	return strings.Join(lines, "\n")
}
