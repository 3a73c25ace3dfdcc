package fs

import (
	"context"
	"errors"
	"fmt"

	"cinch/internal/serverkit"
)

type multiReplaceArgs struct {
	Replacements []replacement `json:"replacements"`
}

var multiReplace = serverkit.NewTool(serverkit.Spec{Name: "multi_replace_string_in_file", Title: "Edit files", Behaviour: edits},
	func(_ context.Context, call *serverkit.Call, args multiReplaceArgs) (serverkit.Plan, error) {
		if len(args.Replacements) == 0 {
			return serverkit.Plan{}, errors.New("replacements is empty")
		}
		targets := make([]target, len(args.Replacements))
		for i, r := range args.Replacements {
			targets[i].name = r.FilePath
		}
		return planEditing(call, targets, func(drafts []*draft) error {
			for i, r := range args.Replacements {
				if err := r.applyTo(drafts[i]); err != nil {
					return fmt.Errorf("Nothing was changed, because replacement %d of %d failed. %w", i+1, len(drafts), err)
				}
			}
			return nil
		})
	})
