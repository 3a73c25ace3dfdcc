package history

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/segmentio/encoding/json"
	"github.com/sourcegraph/conc/iter"

	"cinch/internal/cli"
	"cinch/internal/event"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// An Entry is a summary of a log as far as it has been read. Its zero value is for an empty one.
type Entry struct {
	Summary
	At Position
	// Size is the log's at that time, with any damaged tail.
	Size int64
	// Open counts the questions that await an answer.
	Open      int  `json:",omitempty"`
	IsWorking bool `json:",omitempty"`
}

// indexPath holds an entry on each line. They only save reading the logs again, so any may be lost.
func indexPath() string { return filepath.Join(xdg.State(), "sessions-index-1.jsonl") }

// readIndex returns the last entry of each session, and how many there are in all.
func readIndex() (known map[string]*Entry, lines int) {
	data, _ := os.ReadFile(indexPath())
	entries := iter.Map(slices.Collect(bytes.Lines(data)), func(line *[]byte) (e Entry) {
		if _, err := json.Parse(*line, &e, json.ZeroCopy); err != nil {
			return Entry{}
		}
		return e
	})
	known = make(map[string]*Entry, len(entries))
	for i := range entries {
		known[entries[i].ID] = &entries[i]
	}
	return known, len(entries)
}

func encode(entries ...*Entry) (lines []byte) {
	for _, e := range entries {
		if longer, err := json.Append(lines, e, 0); err == nil {
			lines = append(longer, '\n')
		}
	}
	return lines
}

func writeIndex(entries []*Entry) { _ = workspace.WritePrivate(indexPath(), encode(entries...)) }

// Unindex removes what the index holds of a deleted session, such as its title.
func Unindex(id string) {
	known, _ := readIndex()
	delete(known, id)
	writeIndex(slices.Collect(maps.Values(known)))
}

// Save is for a session's writer, once the entry has had every event of the log.
func (e Entry) Save(id string) {
	info, err := os.Stat(Path(id))
	if err != nil {
		return
	}
	e.ID, e.At.Offset, e.Size = id, info.Size(), info.Size()
	if index, err := os.OpenFile(indexPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = index.Write(encode(&e))
		index.Close()
	}
}

func (e *Entry) catchUp(size int64) {
	var err error
	if size < e.At.Offset || e.Status == Damaged {
		*e = Entry{Summary: Summary{ID: e.ID}}
	}
	if e.At, err = Read(Path(e.ID), e.At, e.Add); err != nil {
		e.Status = Damaged
	}
	e.Size = size
}

// Add takes the next event, and returns true so that it can be given to [Read].
func (e *Entry) Add(ev event.Event) bool {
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
	e.Updated, e.At.Seq = ev.Time, ev.Seq
	return true
}
