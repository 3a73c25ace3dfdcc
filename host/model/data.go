package model

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:embed data/*.jsonc prompts
var files embed.FS

// load decodes a built-in file, which the tests have shown to be sound. It may
// have whole lines of comment; a parser for more would slow every start.
func load[T any](name string) (value T) {
	data, err := files.ReadFile("data/" + name)
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")) {
			copy(line, bytes.Repeat([]byte(" "), len(line)))
		}
	}
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		panic(err)
	}
	return value
}

// pattern compiles a regular expression when it is first needed, which most runs never do.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// checkChoice accepts a setting that is unset, or one of choices.
func checkChoice(setting, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	last := len(choices) - 1
	return fmt.Errorf("%s must be %s or %s, not %q", setting, strings.Join(choices[:last], ", "), choices[last], value)
}
