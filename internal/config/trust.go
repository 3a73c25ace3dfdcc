package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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
	// Changed are the files that differ from when the same content was approved.
	Changed []string

	// home is the folder for which it is approved.
	home string
	// writer is what the part would start, if not a server.
	writer string
	// key covers all but the files, sums each file, and digest everything.
	key, digest string
	sums        map[string]string
}

// Advice says why the part is skipped, and what to do.
func (r Request) Advice() string {
	if len(r.Changed) == 0 {
		return "it is not trusted; review it with 'cinch trust'"
	}
	return "the content of " + strings.Join(r.Changed, ", ") + " has changed since it was trusted; review it with 'cinch trust', and keep files that a " + cmp.Or(r.writer, "server") + " writes outside the workspace"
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

	// above are for the folders above the workspace in its repository, whose guards hold here too.
	above []*Loader
	// below is the loader that those belong to.
	below *Loader
	// noting guards Untrusted, since agents' hooks are admitted as agents start.
	noting sync.Mutex
	// pinned holds the sums of files by request key, for trust that is not stored.
	pinned sync.Map
}

// NewLoader prepares to read a workspace's config. With trustAll the project's
// files count as trusted, and nothing is stored.
func NewLoader(ws workspace.Workspace, trustAll bool) (*Loader, error) {
	stored, err := loadApprovals()
	l := &Loader{ws: ws, stored: stored, trustAll: trustAll}
	origin := ws.Origin
	for _, dir := range workspace.Above(ws.Dir) {
		if origin != "" {
			origin = filepath.Dir(origin)
		}
		l.above = append(l.above, &Loader{ws: workspace.Workspace{Dir: dir, Roots: []string{dir}, Origin: origin}, stored: stored, trustAll: trustAll, below: l})
	}
	return l, err
}

// Owner returns the loader of the folder that a project's file is written for.
func (l *Loader) Owner(path string) *Loader {
	all := append([]*Loader{l}, l.above...)
	return all[max(0, slices.IndexFunc(all, func(owner *Loader) bool { return workspace.Within(owner.ws.Dir, path) }))]
}

// trusts reports whether the user has approved this very request, and notes it if not.
func (l *Loader) trusts(request Request) bool {
	request, ok := l.check(request, l.stored)
	if !ok {
		l.Untrusted = append(l.Untrusted, request)
	}
	return ok
}

// note lists a request once, however often it is made.
func (l *Loader) note(request Request) {
	l = cmp.Or(l.below, l)
	l.noting.Lock()
	defer l.noting.Unlock()
	if !slices.ContainsFunc(l.Untrusted, func(r Request) bool { return r.digest == request.digest }) {
		l.Untrusted = append(l.Untrusted, request)
	}
}

// verify is like trusts for the approvals as they are now.
func (l *Loader) verify(request Request) error {
	stored, err := loadApprovals()
	if err != nil {
		return err
	}
	if request, ok := l.check(request, stored); !ok {
		return errors.New(request.Advice())
	}
	return nil
}

// check fills in the request's digests, and what has changed.
func (l *Loader) check(r Request, stored approvals) (_ Request, isTrusted bool) {
	if l.trustAll {
		return r, true
	}
	r = l.measure(r)
	here := stored.Workspaces[l.ws.Home()]
	if old, wasApproved := here.Files[r.key]; wasApproved {
		r.Changed = changedFiles(old, r.sums)
	}
	return r, slices.Contains(here.Trusted, r.digest)
}

func (l *Loader) measure(r Request) Request {
	r.home, r.sums = l.ws.Home(), map[string]string{}
	for _, name := range r.Files {
		r.sums[name] = l.sum(name)
	}
	r.key = digest(r.What, workspace.Workspace{Dir: l.ws.Home()}.Name(l.ws.Name(r.File)), r.Content)
	r.digest = digest(r.key, r.sums)
	return r
}

func changedFiles(old, now map[string]string) []string {
	names := union(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(old)))
	return slices.DeleteFunc(names, func(name string) bool { return old[name] == now[name] })
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (l *Loader) sum(name string) string {
	file, _, err := l.ws.Locate(l.ws.Dir, name).Open()
	if err != nil {
		return "unreadable"
	}
	defer file.Close()
	hash := sha256.New()
	_, _ = io.Copy(hash, file) // a short read can only fail to match
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Trust stores the user's approval of all that was skipped, as it was read.
func (l *Loader) Trust() error {
	for _, request := range l.Untrusted {
		err := updateApprovals(request.home, func(_ *approvals, here *workspaceApprovals) {
			if here.Files == nil {
				here.Files = map[string]map[string]string{}
			}
			here.Trusted, here.Files[request.key] = union(here.Trusted, []string{request.digest}), request.sums
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// TrustServer is like Trust for one server of one file, and leaves the rest waiting.
func (l *Loader) TrustServer(name, path string) error {
	only := Loader{ws: l.ws}
	real := func(path string) string { return l.ws.Locate(l.ws.Dir, path).Real }
	only.Untrusted = slices.DeleteFunc(slices.Clone(l.Untrusted), func(r Request) bool { return r.What != describeServer(name) || real(r.File) != real(path) })
	return only.Trust()
}

// Revoke forgets the trust and the approvals stored for the workspace.
func (l *Loader) Revoke() error {
	return updateApprovals(l.ws.Home(), func(_ *approvals, here *workspaceApprovals) { *here = workspaceApprovals{} })
}

// Workspace is the one whose config is read.
func (l *Loader) Workspace() workspace.Workspace { return l.ws }
