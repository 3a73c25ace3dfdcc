// Package event is the format of a session: the events of its log, the commands
// that its socket takes, and the one reducer that turns events into state.
// docs/sessions.md describes it for other programs.
package event

import (
	"cmp"
	"slices"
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
	TypeTitle      Type = "title"
	TypeMove       Type = "move"
	TypeRewind     Type = "rewind"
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

	// Session is also the payload of a move, and Message that of a title.
	Session *Session `json:"session,omitempty"`
	Start   *Start   `json:"start,omitempty"`
	Message *Message `json:"message,omitempty"`
	// Judged is the payload of a verdict, and of the approval that may follow it.
	Judged     *Judged     `json:"judged,omitempty"`
	Question   *Question   `json:"question,omitempty"`
	Answer     *Answer     `json:"answer,omitempty"`
	Compaction *Compaction `json:"compaction,omitempty"`
	Stop       *Stop       `json:"stop,omitempty"`
	Rewind     *Rewind     `json:"rewind,omitempty"`
	// Text is the payload of a notice, a delta and a progress report.
	Text string `json:"text,omitempty"`
}

// Session opens every log.
type Session struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Place
}

// A Place is where a session works.
type Place struct {
	Workspace string `json:"workspace"`
	// Origin is the user's own checkout, if Workspace is a worktree made for the session.
	Origin string `json:"origin,omitempty"`
}

// Home is the folder to which the user would say that the session belongs.
func (p Place) Home() string { return cmp.Or(p.Origin, p.Workspace) }

// A Rewind takes the main agent back to how it was before a request. The log keeps what it drops.
type Rewind struct {
	// Request is the Seq of that request. 0 takes the latest rewind back.
	Request int `json:"request"`
}

// Start opens an agent's history, with all that precedes the messages in a request.
// A later one changes that, and keeps the messages.
type Start struct {
	// Parent is the id of the agent that delegated, if one did.
	Parent      string `json:"parent,omitempty"`
	Description string `json:"description,omitempty"`
	Name        string `json:"name,omitempty"`
	Model       string `json:"model"`
	// Chosen is what the user's next request gets. A prompt file or an agent may have had its own way in this one.
	Chosen Choice     `json:"chosen,omitzero"`
	System string     `json:"system"`
	Tools  []ToolSpec `json:"tools"`
	// Foreign is set once another harness has the conversation in a session of its own.
	Foreign Foreign `json:"foreign,omitzero"`
}

// Foreign is another harness's session.
type Foreign struct {
	ID string `json:"id"`
	// For names what it stands for. A fork, a move or a rewind has another name.
	For string `json:"for"`
	// Since is how many of the agent's messages came before it.
	Since int `json:"since"`
}

// A Choice is an agent's name and a model's, and that of another harness if one runs in cinch's place.
type Choice struct {
	Agent   string `json:"agent,omitempty"`
	Model   string `json:"model,omitempty"`
	Harness string `json:"harness,omitempty"`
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
	// Warning tells whoever is asked what of the call could not be undone.
	Warning string `json:"warning,omitempty"`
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
	Blocked     Reason = "blocked"
	Interrupted Reason = "interrupted"
)

// Stop ends an agent's turn.
type Stop struct {
	Reason Reason `json:"reason"`
	// Answer is the last thing that the agent said in this turn.
	Answer string `json:"answer,omitempty"`
	Error  string `json:"error,omitempty"`
	// Plan is the file that holds the agent's plan, if it makes one.
	Plan     string    `json:"plan,omitempty"`
	Handoffs []Handoff `json:"handoffs,omitempty"`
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

// InterruptedResult is the result of a call that was cut short.
const InterruptedResult = "Interrupted; its effects are unknown."

// IsWhole reports whether an event has the payload that its type calls for.
func (e Event) IsWhole() bool {
	switch e.Type {
	case TypeSession, TypeMove:
		return e.Session != nil
	case TypeStart:
		return e.Start != nil
	case TypeMessage, TypeTitle:
		return e.Message != nil
	case TypeVerdict, TypeApproval:
		return e.Judged != nil
	case TypeQuestion:
		return e.Question != nil
	case TypeAnswer:
		return e.Answer != nil
	case TypeCompaction:
		return e.Compaction != nil
	case TypeStop:
		return e.Stop != nil
	case TypeRewind:
		return e.Rewind != nil
	}
	return true
}

// Equal reports whether another start would add nothing.
func (s *Start) Equal(other Start) bool {
	return s.Name == other.Name && s.Model == other.Model && s.Chosen == other.Chosen && s.System == other.System && slices.EqualFunc(s.Tools, other.Tools, ToolSpec.Equal)
}

// Equal reports whether a model would be told the same.
func (t ToolSpec) Equal(other ToolSpec) bool {
	return t.Name == other.Name && t.Description == other.Description && string(t.Parameters) == string(other.Parameters)
}
