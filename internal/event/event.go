// Package event is the format of a session: the events of its log, the commands
// that its socket takes, and the one reducer that turns events into state.
// docs/sessions.md describes it for other programs.
package event

import (
	"time"

	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/policy"
)

// FormatVersion is the version of the log format.
const FormatVersion = 1

// MainAgent is the id of the agent that the user talks to.
const MainAgent = "main"

// Type says which of an event's payloads is set.
type Type string

// The types of event.
const (
	TypeSession    Type = "session"
	TypeStart      Type = "start"
	TypeMessage    Type = "message"
	TypeVerdict    Type = "verdict"
	TypeApproval   Type = "approval"
	TypeQuestion   Type = "question"
	TypeAnswer     Type = "answer"
	TypeNotice     Type = "notice"
	TypeCompaction Type = "compaction"
	TypeStop       Type = "stop"
	// These two are live only: they have no Seq, and are not in the file.
	TypeDelta    Type = "delta"
	TypeProgress Type = "progress"
)

// An Event is one line of the log.
type Event struct {
	Seq int `json:"seq"`
	// Parent is the event that this one follows in its agent's history. For a
	// child's start that is an event of the agent that delegated.
	Parent int       `json:"parent"`
	Agent  string    `json:"agent"`
	Time   time.Time `json:"time"`
	Type   Type      `json:"type"`

	Session *Session `json:"session,omitempty"`
	Start   *Start   `json:"start,omitempty"`
	Message *Message `json:"message,omitempty"`
	// Judged is the payload of a verdict, and of the approval that may follow it.
	Judged     *Judged     `json:"judged,omitempty"`
	Question   *Question   `json:"question,omitempty"`
	Answer     *Answer     `json:"answer,omitempty"`
	Compaction *Compaction `json:"compaction,omitempty"`
	Stop       *Stop       `json:"stop,omitempty"`
	// Text is the payload of a notice, a delta and a progress report.
	Text string `json:"text,omitempty"`
}

// Session opens every log.
type Session struct {
	Version   int    `json:"version"`
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
}

// Start opens an agent's history, with all that precedes the messages in a request.
// A later one changes that, and keeps the messages.
type Start struct {
	// Parent is the id of the agent that delegated, if one did.
	Parent      string     `json:"parent,omitempty"`
	Description string     `json:"description,omitempty"`
	Model       string     `json:"model"`
	System      string     `json:"system"`
	Tools       []ToolSpec `json:"tools"`
}

// A Compaction shortens an agent's context. The log keeps all that it takes out.
type Compaction struct {
	// Replaced is how many of the first messages give way to Summary.
	Replaced int      `json:"replaced,omitempty"`
	Summary  *Message `json:"summary,omitempty"`
	// Pruned lists, by their place before the compaction, the results that give way to Stub.
	Pruned []int  `json:"pruned,omitempty"`
	Stub   string `json:"stub,omitempty"`
}

// Judged is a call's plan, and what the policy made of it.
type Judged struct {
	CallID  string          `json:"callId"`
	Tool    string          `json:"tool"`
	Effects []effect.Effect `json:"effects"`
	policy.Verdict
}

// A Question is a form that a server puts to the user.
type Question struct {
	Tool    string `json:"tool"`
	Message string `json:"message"`
	Schema  any    `json:"schema"`
}

// An Answer settles an approval or a question.
type Answer struct {
	// To is the Seq of the event that asked.
	To       int          `json:"to"`
	Accepted bool         `json:"accepted"`
	Scope    config.Scope `json:"scope,omitempty"`
	// Content fills a question's form. It may be a password, so it is never logged.
	Content map[string]any `json:"content,omitempty"`
	// Reason says why nobody could accept, if that is the case.
	Reason string `json:"reason,omitempty"`
}

// Reason is why an agent stopped.
type Reason string

// The reasons to stop.
const (
	Done        Reason = "done"
	Failed      Reason = "failed"
	OutOfBudget Reason = "budget"
	Interrupted Reason = "interrupted"
)

// Stop ends an agent's turn.
type Stop struct {
	Reason Reason `json:"reason"`
	// Answer is the last thing that the agent said in this turn.
	Answer string `json:"answer,omitempty"`
	Error  string `json:"error,omitempty"`
}

// InterruptedResult is the result of a call that was cut short.
const InterruptedResult = "Interrupted; its effects are unknown."

// IsWhole reports whether an event has the payload that its type calls for.
func (e Event) IsWhole() bool {
	has, isKnown := map[Type]bool{
		TypeSession: e.Session != nil, TypeStart: e.Start != nil, TypeMessage: e.Message != nil, TypeVerdict: e.Judged != nil, TypeApproval: e.Judged != nil,
		TypeQuestion: e.Question != nil, TypeAnswer: e.Answer != nil, TypeCompaction: e.Compaction != nil, TypeStop: e.Stop != nil,
	}[e.Type]
	return has || !isKnown
}

// Equal reports whether a model would be told the same.
func (t ToolSpec) Equal(other ToolSpec) bool {
	return t.Name == other.Name && t.Description == other.Description && string(t.Parameters) == string(other.Parameters)
}
