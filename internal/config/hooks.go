package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A Hook is one entry of a hook file, in any product's format.
type Hook struct {
	// Event is as the file spells it.
	Event string `json:"event"`
	// IsGrouped marks an entry of a {matcher, hooks} group, which is Claude's format.
	IsGrouped bool `json:"grouped,omitempty"`
	HookDefinition

	File      string `json:"-"`
	Line      int    `json:"-"`
	IsProject bool   `json:"-"`
}

// A HookDefinition says what runs and when, as it is written.
type HookDefinition struct {
	Matcher string `json:"matcher,omitempty"`
	If      string `json:"if,omitempty"`
	Type    string `json:"type,omitempty"`
	Command string `json:"command,omitempty"`
	// Args, even if empty, make Command a program that needs no shell.
	Args       []string       `json:"args,omitzero"`
	Shell      string         `json:"shell,omitempty"`
	Bash       string         `json:"bash,omitempty"`
	PowerShell string         `json:"powershell,omitempty"`
	Linux      string         `json:"linux,omitempty"`
	OSX        string         `json:"osx,omitempty"`
	Windows    string         `json:"windows,omitempty"`
	Cwd        string         `json:"cwd,omitempty"`
	Env        map[string]any `json:"env,omitempty"`
	// Timeout and TimeoutSec are both in seconds.
	Timeout    any    `json:"timeout,omitempty"`
	TimeoutSec any    `json:"timeoutSec,omitempty"`
	OnFailure  string `json:"onFailure,omitempty"`
	Once       bool   `json:"once,omitempty"`
	Async      bool   `json:"async,omitempty"`
	// AsyncRewake is read as Async.
	AsyncRewake bool `json:"asyncRewake,omitempty"`
}

// Commands lists the command lines for all platforms.
func (d HookDefinition) Commands() []string {
	lines := []string{strings.Join(append([]string{d.Command}, d.Args...), " "), d.Bash, d.PowerShell, d.Linux, d.OSX, d.Windows}
	return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
}

// Problem says where the entry stands, and what is wrong with it.
func (h Hook) Problem(err error) error { return fmt.Errorf("%s:%d: %w", h.File, h.Line, err) }

// Unsupported is the error for what is not broken, but meant for another
// product. It matches [errors.ErrUnsupported].
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// Is serves [errors.Is].
func (Unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

// A hookFile is all that one file says about hooks.
type hookFile struct {
	file
	isProject bool
	hooks     []Hook
	problems  []error
	// disablesAll is nil if the file does not say.
	disablesAll *bool
	// line is the one at offset. Entries are read in order, so that each newline is counted once.
	line, offset int
}

func (f *hookFile) at(value hujson.Value) Hook {
	f.line += bytes.Count(f.text[f.offset:value.StartOffset], []byte("\n"))
	f.offset = value.StartOffset
	return Hook{File: f.path, Line: f.line + 1, IsProject: f.isProject}
}

func (f *hookFile) fail(value hujson.Value, err error) {
	f.problems = append(f.problems, f.at(value).Problem(err))
}

// tree returns the syntax tree as standard JSON. It has no value if the file is empty or broken.
func (f *hookFile) tree() hujson.Value {
	root, err := f.parse()
	if err != nil {
		f.problems = append(f.problems, err)
	} else if root.Value != nil {
		root.Standardize()
	}
	return root
}

func keyOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

// readAll reads a whole file, and reports whether it is about hooks at all.
func (f *hookFile) readAll() (isAboutHooks bool) {
	root := f.tree()
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return root.Value == nil
	}
	for _, member := range object.Members {
		switch strings.ToLower(keyOf(member)) {
		case "hooks":
			isAboutHooks = true
			f.readEvents(member.Value)
		case "disableallhooks":
			isAboutHooks = true
			if json.Unmarshal(member.Value.Pack(), &f.disablesAll) != nil {
				f.fail(member.Name, errors.New(`"disableAllHooks" must be true or false`))
			}
		}
	}
	return isAboutHooks
}

func (f *hookFile) readEvents(value hujson.Value) {
	events, ok := value.Value.(*hujson.Object)
	if !ok {
		if value.Value.Kind() != 'n' {
			f.fail(value, errors.New(`"hooks" must be an object that maps events to lists of hooks`))
		}
		return
	}
	for _, event := range events.Members {
		f.readEntries(event.Value, Hook{Event: keyOf(event)})
	}
}

// readEntries takes a lone entry for a list of one.
func (f *hookFile) readEntries(value hujson.Value, outer Hook) {
	entries := []hujson.Value{value}
	if list, ok := value.Value.(*hujson.Array); ok {
		entries = list.Elements
	}
	for _, entry := range entries {
		if entry.Value.Kind() != 'n' {
			f.readEntry(entry, outer)
		}
	}
}

func (f *hookFile) readEntry(entry hujson.Value, outer Hook) {
	hook := f.at(entry)
	if err := decodePart(entry.Pack(), &hook.HookDefinition); err != nil {
		f.fail(entry, fmt.Errorf("this %s hook is left out: %w", outer.Event, err))
		return
	}
	hook.Event, hook.IsGrouped, hook.Matcher = outer.Event, outer.IsGrouped, cmp.Or(hook.Matcher, outer.Matcher)
	for _, member := range entry.Value.(*hujson.Object).Members {
		if strings.EqualFold(keyOf(member), "hooks") && !outer.IsGrouped {
			hook.IsGrouped = true
			f.readEntries(member.Value, hook)
			return
		}
	}
	f.hooks = append(f.hooks, hook)
}

// AgentHooks reads the hooks of an agent's front matter, given as JSON. Their
// line is that of the key in the agent's file. None is admitted yet.
func AgentHooks(path string, value []byte, isProject bool) ([]Hook, []error) {
	f := hookFile{file: file{path, value}, isProject: isProject}
	if agent, err := readFile(path); err == nil {
		_, f.line = frontMatterHooks(agent.text)
	}
	if root := f.tree(); root.Value != nil {
		f.readEvents(root)
	}
	return f.hooks, f.problems
}

// frontMatterHooks returns the YAML of a Markdown file's hooks, and how many lines stand before it.
func frontMatterHooks(text []byte) (block string, linesBefore int) {
	var out strings.Builder
	number, fences, keyIndent := -1, 0, -1
	for raw := range bytes.Lines(text) {
		number++
		line := string(bytes.TrimSpace(raw))
		indent := len(raw) - len(bytes.TrimLeft(raw, " \t"))
		key, _, _ := strings.Cut(line, ":")
		switch {
		case line == "" || line[0] == '#' && fences > 0 || strings.HasPrefix(line, "```") && fences == 0:
		case strings.HasPrefix(line, "---") && (indent == 0 || fences == 0):
			if fences++; fences == 2 {
				return out.String(), linesBefore
			}
		case fences == 0:
			return "", 0
		case keyIndent >= 0 && (indent > keyIndent || line[0] == '-'):
			out.Write(raw)
		case strings.EqualFold(strings.Trim(key, `"' `), "hooks"):
			keyIndent, linesBefore = indent, number
			out.Write(raw)
		default:
			keyIndent = -1
		}
	}
	return out.String(), linesBefore
}
