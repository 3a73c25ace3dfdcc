package custom

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/config"
	"cinch/internal/xdg"
)

// A kind is a sort of file, and the places where it is looked for.
type kind struct {
	// suffixes end the names of its files.
	suffixes []string
	// settings are VS Code's keys that add places, or switch them off.
	settings []string
	places   []place
}

// A place is a folder. Its path starts at the project, or with one of
// ~ (the home folder), $cinch (our configuration) and $profile (VS Code's).
type place struct {
	path string
	// anyMarkdown means that a file needs no suffix but .md.
	anyMarkdown bool
	isDeep      bool
	// isRules means that a file with no paths applies everywhere.
	isRules bool
}

var (
	agentFiles = &kind{
		suffixes: []string{".agent.md", ".chatmode.md"},
		settings: []string{"chat.agentFilesLocations", "chat.modeFilesLocations"},
		places: []place{
			{path: ".github/agents", anyMarkdown: true},
			{path: ".claude/agents", anyMarkdown: true, isDeep: true},
			{path: ".github/chatmodes"},
			{path: "$cinch/agents", anyMarkdown: true},
			{path: "~/.copilot/agents", anyMarkdown: true},
			{path: "~/.claude/agents", anyMarkdown: true, isDeep: true},
			{path: "$profile/prompts"},
		},
	}
	instructionFiles = &kind{
		suffixes: []string{".instructions.md"},
		settings: []string{"chat.instructionsFilesLocations"},
		places: []place{
			{path: ".github/instructions", isDeep: true},
			{path: ".claude/rules", anyMarkdown: true, isDeep: true, isRules: true},
			{path: "$cinch/instructions", anyMarkdown: true, isDeep: true},
			{path: "~/.copilot/instructions", isDeep: true},
			{path: "~/.claude/rules", anyMarkdown: true, isDeep: true, isRules: true},
			{path: "$profile/prompts"},
		},
	}
	promptFiles = &kind{
		suffixes: []string{".prompt.md"},
		settings: []string{"chat.promptFilesLocations"},
		places: []place{
			{path: ".github/prompts", isDeep: true},
			{path: ".claude/commands", anyMarkdown: true, isDeep: true},
			{path: "$cinch/prompts", anyMarkdown: true, isDeep: true},
			{path: "~/.claude/commands", anyMarkdown: true, isDeep: true},
			{path: "$profile/prompts"},
		},
	}
	skillFiles = &kind{
		settings: []string{"chat.agentSkillsLocations"},
		places: []place{
			{path: ".github/skills"},
			{path: ".agents/skills"},
			{path: ".claude/skills"},
			{path: "$cinch/skills"},
			{path: "~/.copilot/skills"},
			{path: "~/.agents/skills"},
			{path: "~/.claude/skills"},
		},
	}
)

// The settings that switch always-on files off.
const (
	useAgentsMd = "chat.useAgentsMdFile"
	useClaudeMd = "chat.useClaudeMdFile"
)

// alwaysOnFiles are in order of importance.
var alwaysOnFiles = [...]struct {
	path, setting string
	// nests means that the file also counts in a subfolder.
	nests bool
}{
	{path: ".github/copilot-instructions.md"},
	{path: "AGENTS.md", setting: useAgentsMd, nests: true},
	{path: "CLAUDE.md", setting: useClaudeMd, nests: true},
	{path: ".claude/CLAUDE.md", setting: useClaudeMd},
	{path: "CLAUDE.local.md", setting: useClaudeMd},
	{path: "$cinch/AGENTS.md"},
	{path: "~/.copilot/copilot-instructions.md"},
	{path: "~/.claude/CLAUDE.md", setting: useClaudeMd},
}

// profiles returns the folders of VS Code's default profile.
func profiles() []string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return nil
	}
	return []string{filepath.Join(dir, "Code", "User"), filepath.Join(dir, "Code - Insiders", "User")}
}

// isUsers reports whether a place's path starts outside the project.
func isUsers(path string) bool {
	return strings.HasPrefix(path, "~") || strings.HasPrefix(path, "$") || filepath.IsAbs(path) || strings.HasPrefix(path, "/")
}

// userStarts splits such a path into the folders where it starts, and the rest.
func userStarts(path string) (dirs []string, rest string) {
	first, rest, _ := strings.Cut(path, "/")
	switch first {
	case "$cinch":
		return []string{xdg.Config()}, rest
	case "$profile":
		return profiles(), rest
	case "~":
		if xdg.Home() == "" {
			return nil, ""
		}
		// Its first folder is taken as spelt, which saves listing the home folder.
		first, rest, _ = strings.Cut(rest, "/")
		return []string{filepath.Join(xdg.Home(), first)}, rest
	}
	if !filepath.IsAbs(path) {
		return nil, ""
	}
	return []string{filepath.VolumeName(path) + string(filepath.Separator)}, path[len(filepath.VolumeName(path)):]
}

