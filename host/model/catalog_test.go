package model

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"cinch/internal/config"
	"cinch/internal/event"
	"cinch/internal/proc"
)

// catalog sees only the given variables of providers, which are NAME=VALUE.
func catalog(t *testing.T, settings string, variables ...string) *Catalog {
	t.Helper()
	for _, p := range presets() {
		for _, name := range append(keyVariables(p), p.URLVariable) {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	var m config.Model
	if err := json.Unmarshal([]byte("{"+settings+"}"), &m); err != nil {
		t.Fatal(err)
	}
	return NewCatalog(m)
}

func TestRoutes(t *testing.T) {
	const gateway = `"baseUrl": "http://gateway.invalid/v1"`
	for _, c := range []struct{ name, settings, variables, want string }{
		{"gpt-5", "", "OPENAI_API_KEY=k", "gpt-5 at https://api.openai.com/v1 (Responses)"},
		{"openai/gpt-5", `"baseUrl": "https://api.openai.com/v1/"`, "OPENAI_API_KEY=k", "gpt-5 at https://api.openai.com/v1 (Responses)"},
		{"meta-llama/x", gateway, "", "meta-llama/x at http://gateway.invalid/v1 (Chat Completions)"},
		{"openai/gpt-oss", gateway, "OPENAI_API_KEY=k", "openai/gpt-oss at http://gateway.invalid/v1 (Chat Completions)"},
		{"openai/x", gateway + `, "providers": {"openai": {"wire": "responses"}}`, "", "x at http://gateway.invalid/v1 (Responses)"},
		{"x", gateway + `, "providers": {"default": {"wire": "messages"}}`, "", "x at http://gateway.invalid/v1 (Messages)"},
		{"anthropic/x", gateway, "", "anthropic/x at http://gateway.invalid/v1"},
		{"anthropic/x", gateway, "ANTHROPIC_API_KEY=k", "x at https://api.anthropic.com/v1 (Messages)"},
		{"default/anthropic/x", gateway, "ANTHROPIC_API_KEY=k", "anthropic/x at http://gateway.invalid/v1"},
		{"anthropic/x", "", "ANTHROPIC_BASE_URL=http://proxy.invalid/claude/", "x at http://proxy.invalid/claude/v1 "},
		{"azure/x", "", "AZURE_OPENAI_ENDPOINT=https://a.invalid/ AZURE_OPENAI_API_KEY=k", "x at https://a.invalid/openai/v1 (Responses)"},
		{"gemini/x", "", "GEMINI_API_KEY=k", "x at https://generativelanguage.googleapis.com/v1beta/openai "},
		{"openrouter/a/b", "", "OPENROUTER_API_KEY=k", "a/b at https://openrouter.ai/api/v1 "},
		{"ollama/q:7b", gateway, "", "q:7b at http://127.0.0.1:11434/v1 "},
		{"ollama/q", "", "OLLAMA_HOST=0.0.0.0", "q at http://127.0.0.1:11434/v1 "},
		{"ollama/q", "", "OLLAMA_HOST=box.invalid:99", "q at http://box.invalid:99/v1 "},
		{"own/x", `"providers": {"own": {"baseUrl": "http://u:secret@own.invalid/api?key=secret"}}`, "", "x at http://u:xxxxx@own.invalid/api (Chat"},

		{"", "", "", "set CINCH_MODEL"},
		{"x", "", "", "no key is set: set OPENAI_API_KEY"},
		{"anthropic/x", "", "OPENAI_API_KEY=k", "set ANTHROPIC_API_KEY"},
		{"azure/x", "", "AZURE_OPENAI_API_KEY=k", "set AZURE_OPENAI_ENDPOINT"},
		{"azure/x", "", "AZURE_OPENAI_ENDPOINT=https://a.invalid", "set AZURE_OPENAI_API_KEY"},
		{"ollama/", "", "", "write ollama/MODEL"},
		{"own/x", gateway + `, "providers": {"own": {}}`, "", "set providers.own.baseUrl"},
		{"own/x", `"providers": {"own": {"baseUrl": "http://own.invalid", "keyVariable": "UNSET_KEY"}}`, "", "set UNSET_KEY"},
		{"own/x", `"providers": {"own": {"baseUrl": "http://own.invalid", "headers": {"A": "${env:UNSET_KEY}"}}}`, "", "needs UNSET_KEY"},
		{"own/x", `"providers": {"own": {"wire": "grpc"}}`, "", `providers.own.wire must be chat, responses or messages, not "grpc"`},
		{"x", gateway + `, "reasoningEffort": "lots"`, "", "reasoningEffort must be none, minimal"},
		{"x", gateway + `, "profiles": {"x": {"body": {"messages": []}}}`, "", `body must not set "messages"`},
	} {
		m, err := catalog(t, c.settings, strings.Fields(c.variables)...).Open(c.name)
		if got := fmt.Sprint(err); err == nil && !strings.HasPrefix(m.String(), c.want) || err != nil && !strings.Contains(got, c.want) {
			t.Errorf("%s with %s %s: got %v, %v; want %s", c.name, c.settings, c.variables, m, err, c.want)
		}
	}
}

func TestKeysStayInTheHost(t *testing.T) {
	variables := []string{"Own_Key=secret1", "OWN_HEADER=secret2"}
	for _, p := range presets() {
		for _, name := range keyVariables(p) {
			variables = append(variables, name+"=secret"+name)
		}
	}
	c := catalog(t, `"providers": {"own": {"keyVariable": "Own_Key", "headers": {"A": "x ${OWN_HEADER}", "X-Token": "secret3"}}}`, variables...)
	for _, variable := range append(variables, "=secret3") {
		if _, value, _ := strings.Cut(variable, "="); !slices.Contains(c.Secrets(), value) || slices.Contains(proc.EnvWithoutKeys(), variable) {
			t.Errorf("%s is not kept secret", variable)
		}
	}
}

func TestProfiles(t *testing.T) {
	c := catalog(t, `"baseUrl": "http://gateway.invalid", "profiles": {
		"qwen*": {"contextWindow": 1, "prompt": "Own.", "editTools": "both"}, "default/qwen3*": {"contextWindow": 2},
		"deployment": {"like": "gpt-5", "prompt": ""}}`)
	for name, want := range map[string]string{
		"unknown":                    `128000 [apply_patch] false ""`,
		"gpt-5-2025-08-07":           `272000 [replace_string_in_file multi_replace_string_in_file] true "Edit"`,
		"gpt-5-unheard-of":           `272000 [replace_string_in_file multi_replace_string_in_file] false "Edit"`,
		"deployment":                 `272000 [replace_string_in_file multi_replace_string_in_file] true ""`,
		"anthropic/Claude-Opus-4.6":  `1000000 [apply_patch] true "Make"`,
		"claude-sonnet-4-5-20250929": `200000 [apply_patch] true "Make"`,
		"Qwen/Qwen2":                 `1 [] false "Own."`,
		"qwen3":                      `2 [] false "Own."`,
	} {
		m, err := c.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%d %v %t %.4q", m.Window(t.Context()), m.Without, m.IsPriced, m.Prompt); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestDataIsSound(t *testing.T) {
	for _, f := range families() {
		if _, err := files.ReadFile("prompts/" + f.PromptFile); f.PromptFile != "" && err != nil || checkProfile(f.Profile) != nil {
			t.Errorf("the family %v is faulty", f.Match)
		}
	}
	for line := range strings.Lines(figures) {
		if row := strings.Fields(line); len(row) > 0 && row[0] != "#" {
			if p := figuresOf(row[0]); plainName(row[0]) != row[0] || p.Prices.Output == 0 || len(row) != 7 && (len(row) != 12 || p.Prices.Long == nil) {
				t.Errorf("the row is faulty: %s", line)
			}
		}
	}
}

func TestCost(t *testing.T) {
	prices := &config.Prices{Input: 2, CacheRead: 0.2, CacheWrite: 2.5, Output: 10, LongAbove: 1000, Long: &config.Prices{Input: 4, Output: 20}}
	for usage, want := range map[event.Usage]float64{
		{Input: 1000, Cached: 500, CacheWrite: 200, Output: 10}: 600 + 100 + 500 + 100,
		{Input: 2000, Cached: 500, Output: 10}:                  8000 + 200,
	} {
		if got := cost(prices, usage) * 1e6; math.Abs(got-want) > 1e-6 {
			t.Errorf("%+v cost %v, want %v", usage, got, want)
		}
	}
}
