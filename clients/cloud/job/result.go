package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"cinch/internal/event"
	"cinch/internal/workspace"
)

// The folders that the workflow uploads, and the files of the first.
const (
	resultFolder, logFolder = "cinch-result", "cinch-log"
	resultFile, patchFile   = "result.json", "changes.patch"

	maxResultBytes, maxPatchBytes = 1 << 20, 32 << 20
)

// A result is all that passes from the agent's job to the one that can write, which trusts none of it.
type result struct {
	Reason  event.Reason `json:"reason"`
	Summary string       `json:"summary,omitempty"`
	Error   string       `json:"error,omitempty"`
	Usage   event.Usage  `json:"usage"`
	// LeftOut lists changed paths that are not to be pushed.
	LeftOut []string `json:"leftOut,omitempty"`
	Patch   []byte   `json:"-"`
}

func (r result) save() error {
	data, _ := json.Marshal(r)
	return cmp.Or(
		os.MkdirAll(temporary(resultFolder), 0o700),
		os.WriteFile(temporary(resultFolder, patchFile), r.Patch, 0o600),
		os.WriteFile(temporary(resultFolder, resultFile), data, 0o600))
}

func loadResult() (r result, err error) {
	data, err := workspace.ReadFile(temporary(resultFolder, resultFile), maxResultBytes)
	if err = cmp.Or(err, json.Unmarshal(data, &r)); err == nil {
		r.Patch, err = workspace.ReadFile(temporary(resultFolder, patchFile), maxPatchBytes)
	}
	if err != nil {
		return result{}, fmt.Errorf("cannot read the agent's result: %w", err)
	}
	return r, nil
}
