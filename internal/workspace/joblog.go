package workspace

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/xdg"
)

const (
	// MaxJobLogBytes is the most that may be written to one log.
	MaxJobLogBytes = 256 << 20
	// maxAllLogsBytes is what old logs are pruned to, with room for one more.
	maxAllLogsBytes = 1 << 30

	jobLogNameLength, jobLogSuffix = 16, ".log"
)

// CreateJobLog makes a file for output that is too long for a result, under a name
// that cannot be guessed, and removes the oldest others.
func CreateJobLog() (*os.File, error) {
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
	total := int64(MaxJobLogBytes)
	for i, log := range logs {
		if total += log.Size(); total > maxAllLogsBytes || i >= maxLogs {
			_ = os.Remove(filepath.Join(dir, log.Name()))
		}
	}
	return os.OpenFile(filepath.Join(dir, strings.ToLower(rand.Text()[:jobLogNameLength])+jobLogSuffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// WithoutJobLogNames lets two results be compared that differ only in where their rest is saved.
func WithoutJobLogNames(text string) string {
	parts := strings.Split(text, jobLogSuffix)
	for i, part := range parts[:len(parts)-1] {
		if start := len(part) - jobLogNameLength; start > 0 && os.IsPathSeparator(part[start-1]) {
			parts[i] = part[:start]
		}
	}
	return strings.Join(parts, jobLogSuffix)
}
