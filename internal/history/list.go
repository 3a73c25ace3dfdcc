package history

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"

	"cinch/internal/event"
	"cinch/internal/git"
	"cinch/internal/workspace"
)

// MaxTitleBytes keeps a title to one line of a list.
const MaxTitleBytes = 80

// The statuses of a session besides the reasons to stop, which are those of an ended one.
const (
	Working = "running"
	Waiting = "waiting"
	Idle    = "idle"
	Damaged = "damaged"
)

// A Summary is what a list shows of a session.
type Summary struct {
	ID string `json:"id"`
	// Title is the start of the first request, until the session is given one.
	Title  string `json:"title"`
	Status string `json:"status"`
	event.Place
	// Agent and Model are empty if no model was asked, as in cinch call.
	Agent   string      `json:"agent,omitempty"`
	Model   string      `json:"model,omitempty"`
	Updated time.Time   `json:"updated"`
	Usage   event.Usage `json:"usage"`
}

// IsRunning reports whether the session has a host.
func (s Summary) IsRunning() bool {
	return s.Status == Working || s.Status == Waiting || s.Status == Idle
}

// IsIn reports whether the session works in a folder, or in a worktree that stands in for it.
func (s Summary) IsIn(dir string) bool { return s.Workspace == dir || s.Origin == dir }

// List returns every session, the latest first.
func List() []Summary {
	folder, err := os.OpenRoot(Folder())
	if err != nil {
		return []Summary{}
	}
	defer folder.Close()
	var names []string
	var listing conc.WaitGroup
	listing.Go(func() { names = ids() })
	known, lines := readIndex()
	listing.Wait()
	var read atomic.Int64
	entries := iter.Map(names, func(id *string) *Entry {
		e := known[*id]
		if e == nil {
			e = &Entry{Summary: Summary{ID: *id}}
		}
		if info, err := folder.Lstat(*id + logSuffix); err == nil && info.Size() != e.Size {
			e.catchUp(info.Size())
			read.Add(1)
		}
		return e
	})
	slices.SortFunc(entries, func(a, b *Entry) int {
		if order := b.Updated.Compare(a.Updated); order != 0 {
			return order
		}
		return cmp.Compare(b.ID, a.ID)
	})
	hosts, _ := filepath.Glob(EndpointPath("*"))
	// A running session's entry would be out of date again at once.
	if int(read.Load()) > len(hosts) || lines > len(entries)+len(entries)/4 {
		writeIndex(entries)
	}
	summaries := make([]Summary, len(entries))
	for i, e := range entries {
		summaries[i] = e.Summary
		summaries[i].Status = e.status(len(hosts) > 0 && slices.Contains(hosts, EndpointPath(e.ID)))
	}
	return summaries
}

// In returns the sessions of a workspace and of its worktrees, the latest first.
func In(dir string) []Summary {
	return slices.DeleteFunc(List(), func(s Summary) bool { return !s.IsIn(dir) })
}

// Near is like [In], and adds those of the rest of the folder's repository.
func Near(dir string) []Summary {
	above := append([]string{dir}, workspace.Above(dir)...)
	top := above[len(above)-1]
	_, isRepository := git.At(top)
	return slices.DeleteFunc(List(), func(s Summary) bool { return !s.IsIn(dir) && (!isRepository || !workspace.Within(top, s.Home())) })
}

func (e *Entry) status(hasEndpoint bool) string {
	isRunning := hasEndpoint
	if hasEndpoint {
		_, isRunning = Running(e.ID)
	}
	switch {
	case e.Status == Damaged:
	case isRunning && e.Open > 0:
		return Waiting
	case isRunning && e.IsWorking:
		return Working
	case isRunning:
		return Idle
	case e.IsWorking:
		return string(event.Interrupted)
	}
	return cmp.Or(e.Status, string(event.Done))
}
