package hooks

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"cinch/internal/config"
	"cinch/internal/workspace"
)

// A Set is some hooks. The zero value has none. It is safe for concurrent use.
type Set struct {
	hooks []*hook
	// ws and background are shared with the sets that are made from this one.
	ws         workspace.Workspace
	background *background
}

type hook struct {
	config.Hook
	ws      workspace.Workspace
	kind    Kind
	dialect *dialect
	// isAlsoStop marks an agent's own Stop hook, which also runs when it stops as a subagent.
	isAlsoStop bool
	// isCopilots marks one that is written for Copilot CLI, whatever the spelling of its event.
	isCopilots bool
	matcher    matcher
	condition  condition
	argv       []string
	timeout    time.Duration
	verify     func() error
	hasRun     atomic.Bool
}

// Load reads the user's and the project's hook files, and runs nothing. What awaits
// trust is left out, and noted in the loader. Each problem names its file and line.
func Load(ws workspace.Workspace, loader *config.Loader) (set Set, problems []error) {
	entries, problems := loader.Hooks()
	set, more := Set{ws: ws, background: newBackground()}.add(loader, entries, false)
	return set, append(problems, more...)
}

// With adds the hooks in an agent's front matter, given as JSON. A project's need trust.
// The result is for that agent alone: its Stop hooks answer to SubagentStop too.
func (s Set) With(loader *config.Loader, path string, hooks []byte, isProject bool) (set Set, problems []error) {
	if len(hooks) == 0 {
		return s, nil
	}
	if s.background == nil {
		s.ws, s.background = loader.Workspace(), newBackground()
	}
	entries, problems := config.AgentHooks(path, hooks, isProject)
	set, more := s.add(loader, entries, true)
	return set, append(problems, more...)
}

// IsMild reports whether a problem is no fault of its file, but something that
// is meant for another product or platform.
func IsMild(problem error) bool { return errors.Is(problem, errors.ErrUnsupported) }

// Len counts the hooks.
func (s Set) Len() int { return len(s.hooks) }

// Has reports whether any hook is for a kind of event.
func (s Set) Has(kind Kind) bool {
	return slices.ContainsFunc(s.hooks, func(h *hook) bool { return h.isFor(kind) })
}

func (h *hook) isFor(kind Kind) bool { return h.kind == kind || h.isAlsoStop && kind == SubagentStop }

func (s Set) add(loader *config.Loader, entries []config.Hook, isAgents bool) (_ Set, problems []error) {
	s.hooks = slices.Clip(s.hooks)
	seen := map[string]bool{} // an entry that stands in two files runs once
	for _, entry := range entries {
		owner := loader
		if entry.IsProject {
			owner = loader.Owner(entry.File)
		}
		h, err := newHook(owner.Workspace(), entry)
		if err != nil {
			problems = append(problems, entry.Problem(fmt.Errorf("this %s hook is left out: %w", entry.Event, err)))
			continue
		}
		key := h.ws.Dir + encode(entry)
		if seen[key] {
			continue
		}
		var standing config.Standing
		standing, h.verify = owner.AdmitHook(entry)
		// A guard whose script has changed stays, to refuse the calls that it cannot look at.
		if standing == config.Trusted || standing == config.Lapsed && h.kind == PreToolUse {
			h.isAlsoStop, seen[key] = isAgents && h.kind == Stop, true
			s.hooks = append(s.hooks, h)
		}
	}
	return s, problems
}

func newHook(ws workspace.Workspace, entry config.Hook) (h *hook, err error) {
	h = &hook{Hook: entry, ws: ws, dialect: dialects().VSCode}
	if h.kind, err = kindOf(entry); err != nil {
		return nil, err
	}
	switch strings.ToLower(strings.TrimSpace(entry.Type)) {
	case "", "command":
	case "http", "prompt", "agent", "mcp_tool":
		return nil, config.Unsupported(fmt.Sprintf("its type is %q, and cinch runs only commands", entry.Type))
	default:
		return nil, fmt.Errorf(`its "type" is %q, and must be "command"`, entry.Type)
	}
	switch {
	case config.IsClaudeFile(entry.File):
		h.dialect = dialects().Claude
	case unicode.IsLower(rune(entry.Event[0])):
		h.dialect = dialects().Copilot
	case entry.IsGrouped:
		h.dialect = dialects().Claude
	}
	h.isCopilots = h.dialect == dialects().Copilot || entry.Bash != "" || entry.PowerShell != ""
	seconds := h.dialect.Timeout
	for _, given := range []any{entry.Timeout, entry.TimeoutSec} {
		if given == nil {
			continue
		}
		if seconds, _ = number(given); seconds <= 0 {
			return nil, errors.New("its timeout must be a positive number of seconds")
		}
	}
	h.timeout = time.Duration(min(seconds, 24*60*60) * float64(time.Second))
	if h.matcher, err = newMatcher(entry.Matcher, h.dialect == dialects().Copilot); err != nil {
		return nil, err
	}
	if h.condition, err = newCondition(entry.If); err != nil {
		return nil, err
	}
	h.argv, err = commandFor(runtime.GOOS, ws, entry.HookDefinition)
	return h, err
}

var (
	kinds = []Kind{
		SessionStart, SessionEnd, UserPromptSubmit, PreToolUse, PostToolUse, PostToolUseFailure, PermissionRequest,
		Notification, PreCompact, SubagentStart, SubagentStop, Stop, ErrorOccurred,
	}
	otherSpellings = [][2]Kind{{"userPromptSubmitted", UserPromptSubmit}, {"agentStop", Stop}, {"StopFailure", ErrorOccurred}}
	// absentEvents are those of other products that never happen here.
	absentEvents = "preMcpToolCall userPromptTransformed postResult Setup PostCompact PostToolBatch PermissionDenied UserPromptExpansion " +
		"TeammateIdle TaskCreated TaskCompleted Elicitation ElicitationResult ConfigChange WorktreeCreate WorktreeRemove " +
		"InstructionsLoaded CwdChanged FileChanged MessageDisplay PreModelSwitch PostModelSwitch"
)

func kindOf(entry config.Hook) (Kind, error) {
	is := func(name string) bool { return strings.EqualFold(name, entry.Event) }
	for _, kind := range kinds {
		if is(string(kind)) {
			return kind, nil
		}
	}
	for _, pair := range otherSpellings {
		if is(string(pair[0])) {
			return pair[1], nil
		}
	}
	if config.IsClaudeFile(entry.File) && !entry.IsProject || slices.ContainsFunc(strings.Fields(absentEvents), is) {
		return "", config.Unsupported("cinch has no such event")
	}
	return "", fmt.Errorf("there is no such event; use one of %s", strings.Trim(fmt.Sprint(kinds), "[]"))
}

func (k Kind) isOfCall() bool { return k.decides() || k == PostToolUse || k == PostToolUseFailure }

// decides is true of the events at which a hook can allow a call.
func (k Kind) decides() bool { return k == PreToolUse || k == PermissionRequest }

func (k Kind) canBeBlocked() bool {
	return k.isOfCall() || k == UserPromptSubmit || k == PreCompact || k == Stop || k == SubagentStop
}
