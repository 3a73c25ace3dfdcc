// Package effect describes what a tool call would do. Servers state effects as
// facts; only package policy decides about them.
package effect

import "slices"

// Kind is the sort of an effect.
type Kind string

// The kinds of effect.
const (
	Read     Kind = "read"
	Write    Kind = "write"
	Exec     Kind = "exec"
	Network  Kind = "network"
	Delegate Kind = "delegate"
	Opaque   Kind = "opaque"
)

// Change is the way in which a write alters its path.
type Change string

// The ways to write.
const (
	Create Change = "create"
	Edit   Change = "change"
	Move   Change = "move"
	Delete Change = "delete"
	// Redirect is a shell redirection, whose content nobody has seen.
	Redirect Change = "redirect"
)

// Reach is whose prompts a note will enter.
type Reach string

// The reaches.
const (
	OfSession    Reach = "session"
	OfRepository Reach = "repository"
	OfUser       Reach = "user"
)

// An Effect is one thing that a call would do. Its kind says which fields apply.
type Effect struct {
	Kind Kind `json:"kind"`

	// Path is what is read or written: absolute, with links resolved. It is empty
	// for a command's write whose target is only known when it runs.
	Path string `json:"path,omitempty"`
	// Link is the path as it was named, if a link led elsewhere.
	Link string `json:"link,omitempty"`
	// Presumed marks a path that is merely an argument of an unknown program,
	// which may read it, write it or leave it alone.
	Presumed bool   `json:"presumed,omitempty"`
	Change   Change `json:"change,omitempty"`
	Diff     string `json:"diff,omitempty"`
	// Reach marks a write to one of the notes that cinch keeps outside the workspace.
	Reach Reach `json:"reach,omitempty"`

	Script *Script `json:"script,omitempty"`
	URL    string  `json:"url,omitempty"`
	// Label says in words what a URL that only the policy reads stands for.
	Label string `json:"label,omitempty"`
	// Agent names the child of a delegation.
	Agent string `json:"agent,omitempty"`
	// Reason says why an opaque effect cannot be known.
	Reason string `json:"reason,omitempty"`
}

// MayWrite reports whether some effects could change a file other than cinch's own notes.
func MayWrite(effects []Effect) bool {
	return slices.ContainsFunc(effects, func(e Effect) bool {
		return e.Kind == Opaque || e.Kind == Write && e.Reach == "" ||
			e.Kind == Exec && slices.ContainsFunc(e.Script.Commands, func(c Command) bool { return !c.ReadOnly })
	})
}

// A Script is a parsed command line. The files that it names are read and
// write effects beside it.
type Script struct {
	Text     string    `json:"text"`
	Dir      string    `json:"dir"`
	Commands []Command `json:"commands"`
	// Sandboxed means that the kernel will confine all of it to the workspace.
	Sandboxed bool `json:"sandboxed,omitempty"`
}

// A Command is one program or builtin that a script can run, at any depth. A
// wrapper such as timeout and the command that it wraps are two.
type Command struct {
	Text string `json:"text"`
	// Words are the name and arguments after expansion, as far as they are known.
	Words []string `json:"words,omitempty"`
	// Partial means that unknown words follow.
	Partial bool `json:"partial,omitempty"`
	// ReadOnly means that it is known to do nothing but read the paths stated.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Mixed means that the program or subcommand has harmless and harmful uses,
	// so that its name alone says little.
	Mixed bool `json:"mixed,omitempty"`
	// Presumed marks input to a program, which need not take it for a command.
	Presumed bool `json:"presumed,omitempty"`
	// Reason says why it is not known to be read-only.
	Reason string `json:"reason,omitempty"`
}
