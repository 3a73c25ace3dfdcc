package langserver

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

func loadWith(t *testing.T, text string) (Catalog, error) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	if err := workspace.WritePrivate(filepath.Join(xdg.Config(), "lsp.json"), []byte(text)); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestUsersDefinitions(t *testing.T) {
	catalog, err := loadWith(t, "\ufeff// mine\r\n"+`{"servers": {
		"gopls": {"command": ["~/bin/gopls"], "initializationOptions": {"staticcheck": true}},
		"clangd": {"disabled": true},
		"ty": {"command": ["ty", "server"], "files": {".PY": "python"}},
	}}`)
	if err != nil {
		t.Fatal(err)
	}
	gopls := catalog.For("/p/go.mod")
	if gopls.Command[0] != "~/bin/gopls" || gopls.Diagnostics != Project || len(gopls.InitializationOptions) != 3 {
		t.Errorf("gopls is %+v", gopls)
	}
	if catalog.For("/p/a.c") != nil || catalog.For("/p/A.Py").Name != "ty" || catalog.For("/p/a.py").Name != "ty" || catalog.For("/p/a.pyi").Name != "pyright" {
		t.Error("a file went to the wrong server")
	}
}

func TestWrongDefinitions(t *testing.T) {
	for entry, want := range map[string]string{
		`"gopls": {"comand": []}`:                           `lsp.json:2: unknown setting "comand"`,
		`"gopls": {"command": "gopls"}`:                     "lsp.json:2: command must be a list",
		`"gopls": {"command": ["bin/gopls"]}`:               "relative path",
		`"gopls": {"diagnostics": "push"}`:                  "other than pull",
		`"gopls": {"watch": ["**/*.c"]}`:                    "no glob for a file's name",
		`"gopls": {"timeoutMs": -1}`:                        "negative",
		`"zls": {}`:                                         `"zls" needs a "command"`,
		`"zls": {"command": ["z"], "files": {"*.zig": ""}}`: `needs "files"`,
	} {
		if _, err := loadWith(t, "{\"servers\": {\n"+entry+"}}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}

func TestReadText(t *testing.T) {
	path := filepath.Join(workspace.Real(t.TempDir()), "file")
	for saved, want := range map[string]string{
		"\ufeffa\r\nb": "a\r\nb", "a\rb\r": "a\nb\n", "a\rb\r\nc\u2028d": "a b\r\nc d", "\xfe\xff\x00a\x00\n": "a\n",
	} {
		if err := os.WriteFile(path, []byte(saved), 0o644); err != nil {
			t.Fatal(err)
		}
		if text, err := ReadText(path); err != nil || text.Content != want {
			t.Errorf("%q gave %+v, %v", saved, text, err)
		}
	}
}

func TestLocations(t *testing.T) {
	const span = `{"start": {"line": 1, "character": 2}, "end": {"line": 1, "character": 3}}`
	const plain = `{"uri": "file:///a%20%C3%A9%23", "range": ` + span + `}`
	one := locations{{filepath.FromSlash("/a é#"), Position{1, 2}}}
	for sent, want := range map[string]locations{
		"null": nil, plain: one, "[" + plain + "]": one,
		`[{"targetUri": "` + uriOf(one[0].Path) + `", "targetSelectionRange": ` + span + `}]`: one,
		`[{"uri": "jdt://contents/String.class"}]`:                                            {{}},
	} {
		var got locations
		if err := json.Unmarshal([]byte(sent), &got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %v, %v", sent, got, err)
		}
	}
}
