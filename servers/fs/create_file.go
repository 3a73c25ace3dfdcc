package fs

import (
	"context"
	"fmt"

	"cinch/internal/serverkit"
)

type createFileArgs struct {
	FilePath  string `json:"filePath"`
	Content   string `json:"content"`
	Overwrite bool   `json:"overwrite,omitempty" doc:"Replace a file that has content"`
}

var createFile = serverkit.NewTool(serverkit.Spec{Name: "create_file", Title: "Create file", Behaviour: edits},
	func(_ context.Context, call *serverkit.Call, args createFileArgs) (serverkit.Plan, error) {
		return planEditing(call, []target{{name: args.FilePath}}, func(drafts []*draft) error {
			d := drafts[0]
			if err := d.load(false); err != nil {
				return err
			}
			if !d.isEmpty() && !args.Overwrite {
				return fmt.Errorf("%s already exists. Edit it, or set overwrite to replace all of it.", d.name)
			}
			d.write(args.Content)
			return nil
		})
	})
