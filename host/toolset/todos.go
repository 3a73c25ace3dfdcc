package toolset

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
)

const maxTodos, maxTitleBytes = 100, 300

var todoMarks = map[string]string{"not-started": " ", "in-progress": ">", "completed": "x"}

// manageTodos keeps nothing: the list is in its result, and so in the log.
func manageTodos(arguments json.RawMessage) (*event.Message, error) {
	var args struct {
		TodoList *[]struct{ Title, Status string }
	}
	if json.Unmarshal(arguments, &args) != nil || args.TodoList == nil {
		return nil, errors.New("todoList must be an array of objects with title and status.")
	}
	if len(*args.TodoList) > maxTodos {
		return nil, fmt.Errorf("todoList may have at most %d items.", maxTodos)
	}
	var list strings.Builder
	open := 0
	for _, item := range *args.TodoList {
		mark, ok := todoMarks[strings.ReplaceAll(strings.ToLower(item.Status), "_", "-")]
		if !ok || strings.TrimSpace(item.Title) == "" {
			return nil, errors.New("Each item needs a title, and the status not-started, in-progress or completed.")
		}
		if fmt.Fprintf(&list, "[%s] %s\n", mark, cli.OneLine(item.Title, maxTitleBytes)); mark != todoMarks["completed"] {
			open++
		}
	}
	return &event.Message{Text: fmt.Sprintf("Saved; %d of %d are open.", open, len(*args.TodoList)), Meta: map[string]any{effect.TodosKey: list.String()}}, nil
}
