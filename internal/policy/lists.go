package policy

import (
	"embed"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

//go:embed lists/*.txt
var lists embed.FS

var (
	sensitiveFiles = loadPathList("sensitive")
	steeringFiles  = loadPathList("steering")
	buildFiles     = loadPathList("build")
)

func listLines(name string) []string {
	data, err := lists.ReadFile("lists/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

type listPattern struct {
	glob      string
	exception bool
	// literal is the longest plain part, which rules out most paths cheaply.
	literal string
}

// loadPathList returns a test for a built-in list, in which the last match wins.
func loadPathList(name string) func(path string) bool {
	patterns := sync.OnceValue(func() (patterns []listPattern) {
		for _, line := range listLines(name) {
			glob, exception := strings.CutPrefix(strings.ToLower(line), "!")
			parts := strings.FieldsFunc(glob, func(r rune) bool { return strings.ContainsRune("*/[]", r) })
			literal := slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) })
			patterns = append(patterns, listPattern{"**/" + glob, exception, literal})
		}
		return patterns
	})
	return func(path string) bool {
		path = strings.ToLower(filepath.ToSlash(path))
		for _, pattern := range slices.Backward(patterns()) {
			if strings.Contains(path, pattern.literal) && doublestar.MatchUnvalidated(pattern.glob, path) {
				return !pattern.exception
			}
		}
		return false
	}
}
