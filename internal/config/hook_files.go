package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// Hooks reads the user's hook files, then the project's, up to its repository's root. None of the entries
// is admitted yet: see [Loader.AdmitHook].
func (l *Loader) Hooks() (hooks []Hook, problems []error) {
	places := []string{filepath.Join(xdg.Config(), "hooks")}
	if home := xdg.Home(); home != "" {
		places = append(places, filepath.Join(home, ".copilot", "hooks"), filepath.Join(home, ".claude", "settings.json"))
	}
	seen := map[string]bool{} // so a file that is the user's is never also the project's
	files := readHookFiles(places, false, seen)
	for _, owner := range append([]*Loader{l}, l.above...) {
		places, err := projectHookPlaces(owner.ws.Dir)
		if files = append(files, readHookFiles(places, true, seen)...); err != nil {
			problems = append(problems, err)
		}
	}
	for _, f := range files {
		if f.disablesAll == nil || !*f.disablesAll {
			hooks, problems = append(hooks, f.hooks...), append(problems, f.problems...)
		}
	}
	return hooks, problems
}

// readHookFiles reads the files of one scope. There disableAllHooks holds for
// its own file, except that Claude's settings files share it, and the last decides.
func readHookFiles(places []string, isProject bool, seen map[string]bool) (files []*hookFile) {
	var inSettings *bool
	for _, path := range hookFilesAt(places) {
		if real := workspace.Real(path); !seen[real] {
			seen[real] = true
			f := readHookFile(path, isProject)
			if files = append(files, f); IsClaudeFile(path) {
				inSettings = cmp.Or(f.disablesAll, inSettings)
			}
		}
	}
	for _, f := range files {
		if IsClaudeFile(f.path) {
			f.disablesAll = inSettings
		}
	}
	return files
}

func readHookFile(path string, isProject bool) *hookFile {
	text, err := readFile(path)
	f := &hookFile{file: text, isProject: isProject}
	switch {
	case err != nil:
		f.problems = []error{err}
	case IsClaudeFile(path):
		if bytes.Contains(bytes.ToLower(f.text), []byte("hooks")) { // its other faults are not cinch's business
			f.readAll()
		}
	case !f.readAll():
		f.problems = []error{Hook{File: path, Line: 1}.Problem(Unsupported(`it has no "hooks" object, so nothing in it runs`))}
	}
	return f
}

// IsClaudeFile reports whether a settings or agent file lies where Claude Code keeps them.
func IsClaudeFile(path string) bool {
	return filepath.Base(filepath.Dir(path)) == ".claude" || strings.Contains(filepath.ToSlash(path), "/.claude/agents/")
}

// projectHookPlaces lists files and folders. Those that it returns beside an error still hold.
func projectHookPlaces(root string) ([]string, error) {
	return locations(root, "chat.hookFilesLocations", ".github/hooks", ".claude/settings.json", ".claude/settings.local.json")
}

// locations applies a setting of VS Code, which turns paths on and off, to the usual ones.
func locations(root, key string, usual ...string) (places []string, err error) {
	locate := func(name string) string {
		name = strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "${workspaceFolder}/")
		if name = xdg.ExpandHome(name); filepath.IsAbs(name) {
			return filepath.Clean(name)
		}
		return filepath.Join(root, name)
	}
	for _, name := range usual {
		places = append(places, locate(name))
	}
	path := filepath.Join(root, ".vscode", "settings.json")
	settings, err := LocationSettings(path)
	var switches map[string]bool
	if settings[key] != nil && json.Unmarshal(settings[key], &switches) != nil {
		f, _ := readFile(path)
		err = f.errorNear(key, "%s must map paths to true or false", key)
		maps.DeleteFunc(switches, func(_ string, isOn bool) bool { return !isOn }) // a slip turns nothing off
	}
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		if place := locate(name); !switches[name] {
			places = slices.DeleteFunc(places, func(other string) bool { return other == place })
		} else if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places, err
}

// hookFilesAt lists the places that are files, the JSON files in those that are
// folders, and the hooks.json of each packaged hook in a folder below.
func hookFilesAt(places []string) (paths []string) {
	for _, place := range places {
		entries, err := listPlace(place)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			paths = append(paths, place) // reading it reports any other error
		}
		for _, entry := range entries {
			path := filepath.Join(place, entry.Name())
			if !strings.EqualFold(filepath.Ext(path), ".json") {
				path = filepath.Join(path, "hooks.json")
			}
			if _, err := os.Lstat(path); err == nil && !strings.HasPrefix(entry.Name(), ".") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

var errIsFile = errors.New("it is a file")

func listPlace(place string) ([]os.DirEntry, error) {
	if info, err := os.Stat(place); err != nil || !info.IsDir() {
		return nil, cmp.Or(err, errIsFile)
	}
	return os.ReadDir(place)
}
