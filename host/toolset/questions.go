package toolset

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cinch/internal/event"
)

// maxQuestions also keeps the form's keys in order, as each is one digit.
const maxQuestions = 9

type question struct {
	Header, Question string
	Options          []option
	MultiSelect      bool
}

type option struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

// UnmarshalJSON also takes a bare label.
func (o *option) UnmarshalJSON(data []byte) error {
	type plain option
	if json.Unmarshal(data, &o.Label) == nil {
		return nil
	}
	return json.Unmarshal(data, (*plain)(o))
}

// field is the question in a form. The options are suggestions: any text is an answer.
func (q question) field() map[string]any {
	value := map[string]any{"type": "string"}
	var choices []map[string]string
	for _, o := range q.Options {
		choices = append(choices, map[string]string{"const": o.Label, "title": strings.TrimSuffix(o.Label+": "+o.Description, ": ")})
	}
	if choices != nil {
		value["anyOf"] = append(choices, map[string]string{"type": "string"})
	}
	if q.MultiSelect {
		value = map[string]any{"type": "array", "items": value}
	}
	value["title"] = cmp.Or(q.Question, q.Header)
	return value
}

func (s *Set) askQuestions(ctx context.Context, arguments json.RawMessage) (*event.Message, error) {
	var args struct{ Questions []question }
	if json.Unmarshal(arguments, &args) != nil || len(args.Questions) == 0 || len(args.Questions) > maxQuestions {
		return nil, fmt.Errorf("questions must be an array of 1 to %d objects with question, and perhaps options.", maxQuestions)
	}
	fields := map[string]any{}
	for i, q := range args.Questions {
		if strings.TrimSpace(q.Question+q.Header) == "" {
			return nil, errors.New("Each item needs a question.")
		}
		fields[strconv.Itoa(i+1)] = q.field()
	}
	answer := s.Ask(ctx, event.Question{Tool: Questions().Name, Message: "The agent asks:", Schema: map[string]any{"type": "object", "properties": fields}})
	if !answer.Accepted {
		return &event.Message{Text: fmt.Sprintf("No answer: %s. Decide for yourself, and say what you assumed.", cmp.Or(answer.Reason, "the user skipped the questions"))}, ctx.Err()
	}
	var lines []string
	for i, q := range args.Questions {
		given := []byte("skipped")
		if value, ok := answer.Content[strconv.Itoa(i+1)]; ok {
			given, _ = json.Marshal(value) // it came from JSON
		}
		lines = append(lines, fmt.Sprintf("%s\nAnswer: %s", cmp.Or(q.Question, q.Header), given))
	}
	return &event.Message{Text: strings.Join(lines, "\n\n")}, nil
}
