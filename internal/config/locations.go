package config

import (
	"bytes"
	"encoding/json"
)

// LocationSettings reads one of VS Code's settings files for the keys that say
// where customization files lie. It does not parse a file that has none.
func LocationSettings(path string) (settings map[string]json.RawMessage, err error) {
	f, err := readFile(path)
	if bytes.Contains(f.text, []byte(`Locations"`)) || bytes.Contains(f.text, []byte(`MdFile"`)) {
		err = f.decode(&settings, lenient)
	}
	return settings, err
}
