package terminal

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"cinch/internal/effect"
	"cinch/internal/git"
	"cinch/internal/sandbox"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
	"cinch/servers/terminal/shell"
)

// An interpreter is the shell that runs commands.
type interpreter struct {
	argv    []string
	isPOSIX bool
	// doubt, if set, says why no analysis holds for it.
	doubt string
}

// bash reads no start-up file: one could rebuild PATH, or redefine a command.
func bash(path string) interpreter {
	return interpreter{argv: []string{path, "--norc", "--noprofile"}, isPOSIX: true}
}

// confinement is how the kernel holds a command.
type confinement int

const (
	unconfined confinement = iota
	readOnly
	jailed
)

// A command is a planned run of the shell.
type command struct {
	shell.Analysis
	shell.Setting
	call        *serverkit.Call
	text        string
	interactive bool
	confinement confinement
	// leftSandbox means that it runs outside a sandbox that others run in.
	leftSandbox bool
}

// plan analyses the command, and chooses the tightest confinement that lets it work.
func (c *command) plan(ctx context.Context, leaveSandbox bool) {
	canJail := c.call.Sandbox != nil && len(c.Workspace.Roots) > 0 && sandbox.CanJail() == nil
	if canJail && leaveSandbox {
		canJail, c.leftSandbox = false, true
		c.Env.Carried = nil // jailed commands have set these unasked
	}
	c.Analysis = shell.Analyze(ctx, c.text, c.Setting)
	if c.Dir != c.Workspace.Dir && !c.Workspace.Contains(c.Dir) { // a rule allows a command in the workspace, not everywhere
		c.Effects = append(c.Effects, effect.Effect{Kind: effect.Read, Path: c.Dir})
	}
	if doubt := findShell().doubt; doubt != "" {
		c.Commands = append(c.Commands, effect.Command{Text: c.text, Reason: doubt})
	} else if leaveSandbox && c.ReadOnly() {
		c.Commands = append(c.Commands, effect.Command{Text: c.text, Reason: "is to run unconfined"})
	}
	writes := slices.ContainsFunc(c.Effects, func(e effect.Effect) bool { return e.Kind != effect.Read })
	switch {
	case c.ReadOnly() && !writes && (!canJail || c.staysInside() && len(c.Env.Carried) == 0): // jailed commands set those
		c.confinement = readOnly
	case canJail:
		c.confinement = jailed
	}
}

func (c *command) staysInside() bool {
	return !slices.ContainsFunc(c.Effects, func(e effect.Effect) bool {
		return !c.Workspace.Contains(e.Path) && !workspace.Within(workspace.Real(xdg.JobLogs()), e.Path)
	})
}

func (c *command) effects() []effect.Effect {
	script := &effect.Script{Text: c.text, Dir: c.Dir, Commands: c.Commands, Sandboxed: c.confinement == jailed}
	return append([]effect.Effect{{Kind: effect.Exec, Script: script}}, c.Effects...)
}

// build makes the process. It is to leave its state in stateFile, if that is set.
func (c *command) build(ctx context.Context, s *session, id string) (cmd *exec.Cmd, stateFile string, err error) {
	sh, temp := findShell(), s.temp
	if c.confinement == jailed {
		temp = sandbox.TempInside
	}
	if direct := c.directProgram(); direct != "" {
		return &exec.Cmd{Path: direct, Args: c.Direct, Dir: c.Dir, Env: c.environment(temp)}, "", nil
	}
	argv, script := slices.Clone(sh.argv), c.text
	if c.Stateful && sh.isPOSIX {
		stateFile = filepath.Join(s.temp, "state-"+id)
		script = saveState(filepath.ToSlash(filepath.Join(temp, "state-"+id))) + script
	}
	if c.ReadOnly() && !c.Globs {
		argv = append(argv, "-f") // so that no output is expanded as a pattern
	}
	switch {
	case !sh.isPOSIX:
		argv = append(argv, "-Command", script)
	case len(script) <= maxInlineBytes:
		argv = append(argv, "-c", "--", script)
	default:
		argv = append(argv, filepath.Join(temp, "script-"+id))
		if err := workspace.WritePrivate(filepath.Join(s.temp, "script-"+id), []byte(script)); err != nil {
			return nil, "", err
		}
	}
	if c.confinement == jailed {
		jail, err := c.jail(ctx, s.temp)
		if err != nil {
			return nil, "", err
		}
		argv = jail.Wrap(c.Dir, argv)
	}
	cmd = exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = c.Dir, c.environment(temp)
	return cmd, stateFile, nil
}

// directProgram finds the program of a command that needs no shell, whose start
// would take longer than most reading commands do.
func (c *command) directProgram() string {
	if c.Direct == nil || c.confinement != readOnly || runtime.GOOS == "windows" {
		return ""
	}
	path, err := exec.LookPath(c.Direct[0])
	if err != nil {
		return "" // the shell will say so
	}
	return path
}

func (c *command) environment(temp string) []string {
	isReadOnly := c.ReadOnly()
	env := c.Env.List(func(name, value string) bool {
		return (!isReadOnly || !shell.SteersShell(name)) && (c.confinement != jailed || !sandbox.LooksSecret(name, value)) && name != "CDPATH"
	})
	env = append(env, "PWD="+c.Dir)
	if isReadOnly {
		env = git.Guard(env)
	}
	if c.interactive {
		env = append(env, "GIT_TERMINAL_PROMPT=1")
	}
	if c.confinement != unconfined {
		env = append(env, "TMPDIR="+temp)
	}
	// Builds fail without a cache, so one that cannot be written is replaced.
	inUserCache := func(dir string) bool { return workspace.Within(workspace.Real(filepath.Dir(xdg.Cache())), dir) }
	if c.confinement == jailed && !slices.ContainsFunc(c.writable(), inUserCache) {
		env = append(env, "XDG_CACHE_HOME="+filepath.Join(temp, "cache"))
	}
	return env
}
