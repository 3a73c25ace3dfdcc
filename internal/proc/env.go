// Package proc starts child processes with a deliberate environment, and ends
// them together with their descendants.
package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// AgentVariable is set for every command that an agent runs, to [AgentValue].
const AgentVariable = "CINCH_AGENT"

// Nesting is how many agents' commands lie above this process.
func Nesting() int {
	value := os.Getenv(AgentVariable)
	depth, _ := strconv.Atoi(value)
	return max(depth, min(1, len(value)))
}

// AgentValue is the [Nesting] of this process's commands.
func AgentValue() string { return strconv.Itoa(Nesting() + 1) }

// InputPrefix begins the name of each variable that gives an MCP server's input. Those
// are kept as close as model keys.
const InputPrefix = "CINCH_INPUT_"

// modelKeys are the variables that hold a model provider's credentials.
var modelKeys = []string{
	"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "OPENROUTER_API_KEY",
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY",
}

// addedKeys holds the names given to [AddKeys], in upper case.
var addedKeys sync.Map

// AddKeys makes more variables count as model keys from now on.
func AddKeys(names ...string) {
	isNew := false
	for _, name := range names {
		if !isKey(name) {
			addedKeys.Store(strings.ToUpper(name), true)
			isNew = true
		}
	}
	if isNew {
		HideKeys()
	}
}

func isKey(entry string) bool {
	_, isAdded := addedKeys.Load(nameOf(entry))
	return isAdded || slices.Contains(modelKeys, nameOf(entry)) || strings.HasPrefix(entry, InputPrefix)
}

// baseVariables are what any program needs in order to start.
var baseVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
	"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", AgentVariable,
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "USERNAME",
	"APPDATA", "LOCALAPPDATA", "PROGRAMFILES",
}

// EnvWithoutKeys is this process's environment, less the model keys.
func EnvWithoutKeys() []string {
	return slices.DeleteFunc(os.Environ(), isKey)
}

// BaseEnv is the part of this process's environment that a stranger may see.
func BaseEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return !slices.Contains(baseVariables, nameOf(entry)) })
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return strings.ToUpper(name)
}

// Sibling finds another binary of the suite: beside this one, else on PATH.
func Sibling(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if real, err := filepath.EvalSymlinks(self); err == nil {
		self = real
	}
	path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name))
	if err != nil {
		path, err = exec.LookPath(name)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is neither in %s nor on PATH; install all of cinch's binaries into one folder", name, filepath.Dir(self))
	}
	return path, err
}
