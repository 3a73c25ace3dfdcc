package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"cinch/internal/serverkit"
)

// memoryArgs are those of VS Code's tool. Models also send path for old_path, and new_str for insert_text.
type memoryArgs struct {
	Command    string  `json:"command" enum:"view create str_replace insert delete rename"`
	Path       string  `json:"path,omitempty"`
	FileText   string  `json:"file_text,omitempty"`
	OldStr     string  `json:"old_str,omitempty"`
	NewStr     *string `json:"new_str,omitempty"`
	InsertLine *int    `json:"insert_line,omitempty"`
	InsertText string  `json:"insert_text,omitempty"`
	ViewRange  []int   `json:"view_range,omitempty"`
	OldPath    string  `json:"old_path,omitempty"`
	NewPath    string  `json:"new_path,omitempty"`
}

// memorySpec lacks the trait Edits, as a read-only agent reads notes and keeps its session's.
var memorySpec = serverkit.Spec{Name: "memory", Title: "Memory", Behaviour: serverkit.Behaviour{Destructive: true}}

func (s *server) plan(_ context.Context, call *serverkit.Call, args memoryArgs) (serverkit.Plan, error) {
	notes, err := s.storeOf(call)
	if err != nil {
		return serverkit.Plan{}, err
	}
	if args.Command != "view" {
		return notes.planWrite(func() (write, error) { return notes.prepare(args) }, 0), nil
	}
	// A view states no effect: a store holds only what this caller may read.
	p, err := notes.locate(cmp.Or(args.Path, top))
	return serverkit.Plan{Run: func(context.Context) (serverkit.Step, error) {
		text, err := notes.view(p, args.ViewRange)
		return serverkit.Result{Text: text}, err
	}}, err
}

// prepare works out what a command would write to the notes as they are now.
func (s store) prepare(args memoryArgs) (write, error) {
	if args.Command == "rename" {
		args.Path = cmp.Or(args.OldPath, args.Path)
	}
	p, err := s.target(args.Command, "path", args.Path)
	if err != nil {
		return write{}, err
	}
	var newStr string
	if args.NewStr != nil {
		newStr = *args.NewStr
	}
	switch args.Command {
	case "create":
		return create(p, clean(args.FileText))
	case "str_replace":
		if newStr == "" && (args.NewStr == nil || args.InsertText+args.FileText != "") {
			return write{}, errors.New("str_replace needs the new text in new_str. To remove old_str, pass an empty new_str and no other text.")
		}
		return replace(p, clean(args.OldStr), clean(newStr))
	case "insert":
		if args.OldStr != "" {
			return write{}, errors.New("insert goes by insert_line, not old_str. To add next to a text, use str_replace.")
		}
		return insert(p, args.InsertLine, clean(cmp.Or(args.InsertText, newStr)))
	case "delete":
		if args.OldStr+args.InsertText+args.FileText != "" || len(args.ViewRange) > 0 || args.InsertLine != nil && *args.InsertLine > 0 {
			return write{}, errors.New("delete removes whole notes, and takes only path. To remove a part, use str_replace with an empty new_str.")
		}
		return s.remove(p)
	}
	to, err := s.target(args.Command, "new_path", args.NewPath)
	if err != nil {
		return write{}, err
	}
	return s.rename(p, to)
}

// target locates what a command writes, which is never a whole scope.
func (s store) target(command, parameter, name string) (place, error) {
	if name == "" {
		return place{}, missing(command, parameter)
	}
	p, err := s.locate(name)
	if err == nil && p.name == "" {
		err = fmt.Errorf("%s/ is a whole scope, which %s does not act on. Name a note in it.", p, command)
	}
	return p, err
}

func missing(command, parameter string) error { return fmt.Errorf("%s needs %s.", command, parameter) }

// clean brings a model's text into the form of [note.text].
func clean(text string) string { return withLF(strings.TrimPrefix(text, "\uFEFF")) }
