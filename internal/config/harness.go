package config

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/workspace"
)

//go:embed harnesses.jsonc
var builtInHarnesses []byte

// A Harness is another agent, which speaks the Agent Client Protocol on stdio.
type Harness struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Mode is the id of the mode in which it asks before it acts.
	Mode  string `json:"mode,omitempty"`
	Model string `json:"model,omitempty"`
	// OwnFiles keeps cinch from offering to read and write files for it.
	OwnFiles *bool `json:"ownFiles,omitempty"`
	// RunningTokens means that it counts the tokens of its session rather than of a turn.
	RunningTokens *bool `json:"runningTokens,omitempty"`
}

func (h Harness) over(base Harness) Harness {
	if h.Args == nil {
		h.Args = base.Args
	}
	return Harness{
		cmp.Or(h.Command, base.Command), h.Args, mergeMaps(h.Env, base.Env, replace), cmp.Or(h.Mode, base.Mode), h.Model,
		cmp.Or(h.OwnFiles, base.OwnFiles, new(false)), cmp.Or(h.RunningTokens, base.RunningTokens, new(false)),
	}
}

// Harness lays an entry of the settings over the built-in one of its name, and says how to start it.
func (l *Loader) Harness(name string, s Settings) (h Harness, launch Launch, err error) {
	var builtIn map[string]Harness
	if err := (file{path: "harnesses.jsonc", text: builtInHarnesses}).decode(&builtIn, noUnknownKeys); err != nil {
		return h, launch, err
	}
	all := mergeMaps(s.Harnesses, builtIn, replace)
	if _, isKnown := all[name]; !isKnown {
		return h, launch, cli.Usagef(`there is no harness %q; there are: %s. Add yours to "harnesses" in settings.json; a project's needs 'cinch trust'`,
			name, strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	}
	if h = all[name].over(builtIn[name]); h.Command == "" {
		return h, launch, fmt.Errorf(`the harness %s needs a "command"`, name)
	}
	if launch, err = h.launch(l.ws); err != nil {
		err = fmt.Errorf("the harness %s cannot be started: %w", name, err)
	}
	return h, launch, err
}

func (h Harness) launch(ws workspace.Workspace) (Launch, error) {
	definition := Definition{Command: h.Command, Args: h.Args, Env: map[string]any{}}
	for variable, value := range h.Env {
		definition.Env[variable] = value
	}
	return definition.launch(ws, nil)
}

// harnessScripts lists the workspace files that some entries name.
func harnessScripts(ws workspace.Workspace, entries map[string]Harness) (files []string) {
	for name, entry := range entries {
		entry.Command = cmp.Or(entry.Command, name) // it may only add to a built-in one
		if launch, err := entry.launch(ws); err == nil {
			files = union(files, namedFiles(ws, Server{Launch: launch}))
		}
	}
	return files
}
