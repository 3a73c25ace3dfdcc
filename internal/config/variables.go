package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cinch/internal/xdg"
)

// An expander replaces the ${...} variables of both mcp.json dialects. It keeps
// the first error, and the secrets that it has filled in.
type expander struct {
	workspaceDir string
	inputs       map[string]string

	secrets secrets
	err     error
}

func (x *expander) fail(err error) { x.err = cmp.Or(x.err, err) }

// expand leaves a bare $NAME alone, and does not look into what it fills in.
func (x *expander) expand(text string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		name, after, closed := cutClosingBrace(rest)
		if !closed {
			if strings.Contains(rest, "}") {
				x.fail(errors.New("one of its ${...} variables lacks the closing brace"))
			}
			return out.String() + text
		}
		out.WriteString(before + x.variable(name))
		text = after
	}
}

// cutClosingBrace passes over pairs of braces, as in ${A:-${HOME}/x}.
func cutClosingBrace(text string) (inside, after string, found bool) {
	const maxNesting = 16 // bounds the recursion into defaults
	depth := 0
	for i, r := range text {
		switch {
		case depth > maxNesting:
			return "", "", false
		case r == '{':
			depth++
		case r == '}' && depth == 0:
			return text[:i], text[i+1:], true
		case r == '}':
			depth--
		}
	}
	return "", "", false
}

func (x *expander) variable(name string) string {
	switch folder := filepath.Base(x.workspaceDir); name {
	case "workspaceFolder", "workspaceFolder:" + folder, "workspaceRoot", "cwd":
		return x.workspaceDir
	case "workspaceFolderBasename":
		return folder
	case "userHome":
		return xdg.Home()
	case "pathSeparator", "/":
		return string(filepath.Separator)
	}
	asWritten := "${" + name + "}"
	if id, isInput := strings.CutPrefix(name, "input:"); isInput && !strings.Contains(id, "{") {
		value, isGiven := x.inputs[id]
		if !isGiven {
			return asWritten
		}
		x.secrets.note(id, value)
		return value
	}
	key, fallback, hasFallback := strings.Cut(strings.TrimPrefix(name, "env:"), ":-")
	value, isSet := os.LookupEnv(key)
	switch {
	case strings.Contains(key, ":"):
		x.fail(fmt.Errorf("cinch cannot fill in %s; use ${env:NAME} or ${input:ID}", asWritten))
		return asWritten
	case value == "" && hasFallback:
		value = x.expand(fallback)
	case !isSet:
		x.fail(fmt.Errorf("it uses %s, but %s is not set", asWritten, key))
		return asWritten
	}
	x.secrets.note(key, value)
	return value
}
