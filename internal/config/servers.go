package config

import (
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

// UserServersFile is the path of the user's own server list.
func UserServersFile() string { return filepath.Join(xdg.Config(), "mcp.json") }

// serverFiles lists the user's file, and then the project's.
func serverFiles(ws workspace.Workspace) []string {
	paths := []string{UserServersFile()}
	for _, name := range projectServerFiles {
		paths = append(paths, filepath.Join(ws.Dir, name))
	}
	return paths
}

// A Server is an entry of the merged server lists.
type Server struct {
	Name, Source string
	// Target names its program or host, and is fit to show.
	Target string
	// Launch is complete unless there are Inputs; see [Server.WithInputs].
	Launch
	Inputs []Input
	// Tools, if not nil, lists the only tools to offer.
	Tools []string
	// Err says why the entry cannot be started.
	Err error
	// Verify, if set, must pass before each start.
	Verify func() error

	definition Definition
	ws         workspace.Workspace
}

// WithInputs completes the launch, given the value of each input by its ID.
func (s Server) WithInputs(values map[string]string) (Launch, error) {
	if len(s.Inputs) == 0 {
		return s.Launch, s.Err
	}
	return s.definition.launch(s.ws, values)
}

// An Inactive server is an entry that is switched off or waits for trust.
type Inactive struct {
	Name, Source, Target string
	// Untrusted, unless it is "", says why the entry waits, and what to do.
	Untrusted string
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

// BundledServer returns an entry of the default set, whatever the files say.
func (l *Loader) BundledServer(name string) Server { return defaults()[name].server(name, l.ws) }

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
	Inputs     []Input                `json:"inputs"`
}

type serverEntry struct {
	Definition
	Disabled bool     `json:"disabled"`
	Enabled  *bool    `json:"enabled"`
	Tools    []string `json:"tools"`

	source    string
	err       error
	verify    func() error
	untrusted string
}

// UnmarshalJSON keeps a fault in the entry, so that the others still work.
// Nothing is left of a faulty one for a later file to build on.
func (e *serverEntry) UnmarshalJSON(data []byte) error {
	type plain serverEntry
	err := decodePart(data, (*plain)(e))
	if e.Disabled = e.Disabled || err == nil && e.Enabled != nil && !*e.Enabled; err != nil {
		*e = serverEntry{Disabled: e.Disabled, err: err}
	}
	return nil
}

func (f serversFile) entries() serverSet {
	entries := serverSet{}
	maps.Copy(entries, f.MCPServers)
	maps.Copy(entries, f.Servers)
	return entries
}

// Servers merges the default servers, the user's and the project's by name. A
// file given by a flag replaces them all, and is trusted.
func (l *Loader) Servers(flagFile string) ([]Server, error) {
	set, paths := serverSet{}, []string{flagFile}
	if flagFile == "" {
		set, paths = maps.Clone(defaults()), serverFiles(l.ws)
	}
	for i, path := range paths {
		f, parsed, err := readServers(path)
		switch {
		case err != nil:
			return nil, err
		case flagFile != "" && f.text == nil:
			return nil, fmt.Errorf("%s, given with --mcp-config, is missing or empty", path)
		case flagFile != "" && parsed.Servers == nil && parsed.MCPServers == nil:
			return nil, fmt.Errorf(`%s, given with --mcp-config, has no "servers" or "mcpServers"; put the entries under one of them`, path)
		}
		l.merge(set, f, parsed, i > 0)
	}
	var servers, others []Server
	l.Inactive = nil
	for _, name := range slices.Sorted(maps.Keys(set)) {
		switch entry := set[name]; {
		case entry.Disabled:
			l.Inactive = append(l.Inactive, Inactive{name, entry.source, entry.target(), entry.untrusted})
		case defaultName(entry.Command) == name: // these come first, and so keep their tools' plain names
			servers = append(servers, entry.server(name, l.ws))
		default:
			others = append(others, entry.server(name, l.ws))
		}
	}
	return append(servers, others...), nil
}

type serverSet map[string]serverEntry

func readServers(path string) (f file, parsed serversFile, err error) {
	if f, err = readFile(path); err == nil {
		err = f.decode(&parsed, noRepeatedKeys)
	}
	return f, parsed, err
}

func (l *Loader) merge(set serverSet, f file, parsed serversFile, isProject bool) {
	entries := parsed.entries()
	before := maps.Clone(set)
	if parsed.Defaults != nil && !*parsed.Defaults {
		maps.DeleteFunc(set, func(_ string, entry serverEntry) bool { return entry.source == defaultsSource })
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		base, hasBase := before[name]
		entry.source, entry.Inputs = f.path, entry.usedInputs(parsed.Inputs, f.path)
		onlyLists := hasBase && entry.Args == nil && entry.Env == nil && entry.Headers == nil && entry.Cwd+entry.EnvFile == "" && (entry.Tools != nil || base.Disabled)
		if slices.Contains(entry.Tools, "*") {
			entry.Tools = nil
		}
		switch {
		case entry.Disabled:
			entry.Definition = base.Definition
		case entry.err != nil:
			entry.err = f.errorNear(name, "%v", entry.err)
		case !entry.startsSomething() && onlyLists:
			base.source, base.Tools = entry.source, narrowTools(base.Tools, entry.Tools)
			entry = base
		case !entry.startsSomething():
			entry.err = f.errorNear(name, `it needs a "command" or a "url", or else "disabled" or "tools" to narrow a server of that name`)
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
		entry.Definition, entry.Tools, entry.verify = base.withArgs(entry.Args), narrowTools(base.Tools, entry.Tools), base.verify
		return entry
	}
	content := encode(entry.Definition, "", "  ")
	server := entry.preview(name, l.ws)
	request := func() Request {
		return Request{What: describeServer(name), File: entry.source, Content: content, Files: namedFiles(l.ws, server)}
	}
	if !l.trusts(request()) {
		entry.Disabled, entry.untrusted = true, l.Untrusted[len(l.Untrusted)-1].Advice()
	}
	entry.verify = func() error { return l.verify(request()) }
	return entry
}

// preview is the server as far as it is known without opening a file outside the workspace.
func (e serverEntry) preview(name string, ws workspace.Workspace) Server {
	x := expander{workspaceDir: ws.Dir}
	if !workspace.Within(ws.Dir, ws.Locate(ws.Dir, x.expand(e.EnvFile)).Real) {
		e.EnvFile = ""
	}
	return e.server(name, ws)
}

func describeServer(name string) string { return fmt.Sprintf("the server %q", name) }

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
		insideRoot := flag == "--root" && !baseHasRoot && base.Cwd == "" && l.ws.Contains(l.ws.Locate(l.ws.Dir, xdg.ExpandHome(value)).Real)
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
	s := Server{
		Name: name, Source: e.source, Target: e.target(), Inputs: e.Inputs, Tools: e.Tools, Err: e.err, Verify: e.verify,
		definition: e.Definition, ws: ws,
	}
	if s.Err == nil {
		s.Launch, s.Err = e.launch(ws, nil)
	}
	return s
}
