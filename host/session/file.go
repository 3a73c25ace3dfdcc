package session

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cinch/internal/event"
	"cinch/internal/xdg"
)

// Latest stands for the id of the workspace's latest conversation.
const Latest = "\x00latest"

const logSuffix = ".jsonl"

func folder() string { return filepath.Join(xdg.State(), "sessions") }

type unstored struct{ io.Writer }

func (unstored) Close() error { return nil }

func (s *Session) create() error {
	s.ID = time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	file, err := s.openToAppend(os.O_CREATE | os.O_EXCL)
	if err != nil {
		return fmt.Errorf("cannot create the session's log (%w); set XDG_STATE_HOME to a writable folder", err)
	}
	s.Log = s.newLog(file)
	_, err = s.Log.Append(event.Event{Agent: event.MainAgent, Type: event.TypeSession, Session: &event.Session{
		Version: event.FormatVersion, ID: s.ID, Workspace: s.options.Workspace,
	}})
	return err
}

func (s *Session) newLog(file io.WriteCloser) *Log {
	if s.options.Unstored {
		return newLog(file, "", s.options.Secrets)
	}
	return newLog(file, s.Path, s.options.Secrets)
}

// openToAppend makes this process the log's only writer.
func (s *Session) openToAppend(flags int) (io.WriteCloser, error) {
	if s.Path = filepath.Join(folder(), s.ID+logSuffix); s.options.Unstored {
		return unstored{io.Discard}, nil
	}
	locks := filepath.Join(xdg.State(), "running")
	if err := cmp.Or(os.MkdirAll(folder(), 0o700), os.MkdirAll(locks, 0o700)); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(locks, s.ID))
	if locked, err := lock.TryLock(); !locked && err == nil { // a file system may have no locks
		return nil, errors.New("it is still running")
	}
	s.release = func() {
		os.Remove(lock.Path())
		lock.Close()
	}
	return os.OpenFile(s.Path, os.O_WRONLY|os.O_APPEND|flags, 0o600)
}

func (s *Session) resume() (err error) {
	if s.ID = s.options.Resume; s.ID == Latest {
		if s.ID = latestIn(s.options.Workspace); s.ID == "" {
			return errors.New("this workspace has no session to continue")
		}
	}
	if s.ID != filepath.Base(s.ID) {
		return fmt.Errorf("%q is not the id of a session", s.ID)
	}
	file, err := s.openToAppend(0)
	if err == nil {
		s.Log = s.newLog(file)
		if err = s.replay(); err != nil {
			file.Close()
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no session %s in %s", s.ID, folder())
	case err != nil:
		return fmt.Errorf("cannot resume the session %s: %w", s.ID, err)
	}
	s.Inherited, s.children = s.Log.seq, len(s.Log.state.Agents)-1
	return s.closeWhatWasOpen()
}

func (s *Session) replay() error {
	var header *event.Session
	whole, err := read(s.Path, func(e event.Event) bool {
		header = cmp.Or(header, e.Session)
		s.Log.apply(e)
		return true
	})
	switch {
	case err != nil:
		return err
	case header == nil:
		return errors.New("its log is empty")
	case header.Workspace != s.options.Workspace:
		return fmt.Errorf("its workspace is %s; run cinch there", header.Workspace)
	case s.options.Unstored:
		return nil
	}
	return os.Truncate(s.Path, whole) // a kill may have left half a line
}

// closeWhatWasOpen settles what a kill cut short, as a provider rejects a call without a result.
func (s *Session) closeWhatWasOpen() (err error) {
	for _, seq := range slices.Sorted(maps.Keys(s.Log.state.Open)) {
		_, err = s.Log.Append(event.Event{Agent: s.Log.asker(seq), Type: event.TypeAnswer, Answer: &event.Answer{To: seq, Reason: "the session was ended"}})
	}
	for _, call := range s.Log.state.Agents[event.MainAgent].Unanswered() {
		result := &event.Message{Role: event.Tool, CallID: call.ID, Name: call.Name, Failed: true, Text: event.InterruptedResult}
		_, err = s.Log.Append(event.Event{Agent: event.MainAgent, Type: event.TypeMessage, Message: result})
	}
	return err
}

// read visits a log's events, and returns the length of the whole lines that it has read.
func read(path string, visit func(event.Event) bool) (whole int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for reader, seq := bufio.NewReader(file), 1; ; seq++ {
		line, err := reader.ReadBytes('\n')
		if err == io.EOF {
			return whole, nil
		}
		var e event.Event
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		switch {
		case e.Session != nil && e.Session.Version > event.FormatVersion:
			return whole, errors.New("a newer release of cinch wrote it")
		case err != nil || e.Seq != seq || !e.IsWhole() || (seq == 1) != (e.Type == event.TypeSession && e.Agent == event.MainAgent):
			return whole, fmt.Errorf("line %d of %s is damaged", seq, path)
		}
		if whole += int64(len(line)); !visit(e) {
			return whole, nil
		}
	}
}

// latestIn passes over sessions in which the main agent never ran, such as those of cinch call.
func latestIn(workspace string) (id string) {
	entries, _ := os.ReadDir(folder())
	var logs []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(info.Name(), logSuffix) {
			logs = append(logs, info)
		}
	}
	slices.SortFunc(logs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i := 0; i < len(logs) && id == ""; i++ {
		_, _ = read(filepath.Join(folder(), logs[i].Name()), func(e event.Event) bool { // a damaged one is no candidate
			if e.Type == event.TypeStart && e.Agent == event.MainAgent {
				id = strings.TrimSuffix(logs[i].Name(), logSuffix)
			}
			return id == "" && (e.Session == nil || e.Session.Workspace == workspace)
		})
	}
	return id
}
