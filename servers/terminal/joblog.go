package terminal

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/xdg"
)

const (
	maxLogBytes = 256 << 20
	// maxAllLogsBytes is what old logs are pruned to, with room for one more.
	maxAllLogsBytes = 1 << 30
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
		l.file, l.err = createLog()
	}
	if l.err != nil {
		return
	}
	room := min(len(text), maxLogBytes-l.size)
	l.size += room
	if _, l.err = l.file.Write(text[:room]); room < len(text) {
		l.err = fmt.Errorf("a log holds at most %d MiB", maxLogBytes>>20)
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

// createLog makes a file whose name cannot be guessed, and removes the oldest others.
func createLog() (*os.File, error) {
	dir := xdg.JobLogs()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir)
	var logs []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			logs = append(logs, info)
		}
	}
	slices.SortFunc(logs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	const maxLogs = 500
	total := int64(maxLogBytes)
	for i, log := range logs {
		if total += log.Size(); total > maxAllLogsBytes || i >= maxLogs {
			_ = os.Remove(filepath.Join(dir, log.Name()))
		}
	}
	return os.OpenFile(filepath.Join(dir, strings.ToLower(rand.Text()[:16])+".log"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}
