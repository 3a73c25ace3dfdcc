package changes

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cinch/host/changes/tree"
	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// A gap is something that undo cannot bring back. Without a path it is a whole kind of thing.
type gap struct {
	path string
	kind tree.Kind
}

// missing is the kind of gap whose content was captured, and is gone.
const missing = tree.File

func gapOf(c tree.Change) gap {
	if c.Before.Captured() {
		return gap{c.Path, c.After.Kind}
	}
	return gap{c.Path, c.Before.Kind}
}

func (g gap) reason() string {
	switch g.kind {
	case tree.Ignored:
		return "ignored"
	case tree.Oversized:
		return fmt.Sprintf("over %d MiB", tree.MaxFileBytes>>20)
	case tree.Unreadable:
		return "not readable"
	case tree.NoRoom:
		return "the checkpoint store is full"
	case tree.Special:
		return "a pipe, socket or device"
	case tree.GitData:
		return "git's own data, such as commits and the index"
	case tree.Outside:
		return "outside the workspace"
	}
	return "no longer stored: it was evicted from the checkpoint store, or pruned by git"
}

// foresee returns the gaps that effects are known to meet. Only a thorough look walks folders
// and reads commands; what the other misses is found when the call ends, or is routine.
func foresee(ws workspace.Workspace, effects []effect.Effect, thorough bool) (gaps []gap) {
	scans := needsScan(effects)
	if scans && len(ws.Roots) == 0 && effect.MayWrite(effects) {
		return []gap{{kind: tree.Outside}}
	}
	for _, e := range effects {
		root := ws.RootOf(e.Path)
		switch {
		case e.Kind == effect.Exec && thorough:
			gaps = append(gaps, gitGaps(e.Script)...)
		case e.Kind != effect.Write || e.Path == "" || e.Reach != "":
		case tree.InGitData(e.Path):
			gaps = append(gaps, gap{e.Path, tree.GitData})
		case !scans:
			if info, err := os.Lstat(e.Path); err == nil && info.Size() > tree.MaxFileBytes {
				gaps = append(gaps, gap{e.Path, tree.Oversized})
			}
		case root == "":
			gaps = append(gaps, gap{e.Path, tree.Outside})
		case thorough && (e.Change == effect.Delete || !workspace.IsFolder(e.Path)):
			for _, c := range tree.Gaps(context.Background(), root, e.Path) {
				gaps = append(gaps, gapOf(c))
			}
		}
	}
	return gaps
}

func gitGaps(script *effect.Script) (gaps []gap) {
	for _, c := range script.Commands {
		if c.ReadOnly || len(c.Words) == 0 || c.Words[0] != "git" {
			continue
		}
		takesIgnored := func(word string) bool {
			return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.ContainsAny(word, "xX")
		}
		if !slices.Contains(c.Words, "clean") {
			gaps = append(gaps, gap{kind: tree.GitData})
		} else if slices.ContainsFunc(c.Words, takesIgnored) {
			gaps = append(gaps, gap{kind: tree.Ignored})
		}
	}
	return gaps
}

func sayUncovered(ws workspace.Workspace, gaps []gap) string {
	if len(gaps) == 0 {
		return ""
	}
	return "Undo does not cover " + strings.Join(sayGaps(ws, gaps), "; ") + "."
}

// sayGaps returns a phrase for each kind.
func sayGaps(ws workspace.Workspace, gaps []gap) (phrases []string) {
	var kinds []tree.Kind
	names := map[tree.Kind][]string{}
	for _, g := range gaps {
		if !slices.Contains(kinds, g.kind) {
			kinds = append(kinds, g.kind)
		}
		if g.path != "" {
			names[g.kind] = append(names[g.kind], spell(ws, g.path))
		}
	}
	for _, kind := range kinds {
		switch reason := (gap{kind: kind}).reason(); {
		case len(names[kind]) > 0:
			phrases = append(phrases, fmt.Sprintf("%s (%s)", some(names[kind]), reason))
		case kind == tree.GitData:
			phrases = append(phrases, reason)
		case kind == tree.NoRoom:
			phrases = append(phrases, "some files, since "+reason)
		default:
			phrases = append(phrases, "what is "+reason)
		}
	}
	return phrases
}

func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// spell names a path for a terminal.
func spell(ws workspace.Workspace, path string) string {
	if name := ws.Name(path); !utf8.ValidString(name) {
		return strconv.Quote(name)
	}
	return cli.Printable(workspace.Spell(ws.Name(path)))
}
