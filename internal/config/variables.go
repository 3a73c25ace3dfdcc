package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cinch/internal/xdg"
)

// expand replaces the ${...} variables of both mcp.json dialects. A bare $NAME
// is plain text.
func expand(text, workspaceDir string) (string, error) {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + text, nil
		}
		value, err := variable(name, workspaceDir)
		if err != nil {
			return out.String() + text, err
		}
		out.WriteString(before + value)
		text = after
	}
}

func variable(name, workspaceDir string) (string, error) {
	switch name {
	case "workspaceFolder", "cwd":
		return workspaceDir, nil
	case "workspaceFolderBasename":
		return filepath.Base(workspaceDir), nil
	case "userHome":
		return xdg.Home(), nil
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	}
	key, fallback, hasFallback := strings.Cut(strings.TrimPrefix(name, "env:"), ":-")
	value, isSet := os.LookupEnv(key)
	switch {
	case strings.Contains(key, ":"):
		return "", fmt.Errorf("cinch cannot fill in ${%s}; use ${env:NAME}", name)
	case value == "" && hasFallback:
		return fallback, nil
	case !isSet:
		return "", fmt.Errorf("it uses ${%s}, but %s is not set", name, key)
	}
	return value, nil
}
