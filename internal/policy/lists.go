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
	// nameOnly means that it is matched against the last element of a path.
	nameOnly bool
	// literal is the longest plain part. Its pairs rule out most paths cheaply.
	literal string
	pairs   pairSet
}

// A pairSet has a bit for the hash of every two neighbouring bytes of a text.
type pairSet [2]uint64

func pairsOf(text string) (set pairSet) {
	for i := 1; i < len(text); i++ {
		hash := text[i-1]*37 + text[i]*11
		set[hash>>6&1] |= 1 << (hash & 63)
	}
	return set
}

func (s pairSet) holds(other pairSet) bool { return other[0]&^s[0]|other[1]&^s[1] == 0 }

// loadPathList returns a test for a built-in list, in which the last match wins.
func loadPathList(name string) func(path string) bool {
	patterns := sync.OnceValue(func() (patterns []listPattern) {
		for _, line := range listLines(name) {
			glob, exception := strings.CutPrefix(strings.ToLower(line), "!")
			parts := strings.FieldsFunc(glob, func(r rune) bool { return strings.ContainsRune("*/[]", r) })
			literal := slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) })
			nameOnly := !strings.Contains(glob, "/")
			if !nameOnly {
				glob = "**/" + glob
			}
			patterns = append(patterns, listPattern{glob, exception, nameOnly, literal, pairsOf(literal)})
		}
		return patterns
	})
	return func(path string) bool {
		path = strings.ToLower(filepath.ToSlash(path))
		name := path[strings.LastIndexByte(path, '/')+1:]
		pathPairs, namePairs, list := pairsOf(path), pairsOf(name), patterns()
		for i := len(list) - 1; i >= 0; i-- {
			pattern, subject, pairs := &list[i], path, pathPairs
			if pattern.nameOnly {
				subject, pairs = name, namePairs
			}
			if pairs.holds(pattern.pairs) && strings.Contains(subject, pattern.literal) && doublestar.MatchUnvalidated(pattern.glob, subject) {
				return !pattern.exception
			}
		}
		return false
	}
}
