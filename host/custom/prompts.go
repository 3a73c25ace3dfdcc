package custom

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cinch/internal/workspace"
)

// A Prompt is a file that a user runs as /name.
type Prompt struct {
	File
	// Agent is empty to keep the current one. Tools, if set, replace the agent's.
	Agent  string   `json:"agent,omitempty"`
	Models []string `json:"models,omitempty"`
	Tools  Tools    `json:"-"`
	// ArgumentHint says what to type after the name.
	ArgumentHint string `json:"argumentHint,omitempty"`

	skillFolder string
}

// A Skill is know-how that a model reads when it needs it.
type Skill struct {
	File
	// Folder is real, and holds the files that the skill refers to.
	Folder      string `json:"-"`
	IsForUsers  bool   `json:"userInvocable"`
	IsForModels bool   `json:"modelInvocable"`

	argumentHint string
}

// commandFile returns the file under a name that can follow a slash.
func (d *document) commandFile() File {
	file := d.File
	file.stem = strings.ReplaceAll(file.stem, " ", "-")
	if strings.Contains(file.Name, " ") {
		file.Name = file.stem
	}
	return file
}

func parsePrompt(d *document) *Prompt {
	d.reportUnhonoured()
	return &Prompt{
		File:         d.commandFile(),
		Agent:        cmp.Or(d.text("agent"), d.text("mode")),
		Models:       d.models(),
		Tools:        d.tools(),
		ArgumentHint: d.text("argumenthint"),
	}
}

func parseSkill(d *document) *Skill {
	d.reportUnhonoured()
	if d.has("hooks") {
		d.report("hooks", "a skill's hooks are not honoured: put them in .github/hooks")
	}
	if d.Description == "" {
		d.report("description", "the skill has no description, so a model cannot tell when to read it")
	}
	// If only the file is a link, it may lead among others that are no part of the skill.
	folder := filepath.Dir(d.Path)
	if folder != d.path && filepath.Base(folder) != d.title {
		folder = workspace.Real(d.path)
	}
	return &Skill{
		File:         d.commandFile(),
		Folder:       folder,
		IsForUsers:   d.flag("userinvocable", true, true),
		IsForModels:  !d.flag("disablemodelinvocation", false, true),
		argumentHint: d.text("argumenthint"),
	}
}

func (l *Library) loadPrompts() ([]*Prompt, []Problem) {
	f := newFinder(l.sources)
	files := load(f, promptFiles, parsePrompt)
	byName := map[string]*Prompt{}
	for _, prompt := range files {
		byName[prompt.key] = prompt
	}
	var skills []*Prompt
	for _, skill := range l.Skills {
		if rival := byName[skill.key]; skill.IsForUsers && (rival == nil || skill.Scope.rank() < rival.Scope.rank()) {
			delete(byName, skill.key)
			skills = append(skills, &Prompt{File: skill.File, ArgumentHint: skill.argumentHint, skillFolder: skill.Folder})
		}
	}
	files = slices.DeleteFunc(files, func(p *Prompt) bool { return byName[p.key] == nil })
	return append(files, skills...), f.problems
}

// Prompts returns what can be run as /name: prompt files, and then the skills that are for users.
func (l *Library) Prompts() []*Prompt {
	prompts, _ := l.prompts()
	return prompts
}

// Prompt finds one of those by name, or returns nil.
func (l *Library) Prompt(name string) *Prompt { return named(l.Prompts(), name) }

var (
	variables = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(literal + `|\$\{input:([^}:|\n]+)[^}\n]*\}|\$ARGUMENTS\[\d\]|\$ARGUMENTS\b|\$\{workspaceFolder(?:Basename)?\}`)
	})
	quotedWords = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`) })
	assignments = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|\s+)([^\s=]+)=("[^"]*"|'[^']*'|\S*)`)
	})
)

// Expand returns the request that the prompt makes with some arguments. An
// input that no name=value argument gives stays as it is, for the model to infer or ask.
func (p *Prompt) Expand(arguments string) (string, error) {
	body, err := p.Body()
	if err != nil {
		return "", err
	}
	inputs := map[string]*string{}
	for _, match := range variables().FindAllStringSubmatch(body, -1) {
		inputs[strings.ToLower(match[1])] = nil
	}
	rest := strings.TrimSpace(assignments().ReplaceAllStringFunc(arguments, func(match string) string {
		name, value, _ := strings.Cut(strings.TrimSpace(match), "=")
		if _, ok := inputs[strings.ToLower(name)]; !ok {
			return match
		}
		inputs[strings.ToLower(name)] = new(unquote(value))
		return ""
	}))
	after, words := rest, quotedWords().FindAllString(rest, -1)
	word := func(match string, index int) string {
		if index >= len(words) {
			return match
		}
		return unquote(words[index])
	}
	body = variables().ReplaceAllStringFunc(body, func(match string) string {
		switch match {
		case "$ARGUMENTS":
			after = ""
			return rest
		case "${workspaceFolder}":
			return p.workDir
		case "${workspaceFolderBasename}":
			return filepath.Base(p.workDir)
		}
		if index, ok := strings.CutPrefix(match, "$ARGUMENTS["); ok {
			return word(match, int(index[0]-'0'))
		}
		if value := inputs[strings.ToLower(variables().FindStringSubmatch(match)[1])]; value != nil {
			return *value
		}
		return match
	})
	if p.skillFolder != "" {
		body = "Use the skill " + p.Name + ", which follows. Its files are in " + p.skillFolder + ".\n\n" + body
	}
	return strings.TrimSpace(body + "\n\n" + after), nil
}
