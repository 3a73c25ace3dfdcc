// Package xdg names the folders in which cinch keeps a user's files. They
// follow the XDG Base Directory Specification on every platform.
package xdg

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Home is the user's home folder, or "" if there is none.
func Home() string {
	home, _ := os.UserHomeDir()
	return home
}

// ExpandHome replaces a leading ~ that is a path element of its own.
func ExpandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return Home() + path[1:]
	}
	return path
}

// ConfigHome holds the configuration of all of the user's programs.
func ConfigHome() string { return base("XDG_CONFIG_HOME", ".config") }

// Config holds the files that the user writes for cinch.
func Config() string { return filepath.Join(ConfigHome(), "cinch") }

// Skills lists the usual folders for a user's own skills.
func Skills() []string {
	dirs := []string{Config(), ExpandHome("~/.copilot"), ExpandHome("~/.agents"), ExpandHome("~/.claude")}
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "skills")
	}
	return dirs
}

// State holds what must last: sessions, approvals and the write journal.
func State() string { return filepath.Join(base("XDG_STATE_HOME", ".local/state"), "cinch") }

// Notes holds what agents write down for later.
func Notes() string { return filepath.Join(State(), "memory") }

// SessionNotes holds the notes of one session, such as its plan.
func SessionNotes(id string) string { return filepath.Join(Notes(), "sessions", id) }

// Worktrees holds the checkouts in which sessions work. Agents write there, so it is not among [Own].
func Worktrees() string {
	return filepath.Join(base("XDG_DATA_HOME", ".local/share"), "cinch", "worktrees")
}

// Cache holds what can be built again.
func Cache() string { return filepath.Join(base("XDG_CACHE_HOME", ".cache"), "cinch") }

// JobLogs holds the full output of commands, which agents may read unasked.
func JobLogs() string { return filepath.Join(Cache(), "jobs") }

// Managed holds an organisation's settings. No variable moves it, since a
// user could then opt out.
func Managed() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/cinch"
	case "windows":
		return `C:\ProgramData\cinch`
	}
	return "/etc/cinch"
}

// Own lists every folder whose content steers cinch or is private to it.
func Own() []string { return []string{Config(), State(), Cache(), Managed()} }

// base never returns a relative path, which would put state in the workspace.
func base(variable, belowHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	home := Home()
	if !filepath.IsAbs(home) {
		home = filepath.Join(os.DevNull, "HOME-is-not-set") // cannot be created
	}
	return filepath.Join(home, belowHome)
}
