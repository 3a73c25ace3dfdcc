package config

import (
	"strings"
	"testing"
)

func TestAWrongValueIsToldItsKind(t *testing.T) {
	for text, want := range map[string]string{
		`{"limits": {"nudges": -1}}`:                    "a whole number from 0 to 65535",
		`{"providers": {"a": {"idleSeconds": "long"}}}`: "a number",
		`{"profiles": {"a": {"prompt": 1}}}`:            "a string",
	} {
		if err := decodeSettings(file{"settings.json", []byte(text)}, new(settingsFile)); err == nil || !strings.Contains(err.Error(), "must be "+want) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
