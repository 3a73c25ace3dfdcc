package config

import (
	"encoding/json"
	"path/filepath"

	"cinch/internal/xdg"
)

// Overlay lays the "servers" of one of the user's own files over entries, field
// by field, and returns that file's path. No project has a say in it.
func Overlay[T any](name string, entries map[string]T) (path string, err error) {
	path = filepath.Join(xdg.Config(), name)
	f, err := readFile(path)
	if err != nil {
		return path, err
	}
	// Only a decoding of the whole file can say on which line a fault is.
	if err := f.decode(new(struct{ Servers map[string]T }), noUnknownKeys); err != nil {
		return path, err
	}
	var written struct{ Servers map[string]json.RawMessage }
	if err := f.decode(&written, noUnknownKeys); err != nil {
		return path, err
	}
	for key, fields := range written.Servers {
		entry := entries[key]
		if err := json.Unmarshal(fields, &entry); err != nil {
			return path, f.explain(err)
		}
		entries[key] = entry
	}
	return path, nil
}
