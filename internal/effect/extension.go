package effect

import "encoding/json"

// Extension is the MCP extension by which a client takes over the judging of
// effects. Both sides declare it as a capability. A server then puts each
// plan's effects, under this key, in the _meta of an elicitation.
const Extension = "cinch/effects"

// The other _meta keys that cinch uses.
const (
	CallerKey  = "cinch/caller"  // on a call: a Caller
	GrantKey   = "cinch/grant"   // on an accepted elicitation: a Grant
	RefusalKey = "cinch/refusal" // on a declined elicitation: what the model is to be told; without it, the host has left the call
	TraitsKey  = "cinch/traits"  // on a tool: Traits
	DiffKey    = "cinch/diff"    // on a result: a unified diff
	DeniedKey  = "cinch/denied"  // on a result: the grounds on which the server's own flags refused it
	ExitKey    = "cinch/exit"    // on a result: a command's exit status
	TodosKey   = "cinch/todos"   // on a result: the agent's todo list, as text
)

// ContextURI is the resource in which a server tells an agent what it should bear in mind.
const ContextURI = "cinch://context"

// An Offer is a server's side of the [Extension] capability.
type Offer struct {
	Context Occasion `json:"context,omitempty"`
	// Sources, if set, are paths in the state folder, in which * is the session's id. While
	// none of them exists the server has nothing to say, and is not started to say it.
	Sources []string `json:"sources,omitempty"`
}

// An Occasion is when a host reads a server's [ContextURI].
type Occasion string

// The occasions.
const (
	// AtStart is an agent's first request, and each summary. The server is started for it.
	AtStart Occasion = "start"
	// AtPrompt is each later prompt, and each summary, if the server is running.
	AtPrompt Occasion = "prompt"
	// AfterChange is the request after a call that may have written, and after one for which
	// there was something to say, if the server is running.
	AfterChange Occasion = "change"
)

// A Caller is who makes a call, and what a server must know of the caller's
// policy in order to state the facts.
type Caller struct {
	Workspace string `json:"workspace"`
	Session   string `json:"session,omitempty"`
	Agent     string `json:"agent"`
	// Roots holds the host's own --root folders, if it has any. Fence is where
	// this agent's file tools must stay.
	Roots []string `json:"roots,omitempty"`
	Fence []string `json:"fence,omitempty"`
	// Readable lists folders beyond the fence that may be read, such as skills.
	Readable []string `json:"readable,omitempty"`
	// Guarded holds the globs of the rules that restrict reading. A tool that
	// reads a whole tree must not show the files that they match.
	Guarded []string `json:"guarded,omitempty"`
	// Sandbox is set if commands must be confined.
	Sandbox *Sandbox `json:"sandbox,omitempty"`
}

// Sandbox configures the confinement of commands.
type Sandbox struct {
	// Writable lists folders outside the workspace, such as build caches.
	Writable []string `json:"writable,omitempty"`
}

// A Grant comes with the approval of a delegation. Its token is good for
// starting and following one child on the session's socket.
type Grant struct {
	Socket string `json:"socket"`
	Token  string `json:"token"`
}

// Traits tell a host what MCP's annotations cannot.
type Traits struct {
	// Edits marks a tool that does nothing but write, which read-only mode hides.
	Edits bool `json:"edits,omitempty"`
	// Concurrent marks a tool that may run beside others though it is not read-only.
	Concurrent bool `json:"concurrent,omitempty"`
	// Delegates marks a tool that starts agents, which is not offered where none may be started.
	Delegates bool `json:"delegates,omitempty"`
	// Unhosted marks a tool that only other clients need.
	Unhosted bool `json:"unhosted,omitempty"`
}

// FromMeta decodes one key of a _meta map, and reports whether it held a T.
func FromMeta[T any](meta map[string]any, key string) (value T, ok bool) {
	raw, ok := meta[key]
	if !ok {
		return value, false
	}
	data, err := json.Marshal(raw)
	ok = err == nil && json.Unmarshal(data, &value) == nil
	return value, ok
}
