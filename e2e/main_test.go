// Package e2e drives the built binaries as users and MCP clients do.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	// The binaries are built in another process; these imports tell go test when its cache is stale.
	_ "cinch/host"
	_ "cinch/servers/fetch"
	_ "cinch/servers/fs"
	_ "cinch/servers/lsp"
	_ "cinch/servers/memory"
	_ "cinch/servers/search"
	_ "cinch/servers/subagent"
	_ "cinch/servers/terminal"
)

var update = flag.Bool("update", false, "rewrite the tool snapshots and docs/tools.md")

// bin holds the binaries, and baseEnv what they need of the tests' environment.
var (
	bin     string
	baseEnv []string
)

func TestMain(m *testing.M) {
	if os.Getenv(foreignVariable) != "" {
		serveForeign()
		return
	}
	os.Exit(run(m))
}

func run(m *testing.M) int {
	var err error
	if bin, err = os.MkdirTemp("", "cinch-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	args := []string{"build", "-o", bin + "/"}
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "-race" {
			args = append(args, "-race")
		}
	}
	if out, err := exec.Command("go", append(args, "../cmd/...")...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, out)
		return 1
	}
	goCache, _ := exec.Command("go", "env", "GOCACHE").Output()
	baseEnv = []string{
		"GOCACHE=" + strings.TrimSpace(string(goCache)), "GOFLAGS=" + os.Getenv("GOFLAGS"),
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	return m.Run()
}

// A project is a workspace, with a home folder and an outside folder beside it.
type project struct {
	*testing.T
	dir, home, outside string
	env                []string
}

func newProject(t *testing.T, files map[string]string) *project {
	t.Helper()
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	p := &project{T: t, dir: filepath.Join(top, "project"), home: filepath.Join(top, "home"), outside: filepath.Join(top, "outside")}
	p.env = append([]string{"HOME=" + p.home}, baseEnv...)
	for _, dir := range []string{p.dir, p.home, p.outside} {
		must(t, os.Mkdir(dir, 0o755))
	}
	for name, content := range files {
		p.write(name, content)
	}
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, content string) {
	p.Helper()
	must(p.T, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	must(p.T, os.WriteFile(p.path(name), []byte(content), 0o644))
}

// holds checks a file's content; "" means that it must not exist.
func (p *project) holds(name, want string) {
	p.Helper()
	if got, err := os.ReadFile(p.path(name)); string(got) != want || want == "" && err == nil {
		p.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (p *project) command(name string, args ...string) *exec.Cmd {
	if strings.HasPrefix(name, "cinch") {
		name = filepath.Join(bin, name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p *project) sh(script string) string {
	p.Helper()
	out, err := p.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for something that another process does.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
