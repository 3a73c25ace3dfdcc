// Package custom reads what a team and a user have written for their agents:
// instructions, skills, prompt files and agents. Reading them runs nothing.
package custom

import (
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// Scope is where a file comes from. On a clash of names the earlier scope wins.
type Scope string

// The scopes.
const (
	OfProject Scope = "project"
	OfUser    Scope = "user"
	BuiltIn   Scope = "built in"
)

// A File is what all kinds have in common.
type File struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Path is real and absolute. It is empty for a built-in file.
	Path  string `json:"path,omitempty"`
	Scope Scope  `json:"scope"`
}

// Source returns the whole file as text.
func (f File) Source() (string, error) { return "", nil }

// Body returns what a model is given: the text after the front matter.
func (f File) Body() (string, error) { return "", nil }

// An Agent is a prompt with its tools and model.
type Agent struct {
	File
	Tools Tools `json:"-"`
	// Models are as the file spells them, the preferred first.
	Models []string `json:"models,omitempty"`
	Effort string   `json:"-"`
	// IsForUsers and IsForModels say who may choose it.
	IsForUsers  bool      `json:"userInvocable"`
	IsForModels bool      `json:"subagent"`
	Handoffs    []Handoff `json:"handoffs,omitempty"`
	// ReadOnly means that neither it nor its children can change the workspace.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Plans means that its answer is kept as the session's plan.
	Plans bool `json:"-"`
	// Hooks is the front matter's value as JSON, if it has one.
	Hooks []byte `json:"-"`
}

// A Handoff is a next step that an agent offers when it is done.
type Handoff struct {
	Label  string `json:"label"`
	Agent  string `json:"agent"`
	Prompt string `json:"prompt"`
	Model  string `json:"model,omitempty"`
	// Send means that the prompt is sent as it is, rather than offered for editing.
	Send bool `json:"send,omitempty"`
}

// A Prompt is a file that a user runs as /name.
type Prompt struct {
	File
	// Agent is empty to keep the current one. Tools, if set, replace the agent's.
	Agent  string   `json:"agent,omitempty"`
	Models []string `json:"models,omitempty"`
	Tools  Tools    `json:"-"`
}

// Expand returns the request that the prompt makes with some arguments.
func (p *Prompt) Expand(arguments string) (string, error) { return arguments, nil }

// A Skill is know-how that a model reads when it needs it.
type Skill struct {
	File
	IsForUsers  bool `json:"userInvocable"`
	IsForModels bool `json:"modelInvocable"`
}

// A Problem is something in one file that is not in effect.
type Problem struct {
	Path string
	// Line is 0 if it is the whole file's.
	Line int
	Text string
	// IsFatal means that the file is left out.
	IsFatal bool
}

// A Library is all the files that bear on one workspace. It is safe for concurrent use.
type Library struct {
	// Each list is in order of scope and then name, and has each name once.
	Agents []*Agent
	Skills []*Skill
	// Always are the instructions of every request, the most important first.
	Always []File
	// Conditional are the instruction files that apply to some paths, or on demand.
	Conditional []*Instruction
	Problems    []Problem
}

// An Instruction is a file of rules for certain paths.
type Instruction struct {
	File
	// ApplyTo is empty for one that a model reads by its description.
	ApplyTo []string
}

// Load finds the files, and reads no more of them than their front matter.
func Load(ws workspace.Workspace, guard policy.Guard) *Library { return &Library{} }

// Agent finds one by its name or its file's, in any letter case. It returns nil if there is none.
func (l *Library) Agent(name string) *Agent { return nil }

// Subagents returns those that an agent may start.
func (l *Library) Subagents(parent *Agent) []*Agent { return nil }

// Prompts returns what can be run as /name: prompt files, and then the skills that are for users.
func (l *Library) Prompts() []*Prompt { return nil }

// Prompt finds one of those by name, or returns nil.
func (l *Library) Prompt(name string) *Prompt { return nil }

// For returns the instructions that apply to a real path and are not among Always:
// nested AGENTS.md files from the outside in, and then those whose globs match.
func (l *Library) For(path string) []File { return nil }

// Readable lists the real paths outside the workspace that the user's own skills and instructions have.
func (l *Library) Readable() []string { return nil }

// A Tool is what a list of tools is matched against.
type Tool struct {
	// Name is the model's name for it, and OwnName its server's.
	Name, OwnName, Server string
	// IsOurs is set for the bundled servers' tools and the host's own.
	IsOurs bool
}

// Tools is a file's choice of tools. The zero value allows all.
type Tools struct{}

// IsSet reports whether the file has made a choice.
func (t Tools) IsSet() bool { return false }

// Allows reports whether a tool is among those chosen.
func (t Tools) Allows(tool Tool) bool { return true }

// Lacking returns the names in the list, as written, that stand for none of the tools that there are.
func (t Tools) Lacking(tools []Tool) []string { return nil }

// Models are those that a file may choose among.
type Models struct {
	Main, Fast, Plan string
	// Others are the further models that the settings name, each as it can be opened.
	Others []string
}

// Choose returns the first of the wanted models that there is. It fails if there is none.
func (m Models) Choose(wanted []string) (name string, ok bool) { return m.Main, true }
