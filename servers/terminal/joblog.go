package terminal

import (
	"fmt"
	"os"

	"cinch/internal/workspace"
)

// A jobLog holds all of a job's output. It becomes a file only when there is
// more than one report can show.
type jobLog struct {
	early []byte
	file  *os.File
	size  int
	// err is why the log stops early.
	err error
}

func (l *jobLog) write(text []byte) {
	if l.file == nil && l.err == nil {
		if l.early = append(l.early, text...); len(l.early) <= headBytes+tailBytes {
			return
		}
		text, l.early = l.early, nil
		l.file, l.err = workspace.CreateJobLog()
	}
	if l.err != nil {
		return
	}
	room := min(len(text), workspace.MaxJobLogBytes-l.size)
	l.size += room
	if _, l.err = l.file.Write(text[:room]); room < len(text) {
		l.err = fmt.Errorf("a log holds at most %d MiB", workspace.MaxJobLogBytes>>20)
	}
}

func (l *jobLog) close() {
	if l.early = nil; l.file != nil {
		l.file.Close()
	}
}

func (l *jobLog) remark() string {
	switch {
	case l.file == nil:
		return fmt.Sprintf("They could not be logged: %v.", l.err)
	case l.err != nil:
		return fmt.Sprintf("The log stops early (%v); read_file can read it at %s", l.err, l.file.Name())
	}
	return "read_file can read the full output at " + l.file.Name()
}
