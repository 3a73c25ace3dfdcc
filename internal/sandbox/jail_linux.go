package sandbox

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

//go:embed jail.json
var jailJSON []byte

type jailPaths struct {
	// Emptied folders are where services keep their sockets.
	Emptied []string
	// These hold the user's and the machine's credentials.
	HiddenInHome, Hidden []string
	// ShownInConfig are the parts of the hidden ~/.config that tools need.
	ShownInConfig []string
	// ReadOnlyInWorkspace are what would let a command run something outside the jail later.
	ReadOnlyInWorkspace []string
}

// isolation leaves a command its own processes and loopback, and no privileges.
// It needs no --new-session: a job never has the user's terminal.
var isolation = []string{"--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}

var bubblewrap = sync.OnceValues(func() (string, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New("bubblewrap is not installed; install it")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if out, err := exec.CommandContext(ctx, path, append(slices.Clip(isolation), path, "--version")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("bubblewrap does not work here (%w): %s", err, bytes.TrimSpace(out))
	}
	return path, nil
})

// CanJail tries bubblewrap once, and says why no jail can be built, if so.
func CanJail() error {
	_, err := bubblewrap()
	return err
}

// DescribeJail says what --sandbox enforces on this machine.
func DescribeJail() string {
	if err := CanJail(); err != nil {
		return "not enforced, so commands ask: " + err.Error()
	}
	return "enforced by bubblewrap: no network, no credentials, no writes outside the workspace or to .git and agent config"
}

// A mount is bubblewrap's arguments for one path, which is the last of them.
type mount []string

// Wrap returns the command line that runs argv in dir, inside the jail.
func (j Jail) Wrap(dir string, argv []string) []string {
	var paths jailPaths
	if err := json.Unmarshal(jailJSON, &paths); err != nil {
		panic(err)
	}
	mounts := []mount{{"--bind", j.Temp, TempInside}}
	add := func(flag string, bases []string, names ...string) {
		for _, base := range bases {
			for _, name := range names {
				if m := mountFor(flag, workspace.Real(filepath.Join(base, name))); m != nil {
					mounts = append(mounts, m)
				}
			}
		}
	}
	add("--bind", slices.Concat(j.Roots, j.Writable, j.Pinned), ".")
	add("--ro-bind", j.Roots, paths.ReadOnlyInWorkspace...)
	add("--ro-bind", j.Repositories, ".")
	add("--ro-bind", []string{xdg.ConfigHome()}, paths.ShownInConfig...)
	hidden := slices.Concat(paths.Emptied, paths.Hidden, xdg.Own(), j.Masked, j.outsideSockets(), []string{xdg.ConfigHome(), os.Getenv("XDG_RUNTIME_DIR")})
	for _, name := range paths.HiddenInHome {
		hidden = append(hidden, filepath.Join(xdg.Home(), name))
	}
	add(hide, slices.DeleteFunc(hidden, func(path string) bool { return !filepath.IsAbs(path) || slices.Contains(j.Roots, workspace.Real(path)) }), ".")
	if empty := filepath.Join(xdg.Cache(), "empty"); len(j.Emptied) > 0 {
		_ = workspace.WritePrivate(empty, nil) // without it, bubblewrap refuses to start
		for _, path := range j.Emptied {
			mounts = append(mounts, mount{"--ro-bind", empty, workspace.Real(path)})
		}
	}

	// Outer paths first, so that what is said of an inner one holds.
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Compare(a[len(a)-1], b[len(b)-1]) })
	binary, _ := bubblewrap()
	return slices.Concat([]string{binary}, isolation, slices.Concat(withoutNeedless(slices.CompactFunc(mounts, slices.Equal))...), []string{"--chdir", dir, "--"}, argv)
}

const hide = "hide"

// mountFor returns nil for a path that does not exist.
func mountFor(flag, path string) mount {
	switch info, err := os.Lstat(path); {
	case err != nil:
		return nil
	case flag != hide:
		return mount{flag, path, path}
	case info.IsDir():
		return mount{"--tmpfs", path}
	}
	return mount{"--ro-bind", os.DevNull, path} // opening it fails, as the mount allows no devices
}

// withoutNeedless drops the hiding of what an outer mount has hidden already.
func withoutNeedless(mounts []mount) (needed []mount) {
	hides := func(m mount) bool { return m[0] == "--tmpfs" || m[1] != m[2] }
	for _, m := range mounts {
		covered := false
		for _, outer := range needed {
			if workspace.Within(outer[len(outer)-1], m[len(m)-1]) {
				covered = hides(outer)
			}
		}
		if !covered || !hides(m) {
			needed = append(needed, m)
		}
	}
	return needed
}

// outsideSockets lists the Unix sockets that are bound now. A read-only mount
// does not keep a command from connecting to one.
func (j Jail) outsideSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok {
			if info, err := os.Stat("/" + name); err == nil && info.Mode()&fs.ModeSocket != 0 {
				paths = append(paths, "/"+name)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
