// Package hooks runs the commands that users and trusted projects attach to events of a session.
package hooks

import (
	"encoding/json"

	"cinch/internal/effect"
	"cinch/internal/policy"
)

// Kind is a sort of event, in VS Code's spelling where it has one.
type Kind string

// The kinds.
const (
	SessionStart       Kind = "SessionStart"
	SessionEnd         Kind = "SessionEnd"
	UserPromptSubmit   Kind = "UserPromptSubmit"
	PreToolUse         Kind = "PreToolUse"
	PostToolUse        Kind = "PostToolUse"
	PostToolUseFailure Kind = "PostToolUseFailure"
	PermissionRequest  Kind = "PermissionRequest"
	Notification       Kind = "Notification"
	PreCompact         Kind = "PreCompact"
	SubagentStart      Kind = "SubagentStart"
	SubagentStop       Kind = "SubagentStop"
	Stop               Kind = "Stop"
	ErrorOccurred      Kind = "ErrorOccurred"
)

// An Event is what a hook is told. Its kind says which fields apply.
type Event struct {
	Kind Kind
	// Session is the session's id, and Log its file.
	Session, Log string
	// AgentID is empty for the main agent.
	AgentID, AgentName string
	// Cause is why a session starts (new, resume), why it ends (done, failed, budget,
	// blocked, interrupted), or why it is compacted (auto, manual).
	Cause string
	// Text is the prompt, the tool's result, the last answer, the error or the notification.
	Text string
	// IsRepeated marks a stop that follows one which a hook has blocked.
	IsRepeated bool

	// Tool is the model's name for it. Server and OwnName are set for a third-party one.
	Tool, Server, OwnName string
	CallID                string
	Arguments             json.RawMessage
	// Effects are those that a call has had, or that it asks about.
	Effects []effect.Effect
}

// An Outcome is what all the hooks of one event have said.
type Outcome struct {
	// Decision is empty if they have none. For any event Deny means blocked. Only
	// PreToolUse and PermissionRequest get Allow or Ask.
	Decision policy.Decision
	// Reason goes to the model. Source names the file of the hook that decided.
	Reason, Source string
	// Arguments, if set, replace a call's.
	Arguments json.RawMessage
	// Context is for the model.
	Context string
	// Halt, if set, says why the turn must end.
	Halt string
	// Notices are for the user. Like the other texts they hold what hooks have printed.
	Notices []string
}
