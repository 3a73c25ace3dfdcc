package config

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"cinch/internal/proc"
)

const inputOpening = "${input:"

// An Input is a value that an mcp.json leaves to the user, as ${input:ID}.
type Input struct {
	ID          string   `json:"id"`
	Description string   `json:"description,omitempty"`
	Default     string   `json:"default,omitempty"`
	Password    bool     `json:"password,omitempty"`
	Options     []Option `json:"options,omitempty"`
	// File declares it. No other file's servers are given the stored answer.
	File string `json:"-"`

	err error
}

// UnmarshalJSON keeps a fault for the servers that use the input.
func (i *Input) UnmarshalJSON(data []byte) error {
	type plain Input
	i.err = decodePart(data, (*plain)(i))
	return nil
}

// An Option is a value to pick.
type Option string

// UnmarshalJSON accepts a string, or an object with a label and a value.
func (o *Option) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Value *string }{(*string)(o)})
	}
	return json.Unmarshal(data, (*string)(o))
}

// Variable names the environment variable that gives the input without a question.
func (i Input) Variable() string {
	return proc.InputPrefix + strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToUpper(r)
		}
		return '_'
	}, i.ID)
}

func awaitsInput(text string) bool { return strings.Contains(text, inputOpening) }

// usedInputs takes an input that the file does not declare for a password.
func (d Definition) usedInputs(declared []Input, file string) (used []Input) {
	d.Inputs = nil
	for _, rest := range strings.Split(encode(d, "", ""), inputOpening)[1:] {
		id, _, _ := strings.Cut(rest, "}")
		hasID := func(input Input) bool { return input.ID == id }
		input := Input{ID: id, Password: true}
		if i := slices.IndexFunc(declared, hasID); i >= 0 {
			input = declared[i]
		}
		if input.File = file; !slices.ContainsFunc(used, hasID) && !strings.Contains(id, `"`) {
			used = append(used, input)
		}
	}
	return used
}
