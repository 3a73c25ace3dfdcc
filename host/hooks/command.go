package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cinch/internal/config"
	"cinch/internal/proc"
	"cinch/internal/workspace"
)

// commandFor chooses among an entry's commands, and gives it its shell.
func commandFor(platform string, ws workspace.Workspace, d config.HookDefinition) (argv []string, err error) {
	if len(d.Commands()) == 0 {
		return nil, errors.New(`it has no "command"`)
	}
	own := map[string]string{"linux": cmp.Or(d.Linux, d.Bash), "darwin": cmp.Or(d.OSX, d.Bash), "windows": cmp.Or(d.Windows, d.PowerShell)}[platform]
	line := cmp.Or(own, d.Command)
	switch {
	case line == "":
		return nil, config.Unsupported("it has no command for " + platform)
	case own == "" && d.Args != nil:
		for _, word := range append([]string{d.Command}, d.Args...) {
			argv = append(argv, config.FillProjectDir(ws, word))
		}
		return argv, nil
	case platform == "windows" && d.Shell != "bash":
		return []string{"powershell.exe", "-NoProfile", "-NonInteractive", "-Command", line}, nil
	case d.Shell == "powershell":
		return []string{"pwsh", "-NoProfile", "-NonInteractive", "-Command", line}, nil
	}
	return []string{"bash", "-c", line}, nil
}

// variables matches ${NAME}, ${env:NAME}, ${NAME:-DEFAULT} and $NAME.
var variables = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{(?:env:)?(\w+)(?::-([^}]*))?\}|\$([A-Za-z_]\w*)`)
})

// environment fills in the entry's variables from what the hook would get anyway, so from no key.
func (h *hook) environment(dir string) []string {
	base := append(proc.EnvWithoutKeys(), "PWD="+dir, "CLAUDE_PROJECT_DIR="+h.ws.Dir, "workspaceFolder="+h.ws.Dir)
	lookUp := func(variable string) string {
		groups := variables().FindStringSubmatch(variable)
		if groups[3] != "" && !h.isCopilots {
			return variable
		}
		for _, entry := range slices.Backward(base) {
			if value, ok := strings.CutPrefix(entry, groups[1]+groups[3]+"="); ok {
				return cmp.Or(value, groups[2])
			}
		}
		return groups[2]
	}
	env := slices.Clone(base)
	for name, value := range h.Env {
		if value != nil {
			env = append(env, name+"="+variables().ReplaceAllStringFunc(fmt.Sprint(value), lookUp))
		}
	}
	return append(env, proc.AgentVariable+"="+proc.AgentValue())
}
