package fs

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cinch/internal/serverkit"
	"cinch/servers/fs/text"
)

type replacement struct {
	FilePath   string `json:"filePath"`
	OldString  string `json:"oldString"`
	NewString  string `json:"newString"`
	ReplaceAll bool   `json:"replaceAll,omitempty"`
}

var replaceString = serverkit.NewTool(serverkit.Spec{Name: "replace_string_in_file", Title: "Edit file", Behaviour: edits},
	func(_ context.Context, call *serverkit.Call, args replacement) (serverkit.Plan, error) {
		return planEditing(call, []target{{name: args.FilePath}}, func(drafts []*draft) error { return args.applyTo(drafts[0]) })
	})

func (r replacement) applyTo(d *draft) error {
	if r.OldString == "" {
		if err := d.load(true); err != nil {
			return err
		}
		if !d.isEmpty() {
			return fmt.Errorf("oldString is empty, which only fills an empty file, and %s has content. Quote the lines next to the change.", d.name)
		}
		d.write(r.NewString)
		return nil
	}
	return d.edit(func(content string) (text.Outcome, error) {
		outcome, err := text.Replace(content, cmp.Or(d.format.WithoutMark(r.OldString), r.OldString), d.format.WithoutMark(r.NewString), r.ReplaceAll)
		switch {
		case errors.Is(err, text.ErrAmbiguous):
			err = fmt.Errorf("oldString: %w. Quote more of the lines around it, or set replaceAll.", err)
		case err != nil:
			err = fmt.Errorf("oldString: %w", err)
		}
		return outcome, err
	})
}
