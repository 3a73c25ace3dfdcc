package hooks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"cinch/internal/policy"
)

// maxTextBytes bounds each text that a hook gives the model or the user.
const maxTextBytes = 16 << 10

// An answer is what one run of a hook has said, in any dialect.
type answer struct {
	decision              policy.Decision
	reason, context, halt string
	arguments             object
	notices               []string
}

// output has the fields of all dialects, which do not clash. Each is read both
// at the top and inside hookSpecificOutput.
type output struct {
	Continue                                     *bool
	StopReason, SystemMessage, HookEventName     string
	Reason, Message, AdditionalContext           string
	Behavior                                     string
	PermissionDecision, PermissionDecisionReason string
	Interrupt                                    bool
	// Decision is a word, or an object with a Behavior.
	Decision                   json.RawMessage
	UpdatedInput, ModifiedArgs any
	HookSpecificOutput         *output

	ModifiedPrompt, ModifiedResult, UpdatedToolOutput, UpdatedMCPToolOutput any
}

func (h *hook) interpret(kind Kind, r result) (a answer) {
	if r.err != nil {
		a.reason = "it " + r.err.Error()
		a.notices = []string{r.err.Error()}
		if h.blocksOnFailure(kind) {
			a.decision = policy.Deny
		} else if kind == PreToolUse {
			a.decision = policy.Ask // its silence is no consent
		}
		return a
	}
	isJSON := a.read(kind, r.stdout, h.dialect == dialects().VSCode)
	if r.status == 0 {
		if !isJSON && slices.Contains(h.dialect.PlainContext, kind) {
			a.context = r.stdout
		} else if !isJSON && a.decision == "" && strings.HasPrefix(strings.TrimSpace(r.stdout), "{") {
			return h.interpret(kind, result{err: errors.New("printed JSON that is not valid")})
		}
		return a
	}
	said := cmp.Or(strings.TrimSpace(r.stderr), a.reason, strings.TrimSpace(r.stdout))
	// A hook that has failed can still refuse, but not allow or change anything.
	if kind.canBeBlocked() && (a.decision == policy.Deny || h.blocksWith(kind, r.status)) {
		return answer{decision: policy.Deny, halt: a.halt, reason: cmp.Or(said, fmt.Sprintf("it ended with status %d", r.status))}
	}
	return answer{notices: []string{strings.TrimSuffix(fmt.Sprintf("ended with status %d: %s", r.status, said), ": ")}}
}

func (h *hook) blocksOnFailure(kind Kind) bool {
	return h.OnFailure == "block" && (kind.decides() || kind == UserPromptSubmit)
}

// blocksWith follows Copilot CLI for its hooks, whose guards refuse with any status.
// At a prompt only 1 does, lest a logger that lacks a program bar every request.
func (h *hook) blocksWith(kind Kind, status int) bool {
	return status == 2 || h.blocksOnFailure(kind) || h.isCopilots && (kind == PreToolUse || kind == UserPromptSubmit && status == 1)
}

// read takes in a hook's output, and reports whether all of it is JSON objects.
// One that follows other text can only refuse or ask, since that text may
// quote what a model or a tool has written.
func (a *answer) read(kind Kind, stdout string, haltsOnReason bool) (isJSON bool) {
	stdout = strings.TrimSpace(strings.TrimPrefix(stdout, "\uFEFF"))
	outputs, isJSON := parseOutputs(stdout)
	if start := strings.LastIndex(stdout, "\n{"); !isJSON && start >= 0 {
		outputs, _ = parseOutputs(stdout[start+1:])
	}
	for _, o := range outputs {
		a.take(kind, &o)
		if o.Continue != nil && !*o.Continue || haltsOnReason && o.StopReason != "" {
			a.halt = cmp.Or(o.StopReason, a.reason, "it gave no reason")
		}
	}
	if !isJSON {
		if *a = (answer{decision: a.decision, reason: a.reason, halt: a.halt}); a.decision == policy.Allow {
			a.decision = ""
		}
	}
	return isJSON
}

// parseOutputs returns the objects with which the text begins, and whether they are all of it.
func parseOutputs(text string) (outputs []output, isAll bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for strings.HasPrefix(strings.TrimSpace(text[decoder.InputOffset():]), "{") {
		var o output
		err := decoder.Decode(&o)
		if _, isOneField := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !isOneField {
			return outputs, false
		}
		outputs = append(outputs, o)
	}
	_, err := decoder.Token()
	return outputs, err == io.EOF && len(outputs) > 0
}

func (a *answer) take(kind Kind, o *output) {
	var word string
	var inner output
	if json.Unmarshal(o.Decision, &word) != nil && strings.HasPrefix(string(o.Decision), "{") {
		_ = decode(string(o.Decision), &inner) // a field of the wrong type is left out
		inner.Decision = nil
		a.take(kind, &inner)
	}
	isForThis := o.HookEventName == "" || strings.EqualFold(o.HookEventName, string(kind))
	for _, word := range []string{word, o.PermissionDecision, o.Behavior} {
		decision := a.decisionOf(word)
		applies := decision == policy.Deny && kind.canBeBlocked() || kind.decides() && (isForThis || decision == policy.Ask)
		if applies && isStricter(decision, a.decision) {
			a.decision, a.reason = decision, ""
		}
		if applies && decision != "" && decision == a.decision {
			a.reason = cmp.Or(a.reason, o.PermissionDecisionReason, o.Reason, o.Message)
		}
	}
	for _, value := range []any{o.ModifiedArgs, o.UpdatedInput} {
		if arguments, ok := unquote(value).(object); ok && kind.decides() && isForThis {
			a.arguments = arguments
		}
	}
	if o.Interrupt && a.decision == policy.Deny {
		a.halt = cmp.Or(a.reason, "it gave no reason")
	}
	a.context = joinTexts(a.context, o.AdditionalContext)
	if o.SystemMessage != "" {
		a.notices = append(a.notices, "says: "+o.SystemMessage)
	}
	if o.ModifiedPrompt != nil || o.ModifiedResult != nil || o.UpdatedToolOutput != nil || o.UpdatedMCPToolOutput != nil {
		a.notices = append(a.notices, "would rewrite the prompt or the result, which cinch leaves as it is")
	}
	if o.HookSpecificOutput != nil {
		a.take(kind, o.HookSpecificOutput)
	}
}

func (a *answer) decisionOf(word string) policy.Decision {
	switch strings.ToLower(word) {
	case "":
	case "allow", "approve":
		return policy.Allow
	case "ask", "defer":
		return policy.Ask
	case "deny", "block":
		return policy.Deny
	default:
		a.notices = append(a.notices, fmt.Sprintf("gave the decision %q, which is none of allow, ask, deny and block", word))
	}
	return ""
}

func isStricter(decision, than policy.Decision) bool {
	order := []policy.Decision{policy.Allow, policy.Ask, policy.Deny}
	return slices.Index(order, decision) > slices.Index(order, than)
}

// joinTexts adds a paragraph, unless it repeats the last.
func joinTexts(first, second string) string {
	if second = strings.TrimSpace(second); first == second || strings.HasSuffix(first, "\n\n"+second) {
		return first
	}
	return strings.TrimSpace(first + "\n\n" + second)
}

func bounded(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxTextBytes {
		text = strings.ToValidUTF8(text[:maxTextBytes], "") + "\n[The rest of the hook's output is cut.]"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
