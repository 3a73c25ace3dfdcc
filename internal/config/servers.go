package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cinch"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const defaultsSource = "the default mcp.json"

// projectServerFiles are a project's server lists, from the weakest to the strongest.
var projectServerFiles = []string{"mcp.json", ".vscode/mcp.json", ".mcp.json"}

// A Server says how to start an MCP server. Its variables are expanded.
type Server struct {
	Name, Source string
	Command      string
	Args, Env    []string
	Dir          string
	// Tools, if not nil, lists the only tools to offer.
	Tools []string
	// Err says why the entry cannot be started.
	Err error `json:"-"`
}

// Bundled reports whether the server is one of cinch's own binaries.
func (s Server) Bundled() bool { return strings.HasPrefix(filepath.Base(s.Command), "cinch-") }

// serversFile is the format of an mcp.json.
type serversFile struct {
	Defaults   *bool                  `json:"defaults"`
	Servers    map[string]serverEntry `json:"servers"`
	MCPServers map[string]serverEntry `json:"mcpServers"`
}

type serverEntry struct {
	launch
	Disabled bool     `json:"disabled"`
	Tools    []string `json:"tools"`
	source   string
}

// launch is the part of an entry that decides what runs, and so needs trust.
type launch struct {
	Command string         `json:"command,omitempty"`
	Args    []string       `json:"args,omitempty"`
	Env     map[string]any `json:"env,omitempty"`
	EnvFile string         `json:"envFile,omitempty"`
	Cwd     string         `json:"cwd,omitempty"`
	URL     string         `json:"url,omitempty"`
}

func (l launch) startsSomething() bool { return l.Command != "" || l.URL != "" }

// Servers merges the default servers, the user's and the project's by name. A
// file given by a flag replaces them all, and is trusted.
func (l *Loader) Servers(flagFile string) ([]Server, error) {
	set := serverSet{}
	paths := []string{flagFile}
	if flagFile == "" {
		if err := l.merge(set, file{defaultsSource, cinch.DefaultServers}, false); err != nil {
			return nil, err
		}
		paths = []string{filepath.Join(xdg.Config(), "mcp.json")}
		for _, name := range projectServerFiles {
			paths = append(paths, filepath.Join(l.ws.Dir, name))
		}
	}
	for i, path := range paths {
		f, err := readFile(path)
		if err == nil && f.text == nil && flagFile != "" {
			err = fmt.Errorf("%s, given with --mcp-config, is missing or empty", path)
		}
		if err == nil {
			err = l.merge(set, f, i > 0)
		}
		if err != nil {
			return nil, err
		}
	}
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if entry := set[name]; !entry.Disabled {
			servers = append(servers, entry.server(name, l.ws))
		}
	}
	return servers, nil
}

type serverSet map[string]serverEntry

func (l *Loader) merge(set serverSet, f file, isProject bool) error {
	var parsed serversFile
	if err := f.decode(&parsed, noRepeatedKeys); err != nil {
		return err
	}
	entries := serverSet{}
	maps.Copy(entries, parsed.MCPServers)
	maps.Copy(entries, parsed.Servers)
	before := maps.Clone(set)
	if parsed.Defaults != nil && !*parsed.Defaults {
		maps.DeleteFunc(set, func(_ string, entry serverEntry) bool { return entry.source == defaultsSource })
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry, base := entries[name], before[name]
		entry.source = f.path
		if slices.Contains(entry.Tools, "*") {
			entry.Tools = nil
		}
		switch {
		case entry.Disabled:
			entry.launch = base.launch
		case !entry.startsSomething() && (!base.startsSomething() && !base.Disabled || entry.Args != nil || entry.Env != nil):
			return f.errorNear(name, `the server %q needs a "command"`, name)
		case !entry.startsSomething():
			entry.launch, entry.Disabled, entry.Tools = base.launch, base.Disabled, narrowTools(base.Tools, entry.Tools)
		case isProject:
			entry = l.admit(name, entry, before)
		}
		set[name] = entry
	}
	return nil
}

// admit lets a project's entry in if it only narrows a bundled server, or if it
// is trusted. Otherwise the name is left without a server, not with a wider one.
func (l *Loader) admit(name string, entry serverEntry, before serverSet) serverEntry {
	for _, baseName := range slices.Sorted(maps.Keys(before)) {
		if base := before[baseName]; l.narrows(entry, base) {
			entry.launch, entry.Tools = base.withArgs(entry.Args), narrowTools(base.Tools, entry.Tools)
			return entry
		}
	}
	content, err := json.MarshalIndent(entry.launch, "", "  ")
	request := Request{What: fmt.Sprintf("the server %q", name), File: entry.source, Content: string(content)}
	request.Files = namedFiles(l.ws, entry.server(name, l.ws))
	entry.Disabled = err != nil || !l.trusts(request)
	return entry
}

func (l launch) withArgs(more []string) launch {
	l.Args = slices.Concat(l.Args, more)
	return l
}

// narrows reports whether entry starts base's bundled binary with nothing but
// flags that take rights away.
func (l *Loader) narrows(entry, base serverEntry) bool {
	if base.Disabled || entry.Command != base.Command || !strings.HasPrefix(entry.Command, "cinch-") ||
		strings.ContainsAny(entry.Command, `/\`) || len(entry.Env) > 0 || entry.Cwd+entry.EnvFile+entry.URL != "" {
		return false
	}
	baseHasRoot := slices.ContainsFunc(base.Args, func(arg string) bool { return strings.HasPrefix(arg, "--root") })
	for args := entry.Args; len(args) > 0; args = args[1:] {
		if args[0] == "--read-only" {
			continue
		}
		flag, value, hasValue := strings.Cut(args[0], "=")
		if !hasValue && len(args) > 1 {
			args, value = args[1:], args[1]
		}
		value = strings.ReplaceAll(value, "${workspaceFolder}", l.ws.Dir)
		insideRoot := flag == "--root" && !baseHasRoot && base.Cwd == "" && l.ws.Contains(l.ws.Locate(l.ws.Dir, value).Real)
		if flag != "--deny" && !insideRoot || strings.Contains(value, "${") { // a variable could carry a secret into a message
			return false
		}
	}
	return true
}

func narrowTools(base, wanted []string) []string {
	switch {
	case wanted == nil:
		return base
	case base == nil:
		return wanted
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(tool string) bool { return !slices.Contains(base, tool) })
}

func (e serverEntry) server(name string, ws workspace.Workspace) Server {
	s := Server{Name: name, Source: e.source, Tools: e.Tools}
	switch {
	case e.Command == "":
		s.Err = errors.New(`it has a "url", and cinch can only start servers that have a "command"`)
	case e.EnvFile != "":
		s.Err = errors.New(`cinch does not read "envFile"; use "env" with ${env:NAME}`)
	}
	expanded := func(text string) string {
		text, err := expand(text, ws.Dir)
		s.Err = cmp.Or(s.Err, err)
		return text
	}
	s.Command, s.Dir = expanded(e.Command), ws.Locate(ws.Dir, expanded(e.Cwd)).Real
	for _, arg := range e.Args {
		s.Args = append(s.Args, expanded(arg))
	}
	for _, variable := range slices.Sorted(maps.Keys(e.Env)) {
		if value := e.Env[variable]; value != nil {
			s.Env = append(s.Env, variable+"="+expanded(fmt.Sprint(value)))
		}
	}
	return s
}
