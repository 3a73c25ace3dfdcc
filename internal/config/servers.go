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
	"sync"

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
	Err error
	// Verify, if set, must pass before each start.
	Verify func() error
}

// defaults returns the entries of the embedded mcp.json.
var defaults = sync.OnceValue(func() serverSet {
	var parsed serversFile
	if err := (file{defaultsSource, cinch.DefaultServers}).decode(&parsed, noRepeatedKeys); err != nil {
		panic(err)
	}
	for name, entry := range parsed.Servers {
		entry.source = defaultsSource
		parsed.Servers[name] = entry
	}
	return parsed.Servers
})

// Bundled reports whether the server is one of the binaries of the default set.
func (s Server) Bundled() bool { return defaultName(s.Command) != "" }

// defaultName returns the name of a binary in the default set, or "".
func defaultName(command string) string {
	for name, entry := range defaults() {
		if entry.Command == strings.TrimSuffix(filepath.Base(command), ".exe") {
			return name
		}
	}
	return ""
}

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

	source string
	err    error
	verify func() error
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
	set, paths := serverSet{}, []string{flagFile}
	if flagFile == "" {
		set, paths = maps.Clone(defaults()), []string{filepath.Join(xdg.Config(), "mcp.json")}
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
	var servers, others []Server
	for _, name := range slices.Sorted(maps.Keys(set)) {
		switch entry := set[name]; {
		case entry.Disabled:
		case defaultName(entry.Command) == name: // these come first, and so keep their tools' plain names
			servers = append(servers, entry.server(name, l.ws))
		default:
			others = append(others, entry.server(name, l.ws))
		}
	}
	return append(servers, others...), nil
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
		entry := entries[name]
		base, hasBase := before[name]
		entry.source = f.path
		onlyLists := hasBase && entry.Args == nil && entry.Env == nil && entry.Cwd == "" && (entry.Tools != nil || base.Disabled)
		if slices.Contains(entry.Tools, "*") {
			entry.Tools = nil
		}
		switch {
		case entry.Disabled:
			entry.launch = base.launch
		case !entry.startsSomething() && onlyLists:
			base.source, base.Tools = entry.source, narrowTools(base.Tools, entry.Tools)
			entry = base
		case !entry.startsSomething():
			entry.err = f.errorNear(name, `it needs a "command", or "disabled" or "tools" to narrow a server of that name`)
		case isProject:
			// A default that the file drops may come back, once, under another name.
			if old := defaultName(entry.Command); !hasBase && !hasKey(set, old) && !hasKey(entries, old) {
				base = before[old]
				delete(before, old)
			}
			entry = l.admit(name, entry, base)
		}
		set[name] = entry
	}
	return nil
}

func hasKey(set serverSet, name string) bool {
	_, ok := set[name]
	return ok
}

// admit lets a project's entry in if it only narrows the bundled server whose
// place it takes, or if it is trusted. Otherwise the name is left without a
// server, not with a wider one.
func (l *Loader) admit(name string, entry, base serverEntry) serverEntry {
	if l.narrows(entry, base) {
		entry.launch, entry.Tools, entry.verify = base.withArgs(entry.Args), narrowTools(base.Tools, entry.Tools), base.verify
		return entry
	}
	content, err := json.MarshalIndent(entry.launch, "", "  ")
	server := entry.server(name, l.ws)
	request := func() Request {
		return Request{What: fmt.Sprintf("the server %q", name), File: entry.source, Content: string(content), Files: namedFiles(l.ws, server)}
	}
	entry.Disabled = err != nil || !l.trusts(request())
	entry.verify = func() error {
		if !l.isTrusted(request()) {
			return errors.New("a file that it runs has changed since it was trusted; review it with 'cinch trust'")
		}
		return nil
	}
	return entry
}

func (l launch) withArgs(more []string) launch {
	l.Args = slices.Concat(l.Args, more)
	return l
}

// narrows reports whether entry starts base's bundled binary with nothing but
// flags that take rights away.
func (l *Loader) narrows(entry, base serverEntry) bool {
	if base.Disabled || entry.Command != base.Command || defaultName(entry.Command) == "" ||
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
	s := Server{Name: name, Source: e.source, Tools: e.Tools, Err: e.err, Verify: e.verify}
	switch {
	case e.err != nil:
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
