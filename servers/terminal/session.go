package terminal

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/cli"
	"cinch/internal/sandbox"
	"cinch/internal/workspace"
	"cinch/servers/terminal/shell"
)

const (
	maxRunningJobs = 64
	maxEndedJobs   = 64
	maxStateBytes  = 4 << 20
	// stateSeparator cannot be a line of a folder's real path.
	stateSeparator = "//"
)

// A session is what one agent's commands share.
type session struct {
	mu sync.Mutex
	// dir and carried are what the last command left. carried is replaced, never changed.
	dir     string
	carried map[string]*string

	// temp is a private folder, and reader confines commands to writing there.
	temp   string
	reader *sandbox.Reader

	jobs   []*job
	lastID int
}

func (s *session) state() (dir string, carried map[string]*string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dir, s.carried
}

func (s *session) forgetFolder() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = ""
}

// prepare makes room for one more job, and returns its id.
func (s *session) prepare() (id string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(s.temp); err != nil {
		if s.temp, err = os.MkdirTemp("", "cinch-terminal-"); err != nil {
			return "", err
		}
		s.temp = workspace.Real(s.temp)
		if s.reader, err = sandbox.NewReader(s.temp); err != nil {
			_ = os.Remove(s.temp)
			return "", err
		}
	}
	ended := 0
	for i, j := range slices.Backward(s.jobs) {
		if j.isOver() {
			if ended++; ended > maxEndedJobs {
				s.jobs = slices.Delete(s.jobs, i, i+1)
			}
		}
	}
	if len(s.jobs)-min(ended, maxEndedJobs) >= maxRunningJobs {
		return "", fmt.Errorf("%d jobs are running. Stop some with kill_terminal.", maxRunningJobs)
	}
	s.lastID++
	return strconv.Itoa(s.lastID), nil
}

func (s *session) add(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, j)
}

// describeJobs returns "" if none is running.
func (s *session) describeJobs() (text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if !j.isOver() {
			text += fmt.Sprintf("Job %s is still running: %s\n", j.id, cli.OneLine(j.command.text, 200))
		}
	}
	return text
}

func (s *session) job(id string) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := "No job is running."
	var ids []string
	for _, j := range s.jobs {
		if j.id == strings.TrimSpace(id) {
			return j, nil
		}
		if !j.isOver() {
			ids = append(ids, j.id)
			running = "Running: " + strings.Join(ids, ", ") + "."
		}
	}
	return nil, fmt.Errorf("There is no job %q. %s", cli.OneLine(id, 40), running)
}

// saveState is shell code that makes a script leave its folder and exported
// variables in a file. It stays on the script's first line, to keep line numbers.
func saveState(file string) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return "trap " + quote("{ set +x; { "+printFolder+"; echo "+stateSeparator+"; export -p; } >|"+quote(file)+"; } 2>/dev/null") + " EXIT; "
}

// perCommand are the variables that belong to one run of the shell.
var perCommand = []string{"_", "PWD", "OLDPWD", "SHLVL"}

// carryOver takes the state that a command left, given the environment that it
// started with. It returns the new folder if that has changed.
func (s *session) carryOver(file, startDir string, started []string, launch map[string]string, withVariables bool) (newDir string) {
	data, err := workspace.ReadFile(file, maxStateBytes)
	_ = os.Remove(file)
	dir, listing, ok := strings.Cut(string(data), "\n"+stateSeparator)
	if err != nil || !ok {
		return ""
	}
	exported, err := shell.Exported(listing)
	s.mu.Lock()
	defer s.mu.Unlock()
	if dir = filepath.FromSlash(dir); dir != startDir {
		s.dir, newDir = dir, dir
	}
	if err != nil || !withVariables {
		return newDir
	}
	carried := map[string]*string{}
	maps.Copy(carried, s.carried)
	change := func(name string, value *string) {
		original, wasSet := launch[name]
		switch {
		case slices.Contains(perCommand, name) || shell.SteersShell(name) || !syntax.ValidName(name):
		case value == nil && !wasSet, value != nil && wasSet && *value == original:
			delete(carried, name)
		default:
			carried[name] = value
		}
	}
	before := map[string]string{}
	for _, entry := range started {
		name, value, _ := strings.Cut(entry, "=")
		if before[name] = value; !hasKey(exported, name) {
			change(name, nil)
		}
	}
	for name, value := range exported {
		if !hasKey(before, name) || before[name] != value {
			change(name, &value)
		}
	}
	s.carried = carried
	return newDir
}

func hasKey(variables map[string]string, name string) bool {
	_, ok := variables[name]
	return ok
}
