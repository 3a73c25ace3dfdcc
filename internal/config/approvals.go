package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const approvalsVersion = 1

// Scope is how long an approval lasts.
type Scope string

// The scopes. The last two are stored.
const (
	Once         Scope = "once"
	ForSession   Scope = "session"
	ForWorkspace Scope = "workspace"
	Always       Scope = "always"
)

// Scopes lists the scopes from the shortest to the longest.
var Scopes = []Scope{Once, ForSession, ForWorkspace, Always}

// approvals is the format of the file in which the user's answers are kept.
type approvals struct {
	Version    int                           `json:"version"`
	Allow      []string                      `json:"allow,omitempty"`
	Workspaces map[string]workspaceApprovals `json:"workspaces,omitempty"`
}

type workspaceApprovals struct {
	Allow []string `json:"allow,omitempty"`
	// Trusted holds the digests of project config that the user has approved.
	Trusted []string `json:"trusted,omitempty"`
	// Files holds, for each approved part, the digests of the files that it
	// names. It serves only to say which one has changed.
	Files map[string]map[string]string `json:"files,omitempty"`
}

func approvalsFile() string { return filepath.Join(xdg.State(), "approvals.json") }

func loadApprovals() (approvals, error) {
	stored := approvals{Version: approvalsVersion, Workspaces: map[string]workspaceApprovals{}}
	f, err := readFile(approvalsFile())
	if err == nil {
		err = f.decode(&stored, lenient)
	}
	if err == nil && stored.Version != approvalsVersion {
		err = fmt.Errorf("%s has format version %d, which needs a newer cinch", f.path, stored.Version)
	}
	return stored, err
}

// updateApprovals holds a lock, so that sessions that save at once lose nothing.
func updateApprovals(dir string, change func(all *approvals, here *workspaceApprovals)) error {
	if err := os.MkdirAll(xdg.State(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	lock := flock.New(filepath.Join(xdg.State(), "approvals.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := loadApprovals()
	if err != nil {
		return err
	}
	here := stored.Workspaces[dir]
	change(&stored, &here)
	stored.Workspaces[dir] = here
	data, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	return workspace.WritePrivate(approvalsFile(), append(data, '\n'))
}

// Remember carries out the scope of an approval: it stores the verdict's rules
// if they are to last, and returns those that the running session must add.
func Remember(dir string, scope Scope, verdict policy.Verdict) ([]policy.Rule, error) {
	if !slices.Contains(Scopes[1:], scope) || len(verdict.Allow) == 0 {
		return nil, nil
	}
	rules, err := policy.ParseRules(policy.Allow, "an approval in this session", verdict.Allow)
	if err != nil || scope == ForSession {
		return rules, err
	}
	return rules, updateApprovals(dir, func(all *approvals, here *workspaceApprovals) {
		list := &here.Allow
		if scope == Always {
			list = &all.Allow
		}
		*list = union(*list, verdict.Allow)
	})
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
