package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"cinch/internal/policy"
	"cinch/internal/xdg"
)

// Search holds the search server's settings. Empty fields are unset.
type Search struct {
	// Model is a folder that holds a model2vec model.
	Model    string `json:"model,omitempty"`
	CacheMiB uint32 `json:"cacheMiB,omitempty"`
}

// Limits bound what a session may do by itself. Empty fields are unset.
type Limits struct {
	// Nudges is how often in a row an agent that stops early is sent back to work.
	Nudges *uint16 `json:"nudges,omitempty"`
	// Subagents is how many a turn may start, and SubagentDepth how deep they may nest.
	Subagents     *uint16 `json:"subagents,omitempty"`
	SubagentDepth *uint8  `json:"subagentDepth,omitempty"`
	// CheckpointMiB is the size of the store for undo.
	CheckpointMiB *uint32 `json:"checkpointMiB,omitempty"`
}

// CheckpointBytes is 0 for the default.
func (l Limits) CheckpointBytes() int64 { return int64(*l.CheckpointMiB) << 20 }

func (l Limits) over(base Limits) Limits {
	return Limits{cmp.Or(l.Nudges, base.Nudges), cmp.Or(l.Subagents, base.Subagents), cmp.Or(l.SubagentDepth, base.SubagentDepth), cmp.Or(l.CheckpointMiB, base.CheckpointMiB)}
}

// Settings are all layers of settings, merged.
type Settings struct {
	Model     Model
	Policy    policy.Policy
	Search    Search
	Harnesses map[string]Harness
	// Limits has every field set.
	Limits Limits
	// Writable lists the folders outside the workspace that the sandbox may write.
	Writable []string
	// BypassForbiddenBy names the file that forbids bypass, if one does.
	BypassForbiddenBy string
}

// settingsFile is the format of a settings.json.
type settingsFile struct {
	Schema string `json:"$schema,omitempty"`
	Model
	Permissions struct {
		Allow        []string `json:"allow,omitempty"`
		Ask          []string `json:"ask,omitempty"`
		Deny         []string `json:"deny,omitempty"`
		ForbidBypass bool     `json:"forbidBypass,omitempty"`
	} `json:"permissions,omitzero"`
	Sandbox struct {
		Enabled  bool     `json:"enabled,omitempty"`
		Writable []string `json:"writable,omitempty"`
	} `json:"sandbox,omitzero"`
	Search    Search             `json:"search,omitzero"`
	Limits    Limits             `json:"limits,omitzero"`
	Harnesses map[string]Harness `json:"harnesses,omitempty"`
	vscodeSettings
}

// split separates what a project may always do from what needs trust.
func (s settingsFile) split() (tightening, loosening settingsFile) {
	tightening = s
	tightening.Model, loosening.Model = Model{}, s.Model
	tightening.Search, loosening.Search = Search{}, s.Search
	tightening.Harnesses, loosening.Harnesses = nil, s.Harnesses
	tightening.Limits, loosening.Limits = Limits{}, s.Limits
	tightening.Permissions.Allow, loosening.Permissions.Allow = nil, s.Permissions.Allow
	tightening.Sandbox, loosening.Sandbox = loosening.Sandbox, s.Sandbox // in it, commands run unasked
	tightening.vscodeSettings, loosening.vscodeSettings = s.vscodeSettings.split()
	return tightening, loosening
}

