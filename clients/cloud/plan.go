package cloud

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"cinch/clients/cloud/job"
	"cinch/internal/cli"
	"cinch/internal/history"
	"cinch/internal/workspace"
)

// findPlan returns a session's plan, or with no id the latest of this workspace.
func findPlan(part string) (string, error) {
	if part != "" {
		id, err := history.Find(part)
		if err != nil {
			return "", err
		}
		plan, err := readPlan(id)
		if plan == "" && err == nil {
			err = fmt.Errorf("the session %s has no plan", id)
		}
		return plan, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for _, session := range history.In(workspace.Real(dir)) {
		if plan, err := readPlan(session.ID); err != nil {
			return "", err
		} else if plan != "" {
			cli.Notice(fmt.Sprintf("taking the plan of the session %s: %s", session.ID, job.Title(plan)))
			return plan, nil
		}
	}
	return "", errors.New("no session of this folder has a plan; make one with 'cinch run --agent Plan TASK'")
}

func readPlan(id string) (string, error) {
	const maxPlanBytes = 1 << 20
	path := history.PlanPath(id)
	data, err := workspace.ReadFile(path, maxPlanBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", path, workspace.Cause(err))
	}
	return decode(data, path)
}
