package langserver

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cinch/internal/config"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

//go:embed servers.json
var builtIn []byte

// A Mode is how a server's diagnostics are known to be current.
type Mode string

// The modes.
const (
	// Pull asks for each file's. A server that cannot answer is treated as in PerFile.
	Pull Mode = "pull"
	// PerFile opens each file anew, and waits for what is published for that version.
	PerFile Mode = "file"
	// Project waits until a server that publishes for all its files reports no more work.
	Project Mode = "project"
	// TSServer asks the tsserver behind typescript-language-server, whose own
	// publishes have no version and come in parts.
	TSServer Mode = "tsserver"
)

// A Definition is an entry of servers.json, or of the user's lsp.json.
type Definition struct {
	Name     string   `json:"-"`
	Command  []string `json:"command"`
	Install  string   `json:"install"`
	Disabled bool     `json:"disabled"`
	// Files gives the language id of each extension or file name that it checks.
	Files map[string]string `json:"files"`
	// Watch holds globs for the names of other files that it must hear of, and
	// Restart for those that it would take its time to read again.
	Watch   []string `json:"watch"`
	Restart []string `json:"restart"`
	// RestartIf gives, for a file in the root that other tools share, a word without which it says nothing to the server.
	RestartIf map[string]string `json:"restartIf"`
	// Roots lists what marks the folder of a project, strongest first.
	Roots []string `json:"roots"`

	Diagnostics Mode `json:"diagnostics"`
	// Recheck is a notification without which it would not check again after a change.
	Recheck string `json:"recheck"`
	// Skips holds globs for the files and folders that it passes over in silence.
	// SkipCode is the code, or the first words, of the diagnostic by which it says that it passes over one.
	Skips    []string `json:"skips"`
	SkipCode string   `json:"skipCode"`
	// Failure is the title of a progress report that stands for a fault, and not for work.
	Failure string `json:"failure"`
	// QuietMs is how long a server that publishes must be silent to count as done.
	QuietMs   *int `json:"quietMs"`
	TimeoutMs int  `json:"timeoutMs"`

	InitializationOptions map[string]any `json:"initializationOptions"`
	Settings              map[string]any `json:"settings"`
}

// A Catalog is the servers that may be used, in order of precedence.
type Catalog []*Definition

// Load returns the user's servers, and then the built-in ones with the user's changes.
func Load() (Catalog, error) {
	var entries map[string]Definition
	if err := json.Unmarshal(builtIn, &entries); err != nil {
		panic(err)
	}
	known := maps.Clone(entries)
	path, err := config.Overlay("lsp.json", entries)
	if err != nil {
		return nil, err
	}
	var added, kept Catalog
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		d := entries[name]
		if d.Name, d.Diagnostics = name, cmp.Or(d.Diagnostics, Pull); d.Disabled {
			continue
		}
		if err := d.validate(); err != nil {
			return nil, fmt.Errorf("%s: %q %w", path, name, err)
		}
		for key, language := range maps.Clone(d.Files) {
			if strings.HasPrefix(key, ".") { // extensions are looked up in lower case
				d.Files[strings.ToLower(key)] = language
			}
		}
		if _, ok := known[name]; ok {
			kept = append(kept, &d)
		} else {
			added = append(added, &d)
		}
	}
	return append(added, kept...), nil
}

func (d *Definition) validate() error {
	switch {
	case len(d.Command) == 0 || d.Command[0] == "":
		return errors.New(`needs a "command", such as ["zls"]`)
	case filepath.Base(d.Command[0]) != d.Command[0] && !filepath.IsAbs(xdg.ExpandHome(d.Command[0])):
		return errors.New("has a command with a relative path, which would let a project choose the program")
	case len(d.Files) == 0 || strings.ContainsAny(strings.Join(slices.Collect(maps.Keys(d.Files)), ""), "*/"):
		return errors.New(`needs "files" with extensions or whole names, such as {".zig": "zig"}`)
	case !slices.Contains([]Mode{Pull, PerFile, Project, TSServer}, d.Diagnostics):
		return errors.New(`has "diagnostics" other than pull, file, project and tsserver`)
	case d.quiet() < 0 || d.TimeoutMs < 0:
		return errors.New("has a negative time")
	}
	for _, glob := range slices.Concat(d.Watch, d.Restart, d.Skips) {
		if _, err := filepath.Match(glob, ""); err != nil || strings.Contains(glob, "/") {
			return fmt.Errorf("has %q, which is no glob for a file's name", glob)
		}
	}
	return nil
}

// For returns the server that checks a file, or nil.
func (c Catalog) For(path string) *Definition {
	name, extension := filepath.Base(path), strings.ToLower(filepath.Ext(path))
	for _, d := range c {
		if d.Files[extension] != "" || d.Files[name] != "" {
			return d
		}
	}
	return nil
}

// Language returns a file's language id, or "" if the server does not check it.
func (d *Definition) Language(path string) string {
	return cmp.Or(d.Files[filepath.Base(path)], d.Files[strings.ToLower(filepath.Ext(path))])
}

// Watches reports whether the server must hear of changes to a file.
func (d *Definition) Watches(path string) bool {
	return d.Language(path) != "" || isNamed(d.Watch, path) || isNamed(d.Restart, path)
}

// Excludes reports whether a server that checks a whole project is known to leave a file out.
func (d *Definition) Excludes(root, path string) bool {
	return d.skipped(root, path) != "" || d.isForGo() && filepath.Ext(path) == ".go" && d.goExcludes(path)
}

// skipped returns the part of a path for which the server would not check it, if any.
func (d *Definition) skipped(root, path string) string {
	inside, _ := workspace.Below(root, path)
	for part := range strings.SplitSeq(inside, "/") {
		if isNamed(d.Skips, part) {
			return part
		}
	}
	return ""
}

func isNamed(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := filepath.Match(glob, filepath.Base(path))
		return matches
	})
}

// Timeout is how long a call waits for the server.
func (d *Definition) Timeout() time.Duration { return milliseconds(cmp.Or(d.TimeoutMs, 30_000)) }

func (d *Definition) quiet() time.Duration { return milliseconds(*cmp.Or(d.QuietMs, new(500))) }

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// Program finds the server's executable. Its error says how to install that.
func (d *Definition) Program() (string, error) {
	name := xdg.ExpandHome(d.Command[0])
	candidates, absent := []string{name}, "is not installed"
	if !filepath.IsAbs(name) {
		candidates, absent = nil, "is not on PATH"
		for _, dir := range searchPath() {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s %s%s", name, absent, d.installHint())
}

func (d *Definition) installHint() string {
	if d.Install == "" {
		return ""
	}
	return ". To install it: " + d.Install
}

// searchPath leaves out PATH's relative entries, which would lead into the project.
func searchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}