// Settings merges the user's settings, the project's, the environment, the
// flags, and last the managed file. Rules from all of them add up. A worktree
// has its origin's settings, which git may not know of.
func (l *Loader) Settings(flags Model) (Settings, error) {
	s := Settings{Policy: policy.New(l.ws), Limits: Limits{new(uint16(5)), new(uint16(50)), new(uint8(1)), new(uint32(0))}}
	s.Policy.Spared = l.ws.Origin
	if len(l.above) > 0 { // all of the checkout, though the workspace is a part
		s.Policy.Spared = l.above[len(l.above)-1].ws.Origin
	}
	s.Policy.NamedByConfig = func(path string) bool {
		return namedByConfig(l.ws, path) || slices.ContainsFunc(l.above, func(owner *Loader) bool { return namedByConfig(owner.ws, path) })
	}
	stored, err := policy.ParseRules(policy.Allow, approvalsFile(), slices.Concat(l.stored.Allow, l.stored.Workspaces[l.ws.Home()].Allow))
	if err != nil {
		return s, file{path: approvalsFile()}.explain(err)
	}
	if s.Policy.Rules = stored; l.ws.Origin != "" {
		stash, _ := policy.ParseRules(policy.Deny, "the worktree, which shares the user's stash; commit instead", []string{"exec:git stash"})
		s.Policy = s.Policy.With(stash...)
	}
	for _, owner := range l.above {
		err = errors.Join(err, s.addBars(owner.ws.Home()))
	}
	err = errors.Join(err,
		l.addSettings(&s, filepath.Join(xdg.Config(), "settings.json"), false, decodeSettings),
		l.addSettings(&s, filepath.Join(l.ws.Home(), ".vscode", "settings.json"), true, decodeVSCodeSettings),
		l.addSettings(&s, filepath.Join(l.ws.Home(), ".cinch", "settings.json"), true, decodeSettings))
	environment := Model{Name: os.Getenv("CINCH_MODEL"), BaseURL: os.Getenv("OPENAI_BASE_URL")}
	s.Model = flags.over(environment.over(s.Model))
	return s, errors.Join(err, l.addSettings(&s, managedSettings, false, decodeSettings))
}

var managedSettings = filepath.Join(xdg.Managed(), "settings.json")

func decodeSettings(f file, into *settingsFile) error { return f.decode(into, noUnknownKeys) }

func (l *Loader) addSettings(s *Settings, path string, isProject bool, decode func(file, *settingsFile) error) error {
	f, err := readFile(path)
	if err != nil || len(f.text) == 0 {
		return err
	}
	var layer settingsFile
	if err := decode(f, &layer); err != nil {
		return err
	}
	if tightening, loosening := layer.split(); isProject && !reflect.ValueOf(loosening).IsZero() {
		content, err := json.MarshalIndent(loosening, "", "  ")
		if err != nil {
			return err
		}
		if !l.trusts(Request{What: "the settings that loosen rules or choose a model", File: path, Content: string(content), Files: harnessScripts(l.ws, layer.Harnesses), writer: "harness"}) {
			layer = tightening
		}
	}
	return s.add(f, layer)
}

// addBars takes what restricts from the settings of a folder above the workspace.
func (s *Settings) addBars(dir string) error {
	var all, bars settingsFile
	f, err := readFile(filepath.Join(dir, ".cinch", "settings.json"))
	if err != nil || len(f.text) == 0 {
		return err
	}
	if err := decodeSettings(f, &all); err != nil {
		return err
	}
	bars.Permissions.ForbidBypass = all.Permissions.ForbidBypass
	bars.Permissions.Ask, bars.Permissions.Deny = policy.Anchored(dir, all.Permissions.Ask), policy.Anchored(dir, all.Permissions.Deny)
	return s.add(f, bars)
}

func (s *Settings) add(f file, layer settingsFile) error {
	lists := map[policy.Decision][]string{
		policy.Allow: layer.Permissions.Allow, policy.Ask: layer.Permissions.Ask, policy.Deny: layer.Permissions.Deny,
	}
	for _, decision := range []policy.Decision{policy.Deny, policy.Ask, policy.Allow} {
		rules, err := policy.ParseRules(decision, f.path, lists[decision])
		if wrong, ok := errors.AsType[*policy.RuleError](err); ok {
			return f.errorNear(wrong.Rule, "%v", err)
		}
		s.Policy = s.Policy.With(rules...)
	}
	s.Model, s.Limits = layer.over(s.Model), layer.Limits.over(s.Limits)
	s.Harnesses = mergeMaps(layer.Harnesses, s.Harnesses, replace)
	s.Search = Search{cmp.Or(layer.Search.Model, s.Search.Model), cmp.Or(layer.Search.CacheMiB, s.Search.CacheMiB)}
	s.Policy.VSCode = append(s.Policy.VSCode, layer.autoApprove(f.path))
	s.Policy.Sandbox = s.Policy.Sandbox || layer.Sandbox.Enabled
	s.Writable = append(s.Writable, layer.Sandbox.Writable...)
	if layer.Permissions.ForbidBypass {
		s.BypassForbiddenBy = f.path
	}
	return nil
}
