package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cinch/internal/xdg"
)

// Config is what cinch needs of a repository's effective configuration.
type Config struct {
	// ExcludesFile is the user's global ignore file.
	ExcludesFile string
	IgnoreCase   bool
	// Hazard says how the repository's own config could make a reading command
	// start a program despite [Guard]. The user's global config is trusted.
	Hazard string
	// HasCredentials means that a URL, a header or another value may hold a secret.
	HasCredentials bool

	// needsGuard is set by what only [Guard] switches off.
	needsGuard bool
	hooksDir   string
}

// NeedsGuard reports whether a reading command could start a program if it ran
// without [Guard].
func (c Config) NeedsGuard() bool {
	_, err := os.Lstat(filepath.Join(c.hooksDir, "post-index-change"))
	return c.needsGuard || err == nil
}

// hazards lists, by section, the variables whose value git runs, or which take
// it to files that are not checked here.
var hazards = map[string][]string{
	"filter":    {"clean", "smudge", "process"},
	"diff":      {"external", "command", "textconv"},
	"merge":     {"driver"},
	"gpg":       {"program"},
	"lfs":       {"clean", "smudge", "path"},
	"hook":      {"command"},
	"core":      {"alternaterefscommand"},
	"include":   {"path"},
	"includeif": {"path"},
}

const configTimeout = 2 * time.Second

// configs spares a git process for as long as no config file changes.
var configs = struct {
	sync.Mutex
	byRepo map[Repo]cachedConfig
}{byRepo: map[Repo]cachedConfig{}}

type cachedConfig struct {
	Config
	// paths are the files that it came from, or would if they were there.
	paths []string
	files []os.FileInfo
}

// Config asks git for the repository's configuration.
func (r Repo) Config() Config {
	configs.Lock()
	defer configs.Unlock()
	if cached, ok := configs.byRepo[r]; ok && slices.EqualFunc(cached.files, statAll(cached.paths), sameVersion) {
		return cached.Config
	}
	paths := r.configFiles()
	files := statAll(paths)
	ctx, cancel := context.WithTimeout(context.Background(), configTimeout)
	defer cancel()
	listing, err := command(ctx, r.Root, "config", "--list", "--show-scope", "--show-origin", "-z").Output()
	config, included := r.parseConfig(string(listing))
	if err != nil {
		config.Hazard = "git could not read this repository's config"
		return config
	}
	configs.byRepo[r] = cachedConfig{config, append(paths, included...), append(files, statAll(included)...)}
	return config
}

// parseConfig reads entries of the form scope NUL origin NUL key LF value NUL. It also
// returns the files that are included.
func (r Repo) parseConfig(listing string) (config Config, included []string) {
	config = Config{ExcludesFile: filepath.Join(xdg.ConfigHome(), "git", "ignore"), hooksDir: filepath.Join(r.Common, "hooks")}
	fields := strings.Split(listing, "\x00")
	for ; len(fields) >= 3; fields = fields[3:] {
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path") {
			included = append(included, expand(filepath.Dir(expand(r.Root, strings.TrimPrefix(fields[1], "file:"))), value))
		}
		switch key {
		case "core.excludesfile":
			config.ExcludesFile = expand(r.Root, value)
		case "core.hookspath":
			config.hooksDir = expand(r.Root, value)
		case "core.ignorecase":
			config.IgnoreCase = !hasValue || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
		}
		config.HasCredentials = config.HasCredentials || holdsCredentials(key) || holdsCredentials(value) ||
			fields[0] == "local" && (strings.HasSuffix(key, ".extraheader") || strings.HasSuffix(key, "token") || strings.HasSuffix(key, "pass") || strings.HasSuffix(key, "password"))
		if scope := fields[0]; scope != "local" && scope != "worktree" {
			continue
		}
		if r.isHazard(key, value) {
			config.Hazard = "this repository's config sets " + key
		}
		config.needsGuard = config.needsGuard || strings.HasSuffix(key, ".promisor") || key == "extensions.partialclone" ||
			slices.ContainsFunc(overrides, func(o [2]string) bool { return strings.ToLower(o[0]) == key && key != "core.hookspath" })
	}
	return config, included
}

// holdsCredentials finds a URL with a user part, other than ssh's plain login.
func holdsCredentials(text string) bool {
	scheme, rest, _ := strings.Cut(text, "://")
	host, _, _ := strings.Cut(rest, "/")
	user, _, hasUser := strings.Cut(host, "@")
	return hasUser && (scheme != "ssh" || strings.Contains(user, ":"))
}

func (r Repo) isHazard(key, value string) bool {
	if key == "core.worktree" { // a submodule's points back at its own folder
		return filepath.Join(r.Dir, value) != r.Root && value != r.Root
	}
	section, _, _ := strings.Cut(key, ".")
	return slices.Contains(hazards[section], key[strings.LastIndexByte(key, '.')+1:])
}

func expand(dir, path string) string {
	if path = xdg.ExpandHome(path); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (r Repo) configFiles() []string {
	return []string{
		filepath.Join(r.Common, "config"),
		filepath.Join(r.Dir, "config.worktree"),
		filepath.Join(xdg.Home(), ".gitconfig"),
		filepath.Join(xdg.ConfigHome(), "git", "config"),
	}
}

func statAll(paths []string) []os.FileInfo {
	files := make([]os.FileInfo, len(paths))
	for i, path := range paths {
		files[i], _ = os.Stat(path)
	}
	return files
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
