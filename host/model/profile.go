package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"cinch/internal/config"
)

// toolsWithheld leaves a model the editing tools that it was trained on.
var toolsWithheld = map[string][]string{
	"replace": {"apply_patch"},
	"patch":   {"replace_string_in_file", "multi_replace_string_in_file"},
}

type family struct {
	config.Profile
	Match      []string `json:"match"`
	PromptFile string   `json:"promptFile"`
}

var families = sync.OnceValue(func() []family { return load[[]family]("families.jsonc") })

// profileOf lays the user's profiles, the longer patterns on top, over the built-in one.
func profileOf(settings config.Model, p *provider, id string) (config.Profile, error) {
	var own config.Profile
	defined, names := settings.Defined().Profiles, []string{p.name + "/" + id, id, path.Base(id)}
	byLength := func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
	for _, glob := range slices.SortedFunc(maps.Keys(defined), byLength) {
		if matchesAny([]string{glob}, names) {
			own = defined[glob].Over(own)
		}
	}
	builtIn := builtInProfile(names[0], plainName(cmp.Or(own.Like, id)))
	if p.Local != "" {
		builtIn.Prices = nil
	}
	profile := own.Over(builtIn)
	profile.Effort = cmp.Or(profile.Effort, settings.Effort)
	if err := checkProfile(profile); err != nil {
		return profile, fmt.Errorf("in the settings for %s, %w", id, err)
	}
	return profile, nil
}

func builtInProfile(fullName, plain string) (profile config.Profile) {
	for _, f := range families() {
		if !matchesAny(f.Match, []string{fullName, plain}) {
			continue
		}
		if text, err := files.ReadFile("prompts/" + f.PromptFile); err == nil {
			f.Prompt = new(strings.TrimSpace(string(text)))
		}
		profile = f.Over(profile)
	}
	return figuresOf(plain).Over(profile)
}

func checkProfile(p config.Profile) error {
	for _, field := range []string{"model", "messages", "input", "stream"} {
		if _, ok := p.Body[field]; ok {
			return fmt.Errorf("body must not set %q", field)
		}
	}
	for prices := p.Prices; prices != nil; prices = prices.Long {
		if min(prices.Input, prices.CacheRead, prices.CacheWrite, prices.Output) < 0 {
			return errors.New("prices must not be negative")
		}
	}
	if p.ContextWindow < 0 || p.MaxOutput < 0 {
		return errors.New("contextWindow and maxOutput must be positive")
	}
	return cmp.Or(
		checkChoice("reasoningEffort", p.Effort, "none", "minimal", "low", "medium", "high", "xhigh", "max"),
		checkChoice("editTools", p.EditTools, "replace", "patch", "both"),
		checkChoice("reasoning", p.Reasoning, "effort", "budget", "none"),
		checkChoice("dialect", p.Dialect, "standard", "gemini"))
}

// plainName makes one name of a model's spellings: anthropic/Claude-Opus-4.5
// and claude-opus-4-5-20251101 are both claude-opus-4-5.
func plainName(id string) string {
	name := strings.ReplaceAll(strings.ToLower(path.Base(id)), ".", "-")
	for _, date := range []string{"-20[0-9][0-9]-[01][0-9]-[0-3][0-9]", "-20[0-9][0-9][01][0-9][0-3][0-9]"} {
		if at := strings.LastIndex(name, "-202"); at > 0 {
			if isDate, _ := path.Match(date, name[at:]); isDate {
				return name[:at]
			}
		}
	}
	return name
}

// matchesAny knows only *, which also stands for slashes, and ignores case.
func matchesAny(globs, names []string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return matches(strings.ToLower(glob), strings.ToLower(name)) })
	})
}

func matches(glob, name string) bool {
	head, tail, hasStar := strings.Cut(glob, "*")
	rest, ok := strings.CutPrefix(name, head)
	if !ok || !hasStar {
		return ok && rest == ""
	}
	for i := range len(rest) + 1 {
		if matches(tail, rest[i:]) {
			return true
		}
	}
	return false
}
