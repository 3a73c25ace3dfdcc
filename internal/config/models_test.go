package config

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"cinch/internal/xdg"
)

func TestDefinitionsMergeOnceTrusted(t *testing.T) {
	ws := isolate(t)
	users := `{"providers":{"a":{"baseUrl":"user","keyVariable":"K","headers":{"X":"1"}}},"profiles":{"m":{"contextWindow":1,"prompt":"user"}}}`
	put(t, filepath.Join(xdg.Config(), "settings.json"), users)
	put(t, filepath.Join(ws.Dir, ".cinch", "settings.json"), `{"providers":{"a":{"baseUrl":"project","headers":{"Y":"2"}},"b":{}},"profiles":{"m":{"prompt":""}}}`)
	for isTrusted, want := range map[bool]string{
		false: users,
		true:  `{"providers":{"a":{"baseUrl":"project","keyVariable":"K","headers":{"X":"1","Y":"2"}},"b":{}},"profiles":{"m":{"contextWindow":1,"prompt":""}}}`,
	} {
		loader, err := NewLoader(ws, isTrusted)
		if err != nil {
			t.Fatal(err)
		}
		settings, err := loader.Settings(Model{})
		if got, _ := json.Marshal(settings.Model.Defined()); err != nil || string(got) != want || len(loader.Untrusted) == 0 != isTrusted {
			t.Errorf("trusted %t: got %s, %v", isTrusted, got, err)
		}
	}
}