// settings are what VS Code's settings say about places.
type settings struct {
	// places says for each kind which paths are on or off.
	places map[*kind]map[string]bool
	off    map[string]bool
}

// readSettings reads the user's settings, and each project folder's over them.
// So a project's settings bear on its own folder alone.
func (f *finder) readSettings() {
	for _, dir := range slices.Backward(profiles()) {
		f.user = f.overlay(f.user, filepath.Join(dir, "settings.json"), nil)
	}
	for i := range f.projects {
		p := &f.projects[i]
		p.settings = f.user
		if c, ok := f.descend(f.top(p), ".vscode/settings.json"); ok {
			if file, err := f.admit(c); err != nil {
				f.problems = append(f.problems, leftOut(c.named, err))
			} else {
				p.settings = f.overlay(f.user, file.Path, p)
			}
		}
	}
}

// overlay returns base with the changes of one file, which is a project's or else the user's.
func (f *finder) overlay(base settings, path string, p *project) settings {
	values, err := config.LocationSettings(path)
	if err != nil {
		problem := Problem{Path: path, Text: err.Error(), IsFatal: true}
		if rest, ok := strings.CutPrefix(problem.Text, path+":"); ok {
			_, _ = fmt.Sscanf(rest, "%d", &problem.Line)
			_, problem.Text, _ = strings.Cut(rest, " ")
		}
		f.problems = append(f.problems, problem)
	}
	if len(values) == 0 {
		return base
	}
	report := func(near, format string, args ...any) {
		text, _ := File{Path: path}.Source()
		before, _, _ := strings.Cut(text, `"`+near+`"`)
		f.problems = append(f.problems, Problem{Path: path, Line: 1 + strings.Count(before, "\n"), Text: fmt.Sprintf(format, args...)})
	}
	s := settings{places: map[*kind]map[string]bool{}, off: map[string]bool{}}
	for _, key := range []string{useAgentsMd, useClaudeMd} {
		s.off[key] = string(values[key]) == "false" || base.off[key] && string(values[key]) != "true"
	}
	for _, k := range []*kind{agentFiles, instructionFiles, promptFiles, skillFiles} {
		s.places[k] = map[string]bool{}
		maps.Copy(s.places[k], base.places[k])
		for _, key := range k.settings {
			var paths map[string]bool
			if values[key] != nil && json.Unmarshal(values[key], &paths) != nil {
				report(key, "%s must map each folder to true or false", key)
			}
			for _, written := range slices.Sorted(maps.Keys(paths)) {
				clean := filepath.ToSlash(filepath.Clean(strings.TrimPrefix(strings.ReplaceAll(written, `\`, "/"), "${workspaceFolder}/")))
				if p == nil || !isUsers(clean) && f.checkInside(filepath.Join(p.dir, clean)) == nil {
					s.places[k][clean] = paths[written]
				} else if paths[written] && !k.hasPlace(clean) {
					report(written, "%q is ignored: a project's settings name only its own folders", written)
				}
			}
		}
	}
	return s
}

func (k *kind) hasPlace(path string) bool {
	return slices.ContainsFunc(k.places, func(p place) bool { return p.path == path })
}

// placesOf returns a kind's usual places that are on, and then the added ones.
func (s settings) placesOf(k *kind) []place {
	places := slices.DeleteFunc(slices.Clone(k.places), func(p place) bool {
		isOn, isSet := s.places[k][p.path]
		return isSet && !isOn
	})
	for _, path := range slices.Sorted(maps.Keys(s.places[k])) {
		if s.places[k][path] && !k.hasPlace(path) {
			places = append(places, place{path: path, anyMarkdown: k == agentFiles, isDeep: k != agentFiles})
		}
	}
	return places
}

// stem returns a file's name without its suffix, if it is of the kind.
func (k *kind) stem(name string, anyMarkdown bool) (string, bool) {
	for _, other := range []*kind{agentFiles, instructionFiles, promptFiles} {
		for _, suffix := range other.suffixes {
			if stem, ok := cutSuffixFold(name, suffix); ok {
				return stem, other == k
			}
		}
	}
	stem, ok := cutSuffixFold(name, ".md")
	return stem, ok && anyMarkdown && !strings.EqualFold(stem, "README")
}

func cutSuffixFold(name, suffix string) (string, bool) {
	end := len(name) - len(suffix)
	if end <= 0 || !strings.EqualFold(name[end:], suffix) {
		return name, false
	}
	return name[:end], true
}
