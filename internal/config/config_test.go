package config

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

func isolate(t *testing.T) workspace.Workspace {
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("CINCH_MODEL", "")
	t.Setenv("OPENAI_BASE_URL", "")
	ws, _ := workspace.New(t.TempDir())
	return ws
}

func put(t *testing.T, path, content string) {
	if err := workspace.WritePrivate(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func settingsOf(t *testing.T, ws workspace.Workspace, flags Model) Settings {
	loader, err := NewLoader(ws, true)
	if err != nil {
		t.Fatal(err)
	}
	settings, err := loader.Settings(flags)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestLayers(t *testing.T) {
	ws := isolate(t)
	defer func(path string) { managedSettings = path }(managedSettings)
	managedSettings = filepath.Join(t.TempDir(), "settings.json")
	put(t, filepath.Join(xdg.Config(), "settings.json"), `{"model": "user", "fastModel": "user", "contextWindow": 1, "permissions": {"allow": ["tool:*"]}}`)
	put(t, filepath.Join(ws.Dir, ".cinch", "settings.json"), "\xff\xfe"+utf16(`{"FastModel": "project",}`))
	put(t, managedSettings, `{"baseUrl": "managed", "permissions": {"deny": ["tool:x"], "forbidBypass": true}}`)
	t.Setenv("CINCH_MODEL", "environment")

	s := settingsOf(t, ws, Model{BaseURL: "flag", ContextWindow: 2})
	v := s.Policy.Judge("x", []effect.Effect{{Kind: effect.Opaque}})
	if s.Model != (Model{Name: "environment", Fast: "project", BaseURL: "managed", ContextWindow: 2}) || s.BypassForbiddenBy != managedSettings || v.Decision != policy.Deny || v.Source != managedSettings {
		t.Errorf("got %+v, %+v", s, v)
	}
}

func utf16(ascii string) (wide string) {
	for _, r := range ascii {
		wide += string(r) + "\x00"
	}
	return wide
}

func TestSavingAtOnceLosesNothing(t *testing.T) {
	ws := isolate(t)
	var saves sync.WaitGroup
	for i := range 20 {
		saves.Go(func() {
			if _, err := Remember(ws.Dir, Scopes[2+i%2], policy.Verdict{Allow: []string{fmt.Sprint("exec:tool", i)}}); err != nil {
				t.Error(err)
			}
		})
	}
	saves.Wait()
	if rules := settingsOf(t, ws, Model{}).Policy.Rules; len(rules) != 20 {
		t.Errorf("%d rules are left", len(rules))
	}
}

func TestNewerApprovalsAreNotOverwritten(t *testing.T) {
	ws := isolate(t)
	put(t, approvalsFile(), `{"version": 2}`)
	_, err := Remember(ws.Dir, Always, policy.Verdict{Allow: []string{"exec:make"}})
	if data, _ := os.ReadFile(approvalsFile()); err == nil || string(data) != `{"version": 2}` {
		t.Errorf("%v: %s", err, data)
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("SET", "${SET}")
	for text, want := range map[string]string{
		"${workspaceFolder}/${workspaceFolderBasename}": "/w/p/p",
		"$SET ${SET} ${env:SET} ${":                     "$SET ${SET} ${SET} ${",
		"${NOT_SET:-${cwd}/x} ${SET:-${NOT_SET}/x}":     "/w/p/x ${SET}",
		"${NOT_SET:-a:b}":                               "a:b",
	} {
		x := expander{workspaceDir: "/w/p"}
		if got := x.expand(text); got != want || x.err != nil {
			t.Errorf("%s: got %q, %v", text, got, x.err)
		}
	}
	for _, text := range []string{"${SET:-${SET}/x", "${NOT_SET:-${NOT_SET}}", "${input:${SET}}"} {
		var x expander
		if got := x.expand(text); x.err == nil {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
