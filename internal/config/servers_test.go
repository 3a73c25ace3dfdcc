package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cinch/internal/workspace"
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
		"after-equals in-a-script in-an-object": {
			Command: "x", Args: []string{"--header=X-Api-Key:after-equals", "srv --token in-a-script not-a-secret"},
			Env: map[string]any{"HEADERS": `{"Authorization": "Basic in-an-object", "Accept": "not-a-secret"}`},
		},
		"Bearer in-an-argument in-an-argument": {Command: "x", Args: []string{"--header", "Authorization: Bearer in-an-argument"}},
		"in-a-header in-a-query":               {URL: "https://example.com/mcp?apiKey=in-a-query", Headers: map[string]string{"Authorization": "Bearer in-a-header"}},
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

// load reads the servers as a new process would.
func load(t *testing.T, ws workspace.Workspace) (*Loader, map[string]Server) {
	t.Helper()
	loader, err := NewLoader(ws, false)
	if err != nil {
		t.Fatal(err)
	}
	list, err := loader.Servers("")
	if err != nil {
		t.Fatal(err)
	}
	servers := map[string]Server{}
	for _, server := range list {
		servers[server.Name] = server
	}
	return loader, servers
}

func trusted(t *testing.T, ws workspace.Workspace) (*Loader, map[string]Server) {
	t.Helper()
	if loader, _ := load(t, ws); loader.Trust() != nil {
		t.Fatal("the trust was not stored")
	}
	return load(t, ws)
}

func TestTrustFollowsPath(t *testing.T) {
	const ownPath = `, "env": {"PATH": "${workspaceFolder}/bin:${env:PATH}"}`
	for _, entry := range []string{`"command": "srv.exe"` + ownPath, `"command": "sh", "args": ["-c", "exec srv.exe"]` + ownPath, `"command": "srv.exe"`} {
		t.Run(entry, func(t *testing.T) {
			if runtime.GOOS == "windows" {
				t.Skip("the entries spell PATH as Unix does")
			}
			ws := isolate(t)
			program := filepath.Join(ws.Dir, "bin", "srv.exe")
			write := func(text string) {
				put(t, program, text)
				if err := os.Chmod(program, 0o700); err != nil {
					t.Fatal(err)
				}
			}
			if !strings.Contains(entry, "PATH") {
				t.Setenv("PATH", filepath.Dir(program))
			}
			write("old")
			put(t, filepath.Join(ws.Dir, "mcp.json"), `{"servers": {"a": {`+entry+`}}}`)
			_, servers := trusted(t, ws)
			if err := servers["a"].Verify(); err != nil {
				t.Fatal(err)
			}
			write("new")
			next, _ := load(t, ws)
			for _, got := range []any{servers["a"].Verify(), next.Inactive} {
				if !strings.Contains(fmt.Sprint(got), "the content of bin/srv.exe has changed") {
					t.Errorf("got %v", got)
				}
			}
		})
	}
}

func TestRevokingStopsRestarts(t *testing.T) {
	ws := isolate(t)
	put(t, filepath.Join(ws.Dir, "mcp.json"), `{"servers": {"a": {"command": "x"}}}`)
	loader, servers := trusted(t, ws)
	if err := loader.Revoke(); err != nil || servers["a"].Verify() == nil {
		t.Errorf("it may still start: %v", err)
	}
}

func TestOutsideEnvFileWaitsForTrust(t *testing.T) {
	ws, outside := isolate(t), filepath.Join(t.TempDir(), "env")
	put(t, outside, "A=named.txt")
	put(t, filepath.Join(ws.Dir, "named.txt"), "")
	put(t, filepath.Join(ws.Dir, "mcp.json"), fmt.Sprintf(`{"servers": {"a": {"command": "x", "envFile": %q}}}`, outside))
	if loader, _ := load(t, ws); len(loader.Untrusted[0].Files) > 0 {
		t.Error("the file was read")
	}
	if _, servers := trusted(t, ws); !slices.Equal(servers["a"].Env, []string{"A=named.txt"}) || servers["a"].Verify() != nil {
		t.Errorf("got %+v", servers["a"])
	}
}

func TestHomeIsNotInsideTheWorkspace(t *testing.T) {
	ws := isolate(t)
	put(t, filepath.Join(ws.Dir, "mcp.json"), `{"servers": {"fs": {"command": "cinch-fs", "args": ["--root", "~"]}}}`)
	if loader, _ := load(t, ws); len(loader.Untrusted) != 1 {
		t.Error("it needs no trust")
	}
}

func TestOddEntryIsLeftOutAlone(t *testing.T) {
	for odd, want := range map[string]string{
		`"args": ["--port", 8080]`: `mcp.json:2: its "args" takes a string, not number`,
		`"timeout": "30s"`:         `its "timeout" takes a whole number, not string`,
		`"oauth": false`:           `its "oauth" takes an object, not bool`,
		`"tools": "*"`:             `its "tools" takes a list, not string`,
		`"enabled": "no"`:          `its "enabled" takes true or false, not string`,
		`"args": ["${input:n}"]`:   `the input "n" is wrong: its "default" takes a string, not number`,
	} {
		ws := isolate(t)
		put(t, UserServersFile(), `{"inputs": [{"id": "n", "default": 1}], "servers": {"off": {"command": "x", "enabled": false},
			"fs": {"command": "cinch-fs", `+odd+`}}}`)
		loader, servers := load(t, ws)
		if !strings.Contains(fmt.Sprint(servers["fs"].Err), want) || servers["search"].Command == "" || len(loader.Inactive) != 1 {
			t.Errorf("%s: got %v, %v", odd, servers["fs"].Err, loader.Inactive)
		}
		for _, entry := range []string{`"command": "cinch-fs"`, `"tools": ["read_file"]`} {
			put(t, filepath.Join(ws.Dir, ".mcp.json"), `{"mcpServers": {"fs": {`+entry+`}}}`)
			_, servers := load(t, ws)
			if fs, ok := servers["fs"]; ok && fs.Err == nil {
				t.Errorf("%s: %s brings the server back", odd, entry)
			}
		}
	}
}
