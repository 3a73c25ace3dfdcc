package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"cinch/internal/policy"
)

// vscodeSettings are the keys of VS Code's settings that cinch honours.
type vscodeSettings struct {
	Terminal   approvalList `json:"chat.tools.terminal.autoApprove,omitempty"`
	Edits      approvalList `json:"chat.tools.edits.autoApprove,omitempty"`
	Enabled    *bool        `json:"chat.tools.terminal.enableAutoApprove,omitempty"`
	NoDefaults bool         `json:"chat.tools.terminal.ignoreDefaultAutoApproveRules,omitempty"`
}

// decodeVSCodeSettings does not parse a file that has nothing for cinch, since
// VS Code itself puts up with broken ones.
func decodeVSCodeSettings(f file, into *settingsFile) error {
	if !bytes.Contains(f.text, []byte("chat.tools.")) {
		return nil
	}
	return f.decode(&into.vscodeSettings, lenient)
}

func (s vscodeSettings) split() (tightening, loosening vscodeSettings) {
	asking := func(list approvalList) approvalList {
		return slices.DeleteFunc(slices.Clone(list), func(a policy.Approval) bool { return a.Decision != policy.Ask })
	}
	tightening = vscodeSettings{Terminal: asking(s.Terminal), Edits: asking(s.Edits), Enabled: s.Enabled}
	if len(tightening.Terminal) < len(s.Terminal) {
		loosening.Terminal = s.Terminal
	}
	if slices.ContainsFunc(s.Edits, func(a policy.Approval) bool { return a.Decision == policy.Allow && a.Key != "**/*" }) {
		loosening.Edits = s.Edits
	}
	loosening.NoDefaults = s.NoDefaults // it drops the default questions too
	return tightening, loosening
}

func (s vscodeSettings) autoApprove(source string) policy.AutoApprove {
	disabled := s.Enabled != nil && !*s.Enabled
	return policy.AutoApprove{Source: source, Terminal: s.Terminal, Edits: s.Edits, Disabled: disabled, NoDefaults: s.NoDefaults}
}

// An approvalList is a JSON object whose order matters.
type approvalList []policy.Approval

// approvalValue is the long form of a value; the short one is just Approve.
type approvalValue struct {
	Approve          *bool `json:"approve"`
	MatchCommandLine bool  `json:"matchCommandLine"`
}

func (list *approvalList) UnmarshalJSON(data []byte) error {
	value, err := hujson.Parse(data)
	if err != nil || string(data) == "null" {
		return err
	}
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return fmt.Errorf("an autoApprove setting must be an object, not %s", data)
	}
	for _, member := range object.Members {
		entry := policy.Approval{Key: member.Name.Value.(hujson.Literal).String()}
		var long approvalValue
		if raw := member.Value.Pack(); json.Unmarshal(raw, &long.Approve) != nil {
			if long = (approvalValue{}); json.Unmarshal(raw, &long) != nil {
				return fmt.Errorf("the autoApprove value of %q must be true, false, null or {approve, matchCommandLine}", entry.Key)
			}
		}
		if entry.WholeLine = long.MatchCommandLine; long.Approve != nil {
			entry.Decision = map[bool]policy.Decision{true: policy.Allow, false: policy.Ask}[*long.Approve]
		}
		*list = append(*list, entry)
	}
	return nil
}

// MarshalJSON shows the entries to a user who is asked to trust them.
func (list approvalList) MarshalJSON() ([]byte, error) {
	lines := make([]string, len(list))
	for i, entry := range list {
		verb := map[policy.Decision]string{policy.Allow: "allow", policy.Ask: "ask", "": "unset"}[entry.Decision]
		if entry.WholeLine {
			verb += " whole lines"
		}
		lines[i] = verb + ": " + entry.Key
	}
	return json.Marshal(lines)
}
