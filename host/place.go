package host

import (
	"errors"

	"cinch/internal/cli"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

// locate finds the session's id, and the workspace in which it works.
func locate(o *options) (id string, ws workspace.Workspace, err error) {
	if len(o.Roots) == 0 {
		ws, err = workspace.At(".")
	} else if ws, err = workspace.Fenced(o.Roots...); err != nil {
		err = cli.Usagef("--root: %w", err)
	}
	switch {
	case err != nil:
	case o.resume != "":
		id, err = history.Find(o.resume)
	case o.isContinued:
		id, err = latestConversation(ws.Dir)
	default:
		id = history.NewID()
	}
	return id, ws, err
}

// latestConversation passes over sessions in which the main agent never ran, such as those of cinch call.
func latestConversation(dir string) (string, error) {
	for _, summary := range history.In(dir) {
		if summary.Model != "" && summary.Status != history.Damaged {
			return summary.ID, nil
		}
	}
	return "", errors.New("this workspace has no session to continue")
}
