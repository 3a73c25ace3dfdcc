package prompt

import (
	"cmp"
	"fmt"
	"strings"

	"cinch/internal/policy"
	"cinch/internal/workspace"
)

const (
	maxTreeBytes = 1500
	// maxLineBytes keeps one crowded folder from taking the whole budget.
	maxLineBytes = 400
	maxFolders   = 100
)

// fileTree lists a folder per line, breadth first, so that the budget goes to
// the top of the tree. It leaves out dotfiles and what git ignores.
func fileTree(ws workspace.Workspace, guard policy.Guard) string {
	if len(ws.Roots) == 0 {
		return "(not listed: this folder is not a project)"
	}
	var lines []string
	queue, size := []workspace.Entry{ws.Folder(ws.Dir)}, 0
	for i := 0; i < len(queue) && i < maxFolders; i++ {
		listing, _ := queue[i].List() // what cannot be listed is left out
		line, omitted := "", 0
		for _, entry := range listing.Entries {
			name := workspace.Spell(entry.Name())
			if entry.Type.IsDir() {
				name += "/"
			}
			switch {
			case entry.Ignored || name[0] == '.':
			case len(line)+len(name) > maxLineBytes:
				omitted++
			case !guard.Hides(entry.Path):
				if line += ", " + name; entry.Type.IsDir() {
					queue = append(queue, entry)
				}
			}
		}
		if omitted > 0 {
			line += fmt.Sprintf(", [%d more]", omitted)
		}
		if line != "" {
			line = workspace.Spell(ws.Name(queue[i].Path)) + "/:" + line[1:]
			if size += len(line); size > maxTreeBytes {
				return strings.Join(append(lines, "[The other folders are not listed.]"), "\n")
			}
			lines = append(lines, line)
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "(none)")
}
