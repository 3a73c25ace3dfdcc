package fs

import (
	"context"
	"errors"
	"fmt"
	"os"

	"cinch/internal/serverkit"
	"cinch/servers/fs/patch"
	"cinch/servers/fs/text"
)

type applyPatchArgs struct {
	Input string `json:"input"`
}

var applyPatch = serverkit.NewTool(serverkit.Spec{Name: "apply_patch", Title: "Apply patch", Behaviour: edits},
	func(_ context.Context, call *serverkit.Call, args applyPatchArgs) (serverkit.Plan, error) {
		files, err := patch.Parse(args.Input)
		if err != nil {
			return serverkit.Plan{}, fmt.Errorf("Nothing was changed: %w", err)
		}
		var targets []target
		for _, file := range files {
			targets = append(targets, target{file.Path, file.Action == patch.Delete || file.MoveTo != ""})
			if file.MoveTo != "" {
				targets = append(targets, target{file.MoveTo, true})
			}
		}
		return planEditing(call, targets, func(drafts []*draft) error {
			if err := applyFiles(files, drafts); err != nil {
				return fmt.Errorf("Nothing was changed. %w", err)
			}
			return nil
		})
	})

// applyFiles takes the drafts in the order in which the patch names paths.
func applyFiles(files []patch.File, drafts []*draft) error {
	named := map[*draft]bool{}
	for _, file := range files {
		d, destination := drafts[0], drafts[0]
		if drafts = drafts[1:]; file.MoveTo != "" {
			destination, drafts = drafts[0], drafts[1:]
		}
		if named[d] || named[destination] {
			return fmt.Errorf("The patch names %s twice. Give each file one section; create_file can overwrite one.", destination.name)
		}
		named[d], named[destination] = true, true
		if err := applyFile(file, d); err != nil {
			return err
		}
		if destination != d {
			if err := move(d, destination); err != nil {
				return err
			}
		}
	}
	return nil
}

func applyFile(file patch.File, d *draft) error {
	switch {
	case file.Action == patch.Delete:
		d.deleted = true
		return d.loadEntry("delete")
	case file.Action == patch.Add:
		if err := d.load(false); err != nil {
			return err
		}
		if !d.isEmpty() {
			return fmt.Errorf("%s already exists. Use *** Update File.", d.name)
		}
		d.write(file.Content)
		return nil
	case len(file.Hunks) == 0:
		return nil
	}
	return d.edit(func(content string) (text.Outcome, error) {
		outcome, err := text.ApplyHunks(content, file.Hunks)
		if errors.Is(err, text.ErrAmbiguous) {
			err = fmt.Errorf("%w. Add lines of context, or an @@ line that names the function.", err)
		}
		return outcome, err
	})
}

func move(d, destination *draft) error {
	if _, err := os.Lstat(destination.path.Real); err == nil {
		return fmt.Errorf("%s already exists, so %s cannot move there.", destination.name, d.name)
	}
	d.moveTo, destination.arrives = destination, true
	return d.loadEntry("move")
}
