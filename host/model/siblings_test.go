package model

import (
	"slices"
	"testing"

	"cinch/internal/config"
)

func TestOthersStayWithAConfiguredProvider(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "key")
	t.Setenv("ANTHROPIC_API_KEY", "key")
	catalog := NewCatalog(config.Model{})
	for name, c := range map[string]struct{ has, lacks string }{
		"gpt-5":                     {"gpt-4.1-mini", "claude-opus-4-5"},
		"anthropic/claude-opus-4-5": {"anthropic/claude-sonnet-4-5", "anthropic/gpt-5"},
	} {
		if others := catalog.Others(name); !slices.Contains(others, c.has) || slices.Contains(others, c.lacks) {
			t.Errorf("beside %s there are %q", name, others)
		}
	}
	if others := catalog.Others("qwen3", "ollama/gpt-5"); others != nil {
		t.Errorf("beside unknown and local models there are %q", others)
	}
}
