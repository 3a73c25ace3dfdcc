package history

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/git"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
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

// An entry is a summary of a log as far as it has been read.
type entry struct {
	Summary
	At Position
	// Size is the log's at that time, with any damaged tail.
	Size int64
	// Open counts the questions that await an answer.
	Open      int
	IsWorking bool
}

// indexPath holds the entries. They only save reading each log again, so any version's may be lost.
func indexPath() string { return filepath.Join(xdg.State(), "sessions-index-1") }

// List returns every session, the latest first.
func List() []Summary {
	var indexed []entry
	if data, err := os.ReadFile(indexPath()); err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&indexed) != nil {
		indexed = nil
	}
	known := make(map[string]*entry, len(indexed))
	for i := range indexed {
		known[indexed[i].ID] = &indexed[i]
	}
	folder, err := os.OpenRoot(Folder())
	if err != nil {
		return []Summary{}
	}
	defer folder.Close()
	var isStale atomic.Bool
	entries := iter.Map(ids(), func(id *string) *entry {
		e := known[*id]
		if e == nil {
			e = &entry{Summary: Summary{ID: *id}}
		}
		if info, err := folder.Lstat(*id + logSuffix); err == nil && (info.Size() != e.Size || known[*id] == nil) {
			e.catchUp(info.Size())
			isStale.Store(true)
		}
		return e
	})
	if len(entries) != len(indexed) || isStale.Load() {
		var data bytes.Buffer
		if gob.NewEncoder(&data).Encode(entries) == nil {
			_ = workspace.WritePrivate(indexPath(), data.Bytes())
		}
	}
	hosts, _ := filepath.Glob(EndpointPath("*"))
	slices.SortFunc(entries, func(a, b *entry) int {
		if order := b.Updated.Compare(a.Updated); order != 0 {
			return order
		}
		return cmp.Compare(b.ID, a.ID)
	})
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

func (e *entry) catchUp(size int64) {
	var err error
	if size < e.At.Offset || e.Status == Damaged {
		*e = entry{Summary: Summary{ID: e.ID}}
	}
	if e.At, err = Read(Path(e.ID), e.At, e.add); err != nil {
		e.Status = Damaged
	}
	e.Size = size
}

func (e *entry) add(ev event.Event) bool {
	isMain := ev.Agent == event.MainAgent
	switch m := ev.Message; ev.Type {
	case event.TypeSession, event.TypeMove:
		e.Place = ev.Session.Place
	case event.TypeStart:
		if isMain {
			e.Agent, e.Model = ev.Start.Name, ev.Start.Model
		}
	case event.TypeTitle:
		e.Title, e.Usage = m.Text, e.Usage.Plus(m.Usage)
	case event.TypeMessage:
		if e.IsWorking, e.Usage = e.IsWorking || isMain, e.Usage.Plus(m.Usage); e.Title == "" && m.Role == event.User {
			e.Title = cli.OneLine(m.Text, MaxTitleBytes)
		}
	case event.TypeCompaction:
		e.Usage = e.Usage.Plus(cmp.Or(ev.Compaction.Summary, &event.Message{}).Usage)
	case event.TypeApproval, event.TypeQuestion:
		e.Open++
	case event.TypeAnswer:
		e.Open--
	case event.TypeStop:
		if isMain {
			e.IsWorking, e.Status = false, string(ev.Stop.Reason)
		}
	}
	e.Updated = ev.Time
	return true
}

func (e *entry) status(hasEndpoint bool) string {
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
