package semantic

import (
	"slices"
	"strings"
)

// A place is what a file's path says of it.
type place struct {
	// subject is its name without extensions.
	subject string
	folders []string
	// isEntry means that the file stands for its folder, and has taken that one's place.
	isEntry  bool
	isHeader bool
}

var entryNames = []string{"index", "mod", "init", "__init__"}

// placeOf takes a path from the top of a tree.
func placeOf(name string) place {
	p := place{folders: strings.Split(name, "/"), isHeader: strings.HasSuffix(name, ".h") || strings.HasSuffix(name, ".d.ts")}
	last := len(p.folders) - 1
	p.subject, _, _ = strings.Cut(strings.TrimPrefix(p.folders[last], "."), ".")
	if p.isEntry = slices.Contains(entryNames, p.subject); p.isEntry && last > 0 {
		last--
		p.subject = p.folders[last]
	}
	p.folders = p.folders[:last]
	return p
}

func (p place) parent() string {
	if len(p.folders) == 0 {
		return ""
	}
	return p.folders[len(p.folders)-1]
}
