package config

import (
	"bytes"
	"cmp"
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
	URLs       urlList      `json:"chat.tools.urls.autoApprove,omitempty"`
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
	for _, entry := range s.URLs {
		if entry.Request == policy.Allow || entry.Response == policy.Allow {
			loosening.URLs = s.URLs
		}
		if entry.Request == policy.Ask || entry.Response == policy.Ask {
			tightening.URLs = append(tightening.URLs, policy.URLApproval{Key: entry.Key, Request: policy.Ask, Response: policy.Ask})
		}
	}
	loosening.NoDefaults = s.NoDefaults // it drops the default questions too
	return tightening, loosening
}

func (s vscodeSettings) autoApprove(source string) policy.AutoApprove {
	disabled := s.Enabled != nil && !*s.Enabled
	return policy.AutoApprove{Source: source, Terminal: s.Terminal, Edits: s.Edits, URLs: s.URLs, Disabled: disabled, NoDefaults: s.NoDefaults}
}

// An approvalList is a JSON object whose order matters.
type approvalList []policy.Approval

// approvalValue is the long form of a value; the short one is just Approve.
type approvalValue struct {
	Approve          *bool `json:"approve"`
	MatchCommandLine bool  `json:"matchCommandLine"`
}

func (list *approvalList) UnmarshalJSON(data []byte) error {
	return eachMember(data, func(key string, raw []byte) error {
		var long approvalValue
		if json.Unmarshal(raw, &long.Approve) != nil {
			if long = (approvalValue{}); json.Unmarshal(raw, &long) != nil {
				return fmt.Errorf("the autoApprove value of %q must be true, false, null or {approve, matchCommandLine}", key)
			}
		}
		*list = append(*list, policy.Approval{Key: key, Decision: decisionOf(long.Approve), WholeLine: long.MatchCommandLine})
		return nil
	})
}

// eachMember visits the members of an autoApprove setting in their order.
func eachMember(data []byte, visit func(key string, raw []byte) error) error {
	value, err := hujson.Parse(data)
	if err != nil || string(data) == "null" {
		return err
	}
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return fmt.Errorf("an autoApprove setting must be an object, not %s", data)
	}
	for _, member := range object.Members {
		if err := visit(member.Name.Value.(hujson.Literal).String(), member.Value.Pack()); err != nil {
			return err
		}
	}
	return nil
}

func decisionOf(approve *bool) policy.Decision {
	switch {
	case approve == nil:
		return ""
	case *approve:
		return policy.Allow
	}
	return policy.Ask
}

func verbOf(decision policy.Decision) string { return cmp.Or(string(decision), "unset") }

// MarshalJSON shows the entries to a user who is asked to trust them.
func (list approvalList) MarshalJSON() ([]byte, error) {
	lines := make([]string, len(list))
	for i, entry := range list {
		verb := verbOf(entry.Decision)
		if entry.WholeLine {
			verb += " whole lines"
		}
		lines[i] = verb + ": " + entry.Key
	}
	return json.Marshal(lines)
}

// A urlList is the approvalList of URLs.
type urlList []policy.URLApproval

func (list *urlList) UnmarshalJSON(data []byte) error {
	return eachMember(data, func(key string, raw []byte) error {
		var both *bool
		var long struct{ ApproveRequest, ApproveResponse *bool }
		if json.Unmarshal(raw, &both) == nil {
			long.ApproveRequest, long.ApproveResponse = both, both
		} else if json.Unmarshal(raw, &long) != nil {
			return fmt.Errorf("the autoApprove value of %q must be true, false or {approveRequest, approveResponse}", key)
		}
		*list = append(*list, policy.URLApproval{Key: key, Request: decisionOf(long.ApproveRequest), Response: decisionOf(long.ApproveResponse)})
		return nil
	})
}

// MarshalJSON shows the entries to a user who is asked to trust them.
func (list urlList) MarshalJSON() ([]byte, error) {
	lines := make([]string, len(list))
	for i, entry := range list {
		lines[i] = fmt.Sprintf("%s requests, %s responses: %s", verbOf(entry.Request), verbOf(entry.Response), entry.Key)
	}
	return json.Marshal(lines)
}
