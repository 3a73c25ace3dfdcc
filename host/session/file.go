package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"cinch/internal/event"
	"cinch/internal/history"
)

// ErrRunning means that another process is a session's writer.
var ErrRunning = errors.New("it is still running")

type unstored struct{ io.Writer }

func (unstored) Close() error { return nil }

// lock makes this process a session's only writer, until it calls release.
func lock(id string) (release func(), err error) {
	if err := cmp.Or(os.MkdirAll(history.Folder(), 0o700), os.MkdirAll(history.RunningFolder(), 0o700)); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(history.RunningFolder(), id))
	locked, err := file.TryLock()
	if !locked && err == nil { // a file system may have no locks
		return nil, ErrRunning
	}
	held, _ := file.Stat()
	if named, _ := os.Stat(file.Path()); locked && !os.SameFile(held, named) { // its last holder has just removed it
		file.Close()
		return lock(id)
	}
	return func() {
		os.Remove(history.EndpointPath(id))
		os.Remove(file.Path())
		file.Close()
	}, nil
}

func (s *Session) openLog(flags int) error {
	if s.options.Unstored {
		s.Log = newLog(unstored{io.Discard}, "", s.options.Secrets)
		return nil
	}
	release, err := lock(s.ID)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.Path, os.O_WRONLY|os.O_APPEND|flags, 0o600)
	s.release, s.Log = release, newLog(file, s.Path, s.options.Secrets)
	return err
}

func (s *Session) create() error {
	if err := s.openLog(os.O_CREATE | os.O_EXCL); err != nil {
		return fmt.Errorf("cannot create the session's log (%w); set XDG_STATE_HOME to a writable folder", err)
	}
	err := s.logPlace(event.TypeSession)
	if err != nil {
		os.Remove(s.Path)
	}
	return err
}

func (s *Session) logPlace(kind event.Type) error {
	_, err := s.Log.Append(event.Event{Agent: event.MainAgent, Type: kind, Session: &event.Session{Version: event.FormatVersion, ID: s.ID, Place: s.options.Place}})
	return err
}

func (s *Session) resume() error {
	err := s.openLog(0)
	if err == nil {
		if err = s.replay(); err != nil {
			s.Log.file.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("cannot resume the session %s: %w", s.ID, err)
	}
	s.Inherited, s.children = s.Log.seq, len(s.Log.state.Agents)-1
	if err = s.closeWhatWasOpen(); err == nil && s.options.Workspace != "" && s.options.Place != s.Log.state.Place {
		err = s.logPlace(event.TypeMove)
	}
	return err
}

func (s *Session) replay() error {
	end, err := history.Read(s.Path, history.Position{}, func(e event.Event) bool {
		s.Log.apply(e)
		return true
	})
	switch home := s.Log.state.Home(); {
	case err != nil:
		return err
	case end.Seq == 0:
		return errors.New("its log is empty")
	case s.options.Workspace != "" && home != s.options.Home() && exists(home):
		return fmt.Errorf("its workspace is %s; run cinch there", home)
	case s.options.Unstored:
		return nil
	}
	return os.Truncate(s.Path, end.Offset) // a kill may have left half a line
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// closeWhatWasOpen settles what a kill cut short, as a provider rejects a call without a result.
func (s *Session) closeWhatWasOpen() (err error) {
	for _, seq := range slices.Sorted(maps.Keys(s.Log.state.Open)) {
		_, err = s.Log.Append(event.Event{Agent: s.Log.asker(seq), Type: event.TypeAnswer, Answer: &event.Answer{To: seq, Reason: "the session was ended"}})
	}
	for _, id := range slices.Sorted(maps.Keys(s.Log.state.Agents)) {
		agent := s.Log.state.Agents[id]
		for _, call := range agent.Unanswered() {
			result := &event.Message{Role: event.Tool, CallID: call.ID, Name: call.Name, Failed: true, Text: event.InterruptedResult}
			_, err = s.Log.Append(event.Event{Agent: id, Type: event.TypeMessage, Message: result})
		}
		if agent.IsWorking {
			_, err = s.Log.Append(event.Event{Agent: id, Type: event.TypeStop, Stop: &event.Stop{Reason: event.Interrupted}})
		}
	}
	return err
}

// Fork copies a session's log under a new id: all of it, or what precedes the event until.
func Fork(id string, until int) (string, error) {
	fork := &Session{ID: history.NewID(), release: func() {}}
	fork.Path = history.Path(fork.ID)
	err := fork.openLog(os.O_CREATE | os.O_EXCL)
	defer func() { fork.release() }()
	if err != nil {
		return "", err
	}
	_, readErr := history.Read(history.Path(id), history.Position{}, func(e event.Event) bool {
		if e.Session != nil {
			e.Session.ID = fork.ID
		}
		if e.Seq != until {
			err = fork.Log.write(&e)
		}
		return err == nil && e.Seq != until
	})
	if err = cmp.Or(err, readErr, fork.Log.close()); err != nil {
		os.Remove(fork.Path)
	}
	return fork.ID, err
}

// Delete removes the log of a session that is not running, if first succeeds.
func Delete(id string, first func() error) error {
	release, err := lock(id)
	if err != nil {
		return err
	}
	defer release()
	if err := first(); err != nil {
		return err
	}
	defer history.Unindex(id)
	return os.Remove(history.Path(id))
}
