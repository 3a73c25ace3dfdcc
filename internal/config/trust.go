package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"cinch/internal/workspace"
)

// A Request is a part of a project's config that needs the user's trust,
// because it would start a program, loosen a rule or redirect a model.
type Request struct {
	// What names the part, such as `the server "db"`.
	What string
	File string
	// Content is exactly what would be approved.
	Content string
	// Files are the workspace files that it names, whose content is approved too.
	Files []string

	digest string
}

// A Loader reads the configuration of one workspace.
type Loader struct {
	ws       workspace.Workspace
	stored   approvals
	trustAll bool
	// Untrusted lists what has been skipped for want of trust.
	Untrusted []Request
	// Inactive lists the entries that [Loader.Servers] last left out.
	Inactive []Inactive
}

// NewLoader prepares to read a workspace's config. With trustAll the project's
// files count as trusted, and nothing is stored.
func NewLoader(ws workspace.Workspace, trustAll bool) (*Loader, error) {
	stored, err := loadApprovals()
	return &Loader{ws: ws, stored: stored, trustAll: trustAll}, err
}

// trusts reports whether the user has approved this very request, and notes it if not.
func (l *Loader) trusts(request Request) bool {
	if l.isTrusted(request) {
		return true
	}
	request.digest = l.digest(request)
	l.Untrusted = append(l.Untrusted, request)
	return false
}

func (l *Loader) isTrusted(request Request) bool {
	return l.trustAll || slices.Contains(l.stored.Workspaces[l.ws.Dir].Trusted, l.digest(request))
}

func (l *Loader) digest(request Request) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", request.What, l.ws.Name(request.File), request.Content)
	for _, name := range request.Files {
		fmt.Fprintf(hash, " %q ", name)
		if file, info, err := l.ws.Locate(l.ws.Dir, name).Open(); err == nil {
			fmt.Fprintf(hash, "%d:", info.Size())
			_, _ = io.Copy(hash, file) // a short read can only fail to match
			file.Close()
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Trust stores the user's approval of all that was skipped, as it was read.
func (l *Loader) Trust() error {
	return updateApprovals(l.ws.Dir, func(_ *approvals, here *workspaceApprovals) {
		for _, request := range l.Untrusted {
			here.Trusted = union(here.Trusted, []string{request.digest})
		}
	})
}

// TrustServer is like Trust for one server of one file, and leaves the rest waiting.
func (l *Loader) TrustServer(name, path string) error {
	only := *l
	real := func(path string) string { return l.ws.Locate(l.ws.Dir, path).Real }
	only.Untrusted = slices.DeleteFunc(slices.Clone(l.Untrusted), func(r Request) bool { return r.What != describeServer(name) || real(r.File) != real(path) })
	return only.Trust()
}

// Revoke forgets the trust and the approvals stored for the workspace.
func (l *Loader) Revoke() error {
	return updateApprovals(l.ws.Dir, func(_ *approvals, here *workspaceApprovals) { *here = workspaceApprovals{} })
}
