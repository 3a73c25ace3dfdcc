package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// respell finds the entry that a missing path inside the workspace stands for.
// Models retype names, and lose decomposed accents and odd spaces on the way.
// A name that fits several entries is left as it is.
func (w Workspace) respell(path string) string {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if _, err := os.Lstat(path); err == nil || !w.Contains(dir) {
		return path
	}
	dir = w.respell(dir)
	if !strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || r > unicode.MaxASCII }) {
		return filepath.Join(dir, name)
	}
	entries, _ := os.ReadDir(dir)
	var alike []string
	for _, entry := range entries {
		if plainName(entry.Name()) == plainName(name) {
			alike = append(alike, entry.Name())
		}
	}
	if len(alike) == 1 {
		name = alike[0]
	}
	return filepath.Join(dir, name)
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, norm.NFC.String(name))
}
