package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEnvFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ü.env")
	clean := "# note\n\nA=plain # note\nexport B = 'C:\\dir\\'\nC=\"two\nlines\\n\\\"q\\\"\" # note\nD=pa$S#1\nE=\nF: é"
	want := map[string]string{"A": "plain", "B": `C:\dir\`, "C": "two\nlines\n\"q\"", "D": "pa$S#1", "E": "", "F": "é"}
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n"} {
		put(t, path, text)
		got := map[string]string{}
		if err := readEnvFile(path, got); err != nil || !maps.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	for _, text := range []string{"A=1\nhunter2", "A=1\nB='hunter2\nC=2"} {
		put(t, path, text)
		if err := readEnvFile(path, map[string]string{}); err == nil || !strings.Contains(err.Error(), "ü.env:2:") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSecrets(t *testing.T) {
	ws := isolate(t)
	t.Setenv("MY_TOKEN", "from-variable")
	for want, definition := range map[string]Definition{
		"after-flag from-variable in-a-url in-the-env": {
			Command: "x", Args: []string{"--api-key", "after-flag", "${MY_TOKEN}", "not-a-secret"},
			Env: map[string]any{"DB": "postgres://me:in-a-url@db/x", "GITHUB_PAT": "in-the-env", "KEY_FILE": "not-a-secret", "USE_TOKEN": true},
		},
		"in-a-header in-a-query": {URL: "https://example.com/mcp?apiKey=in-a-query", Headers: map[string]string{"Authorization": "Bearer in-a-header"}},
	} {
		launch, err := definition.launch(ws, nil)
		if got := strings.Join(slices.Sorted(slices.Values(launch.Secrets)), " "); got != want || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestEditsKeepTheRest(t *testing.T) {
	const entry = "\"new\": {\n      \"command\": \"a&b\"\n    }"
	for name, c := range map[string]struct{ before, added, removed string }{
		"a comment after the last": {
			before: "// top\n{\n  \"servers\": {\n    \"a\": {} // mine\n  }\n}\n// end",
			added:  "// top\n{\n  \"servers\": {\n    \"a\": {}, // mine\n    " + entry + "\n  }\n}\n// end",
		},
		"trailing commas": {
			before: "{\n  \"mcpServers\": {\n    \"a\": {},\n    /* off */\n  },\n}\n",
			added:  "{\n  \"mcpServers\": {\n    \"a\": {},\n    /* off */\n    " + entry + ",\n  },\n}\n",
		},
		"only a comment": {
			before:  "// none\n",
			added:   "// none\n{\n  \"servers\": {\n    " + entry + "\n  }\n}\n",
			removed: "// none\n{\n  \"servers\": {\n  }\n}\n",
		},
	} {
		for form, save := range map[string]func(string) string{
			"clean":   func(text string) string { return text },
			"Windows": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
			"UTF-16":  func(text string) string { return "\xff\xfe" + utf16(text) },
			"tabs":    func(text string) string { return strings.ReplaceAll(text, "  ", "\t") },
		} {
			if c.removed != "" && form == "tabs" {
				continue // it shows no indentation to follow
			}
			t.Run(name+", "+form, func(t *testing.T) {
				ws := isolate(t)
				path := filepath.Join(ws.Dir, "mcp.json")
				check := func(err error, want string) {
					t.Helper()
					if got, _ := os.ReadFile(path); err != nil || string(got) != save(want) {
						t.Fatalf("%v: got\n%s", err, got)
					}
				}
				put(t, path, save(c.before))
				check(AddServer(t.Context(), ws, path, "new", Definition{Command: "a&b"}), c.added)
				check(RemoveServer(t.Context(), ws, path, "new"), cmp.Or(c.removed, c.before))
			})
		}
	}
}

func TestRemovalKeepsCommentsAround(t *testing.T) {
	ws := isolate(t)
	path := filepath.Join(ws.Dir, "mcp.json")
	put(t, path, "{\"servers\": { // all\n  // about a\n  \"a\": {/* inside */} /* after */, \"b\": {}}}")
	err := RemoveServer(t.Context(), ws, path, "a")
	if got, _ := os.ReadFile(path); err != nil || string(got) != "{\"servers\": { // all\n  // about a\n   /* after */ \"b\": {}}}" {
		t.Errorf("%v: got\n%s", err, got)
	}
}
