// Package history finds and reads sessions' logs, whether those have ended or not.
package history

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"cinch/internal/event"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const logSuffix = ".jsonl"

// Folder holds the logs.
func Folder() string { return filepath.Join(xdg.State(), "sessions") }

// Path is a session's log.
func Path(id string) string { return filepath.Join(Folder(), id+logSuffix) }

// RunningFolder holds a lock and an endpoint for each session that has a writer.
func RunningFolder() string { return filepath.Join(xdg.State(), "running") }

// EndpointPath is where a running session keeps its [event.Endpoint].
func EndpointPath(id string) string { return filepath.Join(RunningFolder(), id+".json") }

// PlanPath is where a session keeps its plan.
func PlanPath(id string) string { return filepath.Join(xdg.SessionNotes(id), "plan.md") }

// Plan returns a session's plan, however the user has saved it, or "" if there is none.
func Plan(id string) string {
	const maxPlanBytes = 1 << 20
	data, _ := workspace.ReadFile(PlanPath(id), maxPlanBytes)
	encoding, _ := workspace.Sniff(data)
	return strings.TrimSpace(strings.ReplaceAll(string(encoding.Decode(data)), "\r\n", "\n"))
}

// NewID returns an id that sorts by time.
func NewID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}

func ids() []string {
	folder, err := os.Open(Folder())
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	var ids []string
	for _, name := range names {
		if id, ok := strings.CutSuffix(name, logSuffix); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// Find returns the id that a user means by the whole of one, or by its start or its end.
func Find(part string) (string, error) {
	const leastPart = 4
	if _, err := os.Stat(Path(part)); err == nil && part == filepath.Base(part) {
		return part, nil
	}
	found := slices.DeleteFunc(ids(), func(id string) bool {
		return len(part) < leastPart || !strings.HasPrefix(id, part) && !strings.HasSuffix(id, part)
	})
	switch len(found) {
	case 0:
		return "", fmt.Errorf("there is no session %s; see 'cinch sessions --all'", part)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%s fits %d sessions; give more of the id", part, len(found))
}

// Running returns the way into a session, if it has a host that listens.
func Running(id string) (endpoint event.Endpoint, ok bool) {
	data, err := os.ReadFile(EndpointPath(id))
	if err != nil || json.Unmarshal(data, &endpoint) != nil {
		return endpoint, false
	}
	conn, err := net.Dial("unix", endpoint.Socket)
	if err == nil {
		conn.Close()
	}
	return endpoint, err == nil
}

// A Position is the end of an event in a log. Its zero value is the log's start.
type Position struct {
	Offset int64
	Seq    int
}

// Read visits a log's events from a position on, while visit returns true, and returns the
// position after the last. What a crash has left at the end is passed over: damage is an
// error only if an event follows it.
func Read(path string, at Position, visit func(event.Event) bool) (Position, error) {
	file, err := os.Open(path)
	if err != nil {
		return at, err
	}
	defer file.Close()
	for reader, isDamaged := bufio.NewReaderSize(io.NewSectionReader(file, at.Offset, 1<<62), 32<<10), false; ; {
		line, err := reader.ReadBytes('\n')
		if err == io.EOF {
			return at, nil
		} else if err != nil {
			return at, err
		}
		var e event.Event
		if rest, err := json.Parse(line, &e, json.ZeroCopy); err != nil || len(rest) > 0 || e.Seq == 0 {
			isDamaged = true
			continue
		}
		switch {
		case e.Session != nil && e.Session.Version > event.FormatVersion:
			return at, errors.New("a newer release of cinch wrote it")
		case isDamaged || e.Seq != at.Seq+1 || !e.IsWhole() || (e.Seq == 1) != (e.Type == event.TypeSession && e.Agent == event.MainAgent):
			return at, fmt.Errorf("line %d of %s is damaged", at.Seq+1, path)
		}
		if at = (Position{at.Offset + int64(len(line)), e.Seq}); !visit(e) {
			return at, nil
		}
	}
}

// PlaceOf returns where a session last worked. It decodes only the lines that can say so.
func PlaceOf(id string) (place event.Place) {
	const headBytes = 200 // an event's type comes before its payload
	file, err := os.Open(Path(id))
	if err != nil {
		return place
	}
	defer file.Close()
	for reader := bufio.NewReaderSize(file, 64<<10); err == nil || err == bufio.ErrBufferFull; {
		var line []byte
		var e event.Event
		line, err = reader.ReadSlice('\n')
		mayMove := place.Workspace == "" || bytes.Contains(line[:min(len(line), headBytes)], []byte(`"move"`))
		if mayMove && json.Unmarshal(line, &e) == nil && e.Session != nil {
			place = e.Session.Place
		}
	}
	return place
}

// Replay returns what a session's events add up to. If visit is set, it is given each of
// them, once the state has it.
func Replay(id string, visit func(event.Event, *event.State)) (state event.State, seq int, err error) {
	at, err := Read(Path(id), Position{}, func(e event.Event) bool {
		if state.Apply(e); visit != nil {
			visit(e, &state)
		}
		return true
	})
	if errors.Is(err, fs.ErrNotExist) || err == nil && at.Seq == 0 {
		err = errors.New("its log is empty")
	}
	if err != nil {
		err = fmt.Errorf("cannot read the session %s: %w", id, err)
	}
	return state, at.Seq, err
}
