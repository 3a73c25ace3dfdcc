package prompt

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// maxFiles bounds the work before each request.
const maxFiles = 100

// Files remembers the files that an agent has read or written, as they were then. Its
// zero value is ready to use, and it is safe for concurrent use.
type Files struct {
	mu sync.Mutex
	// seen has the latest last.
	seen []seenFile
}

type seenFile struct {
	path string
	// info is nil for a file that is known to have changed.
	info fs.FileInfo
}

// Saw takes the effects of a call that has ended. What a command touches is not known.
func (f *Files) Saw(effects []effect.Effect) {
	if slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == effect.Exec }) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range effects {
		f.seen = slices.DeleteFunc(f.seen, func(file seenFile) bool { return file.path == e.Path })
		if info, err := os.Stat(e.Path); err == nil && info.Mode().IsRegular() {
			f.seen = append(f.seen[max(0, len(f.seen)+1-maxFiles):], seenFile{e.Path, info})
		}
	}
}

// Recall takes the effects of calls that all ended by a given time.
func (f *Files) Recall(calls [][]effect.Effect, ended time.Time) {
	for _, effects := range calls {
		f.Saw(effects)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, file := range f.seen {
		if file.info.ModTime().After(ended) {
			f.seen[i].info = nil
		}
	}
}

// Changed tells of the workspace's files that have changed since, each only once.
func (f *Files) Changed(ws workspace.Workspace) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []string
	f.seen = slices.DeleteFunc(f.seen, func(file seenFile) bool {
		now, err := os.Stat(file.path)
		changed := err != nil || file.info == nil || now.Size() != file.info.Size() || !now.ModTime().Equal(file.info.ModTime())
		if changed && ws.Contains(file.path) {
			names = append(names, workspace.Spell(ws.Name(file.path)))
		}
		return changed
	})
	if len(names) == 0 {
		return ""
	}
	return Render("changed", map[string]string{"files": cli.OneLine(strings.Join(names, ", "), 1000)})
}
