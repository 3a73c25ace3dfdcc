package custom

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Limits on a glob, which keep matching it cheap.
const (
	maxGlobBytes    = 1024
	maxGroups       = 4
	maxAlternatives = 256
)

// A glob tests lower-case paths.
type glob struct {
	pattern string
	// ending is the plain text that ends every match, and rules out most paths cheaply.
	ending string
	// isOfName means that only a path's last element matters.
	isOfName bool
}

// compileGlob returns a glob that matches at any depth, unless it is anchored by / or ./.
func compileGlob(written string) glob {
	pattern := strings.ReplaceAll(strings.ToLower(written), "**.", "**/*.")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	g := glob{ending: pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]}
	switch rest := strings.TrimPrefix(pattern, "**/"); {
	case strings.HasPrefix(pattern, "/"), strings.HasPrefix(pattern, "./"):
		g.pattern = strings.TrimPrefix(pattern, ".")
	case strings.Contains(rest, "/"):
		g.pattern = "**/" + rest
	default:
		g.pattern, g.isOfName = rest, true
	}
	return g
}

func (g glob) matches(rel, absolute string) bool {
	switch {
	case !strings.HasSuffix(rel, g.ending):
		return false
	case g.isOfName:
		return doublestar.MatchUnvalidated(g.pattern, path.Base(rel))
	case g.pattern[0] == '/':
		return doublestar.MatchUnvalidated(g.pattern[1:], rel) || doublestar.MatchUnvalidated(g.pattern, absolute)
	}
	return doublestar.MatchUnvalidated(g.pattern, rel)
}

// isTame reports whether a pattern is valid and within the limits.
func isTame(glob string) bool {
	alternatives := 1
	for group := range strings.SplitSeq(glob, "{") {
		if alternatives *= 1 + strings.Count(group, ","); alternatives > maxAlternatives {
			return false
		}
	}
	return len(glob) <= maxGlobBytes && strings.Count(glob, "{") <= maxGroups && doublestar.ValidatePattern(glob)
}
