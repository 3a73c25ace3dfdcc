package lsp

import (
	"fmt"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/policy"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/servers/lsp/langserver"
)

// A view decides what a caller may see of the files that a server names.
type view struct {
	ws    workspace.Workspace
	guard policy.Guard
	// named holds the files whose reading the call has had approved.
	named map[string]bool
	// texts holds the files read so far; an unreadable one is empty.
	texts map[string]*langserver.Text
	seen  map[string]sight
	// judged holds where a path led when it was looked at, which is what is then read.
	judged map[string]string
}

// A sight is how much of a file may be shown.
type sight int

const (
	nothing sight = iota
	onlyPlace
	content
)

func newView(call *serverkit.Call, named ...string) *view {
	v := &view{call.Workspace, call.Guard(), map[string]bool{}, map[string]*langserver.Text{}, map[string]sight{}, map[string]string{}}
	for _, path := range named {
		v.named[path] = true
	}
	return v
}

func (v *view) sees(name string) sight {
	s, known := v.seen[name]
	if known || name == "" {
		return s
	}
	switch path, err := v.ws.Resolve(name); {
	case err != nil:
	case v.named[path.Real] || v.guard.Shows(path):
		s, v.judged[name] = content, path.Real
	case !v.guard.Hides(path.Real) && !v.guard.Hides(name):
		s = onlyPlace
	}
	v.seen[name] = s
	return s
}

// unguarded returns the files that may be named to the caller.
func (v *view) unguarded(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !v.named[path] && v.guard.Hides(path) })
}

// text is empty unless the caller sees the file's content.
func (v *view) text(path string) *langserver.Text {
	if v.texts[path] == nil {
		if v.texts[path] = new(langserver.Text); v.sees(path) == content {
			if text, err := langserver.ReadText(v.judged[path]); err == nil {
				v.texts[path] = text
			}
		}
	}
	return v.texts[path]
}

// adopt takes the texts of files that the caller sees, so that positions are read in what they were found in.
func (v *view) adopt(texts map[string]*langserver.Text) {
	for path, text := range texts {
		v.seen[path], v.texts[path] = content, text
	}
}

func (v *view) name(path string) string { return workspace.Spell(v.ws.Name(path)) }

func (v *view) folder(dir string) string {
	if dir == v.ws.Dir {
		return "./"
	}
	return v.name(dir) + "/"
}

// names lists the first few of some files.
func (v *view) names(paths []string) string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = v.name(path)
	}
	return firstFew(names, ", ")
}

func firstFew(items []string, separator string) string {
	const few = 5
	if len(items) <= few {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:few], separator), len(items)-few)
}

func remark(format string, args ...any) string {
	return "[" + cli.OneLine(fmt.Sprintf(format, args...), 1000) + "]"
}

func distinct(lines []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(lines, func(line string) (isRepeat bool) {
		isRepeat, seen[line] = seen[line], true
		return isRepeat
	})
}

// fit returns the first lines that fit in a number of bytes.
func fit(lines []string, room int) []string {
	for i, line := range lines {
		if room -= len(line) + 1; room < 0 {
			return lines[:i]
		}
	}
	return lines
}
