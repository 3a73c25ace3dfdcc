package custom

import (
	"cmp"
	"strings"
	"testing"
)

func TestChoose(t *testing.T) {
	const sonnet, haiku = "anthropic/claude-sonnet-4-5-20250929", "openrouter/anthropic/claude-3.5-haiku"
	m := Models{Main: "gpt-4.1", Fast: "gpt-5-mini", Others: []string{
		sonnet, haiku, "azure/gpt-4.1", "gpt-5.3-codex", "gemini/gemini-3-pro-preview", "us.anthropic.claude-opus-4-20250514-v1:0", "gpt-4o-2024-08-06",
	}}
	for wanted, want := range map[string]string{
		"GPT-4.1 (copilot)": "gpt-4.1", "azure/gpt-4.1": "azure/gpt-4.1", "inherit": "gpt-4.1", "plan": "gpt-4.1", "fast": "gpt-5-mini",
		"GPT-5 mini": "gpt-5-mini", "GPT-5.3-Codex": "gpt-5.3-codex", "GPT-4o": "gpt-4o-2024-08-06", "Gemini 3 Pro (Preview) (copilot)": m.Others[4],
		"Claude Sonnet 4.5": sonnet, "claude-sonnet-4.5": sonnet, "claude-4-5-sonnet-latest": sonnet, "Sonnet 4.5": sonnet, "sonnet": sonnet, "sonnet[1m]": sonnet,
		"Claude Haiku 3.5": haiku, "haiku": haiku, "claude-opus-4-0": m.Others[5],
		"GPT-5 | Claude Sonnet 4.5 | GPT-4.1": sonnet, "GPT-5;haiku;fast": haiku,
		"gpt-5": "", "gpt-4": "", "gpt-41": "", "gpt-4.1-mini": "", "gpt-5.3": "", "Claude Sonnet 4": "", "Claude Opus 4.1": "", "claude": "", "(copilot)": "",
	} {
		got, ok := m.Choose(strings.Split(wanted, ";"))
		equal(t, wanted, got, cmp.Or(want, m.Main))
		equal(t, wanted+" is found", ok, want != "")
	}
	got, ok := m.Choose(nil)
	equal(t, "no wish", ok && got == m.Main, true)
}
