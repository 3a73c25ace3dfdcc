package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"time"

	"cinch/internal/serverkit"
	"cinch/internal/workspace"
	"cinch/servers/terminal/shell"
)

const (
	// defaultTimeout is under the 60 s after which many clients give up.
	defaultTimeout = 45 * time.Second
	// backgroundWait is how long a background job is watched for an early failure.
	backgroundWait = 500 * time.Millisecond
	// stalePlanTime is longer than any verdict that no person took part in.
	stalePlanTime = 100 * time.Millisecond
)

type runArgs struct {
	Command      string `json:"command"`
	Cwd          string `json:"cwd,omitempty" doc:"For this command only"`
	Timeout      int    `json:"timeout,omitempty" doc:"In ms; default 45000"`
	IsBackground bool   `json:"isBackground,omitempty" doc:"Return at once, as for a server"`
	Interactive  bool   `json:"interactive,omitempty" doc:"Give it a terminal, for prompts and REPLs"`
	LeaveSandbox bool   `json:"leaveSandbox,omitempty" doc:"Only after the sandbox blocked it"`
}

func (s *server) runInTerminal() serverkit.Tool {
	return serverkit.NewTool(serverkit.Spec{Name: "run_in_terminal", Title: "Run command", Behaviour: runs}, s.planRun)
}

func (s *server) planRun(ctx context.Context, call *serverkit.Call, args runArgs) (serverkit.Plan, error) {
	switch {
	case strings.TrimSpace(args.Command) == "":
		return serverkit.Plan{}, errors.New("command is empty")
	case len(args.Command) > shell.MaxScriptBytes:
		return serverkit.Plan{}, fmt.Errorf("command is over the limit of %d MiB. Write files with create_file.", shell.MaxScriptBytes>>20)
	case strings.ContainsRune(args.Command+args.Cwd, 0):
		return serverkit.Plan{}, errors.New("command holds a NUL character, which no shell takes")
	}
	session, ws := s.sessions.For(call), call.Workspace
	lastDir, carried := session.state()
	dir, notice := ws.Dir, ""
	if name := cmp.Or(args.Cwd, lastDir); name != "" {
		dir = ws.Locate(ws.Dir, name).Real
	}
	if args.Cwd == "" && dir != ws.Dir && !workspace.IsFolder(dir) {
		dir, notice = ws.Dir, fmt.Sprintf("The folder %s is gone, so this ran in the workspace's root.", ws.Name(dir))
	}
	c := &command{call: call, text: args.Command, interactive: args.Interactive}
	c.Setting = shell.Setting{Workspace: ws, Guard: call.Guard(), Dir: dir, Env: shell.Environment{Launch: s.launch, Carried: carried}}
	c.plan(ctx, args.LeaveSandbox)
	planned := time.Now()
	return serverkit.Plan{Effects: c.effects(), Run: func(ctx context.Context) (serverkit.Step, error) {
		// While a person decided, a link or a glob may have come to mean something else.
		if time.Since(planned) > stalePlanTime {
			if again, err := s.planRun(ctx, call, args); err != nil || !reflect.DeepEqual(again.Effects, c.effects()) {
				return again, err
			}
		}
		if !workspace.IsFolder(dir) {
			return nil, fmt.Errorf("cwd %s is not a folder.", ws.Name(dir))
		}
		if notice != "" {
			session.forgetFolder()
		}
		return s.run(ctx, session, c, args, notice)
	}}, nil
}

func (s *server) run(ctx context.Context, session *session, c *command, args runArgs, notice string) (serverkit.Step, error) {
	id, err := session.prepare()
	if err != nil {
		return nil, err
	}
	cmd, stateFile, err := c.build(ctx, session, id)
	if err != nil {
		return nil, err
	}
	start := (*exec.Cmd).Start
	if c.confinement == readOnly {
		start = session.reader.Start
	}
	j, err := startJob(id, c, cmd, start)
	if err != nil {
		return nil, fmt.Errorf("The command could not be started: %w", err)
	}
	session.add(j)
	until := ending{timeout: milliseconds(args.Timeout, defaultTimeout)}
	if args.IsBackground {
		until = ending{timeout: min(until.timeout, backgroundWait), quiet: true}
	}
	if j.attend(ctx, c.call, until); ctx.Err() != nil {
		j.stop()
		return nil, ctx.Err()
	}
	ws, where := c.Workspace, ""
	if c.Dir != ws.Dir {
		where = "It ran in " + ws.Name(c.Dir) + "."
	}
	if stateFile != "" && isClosed(j.exited) && !args.IsBackground {
		if dir := session.carryOver(stateFile, c.Dir, cmd.Env, s.launch, !c.leftSandbox); dir != "" {
			where = "The folder is now " + ws.Name(dir) + " (until you cd again)."
		}
	}
	return j.report(cmp.Or(notice, where)), nil
}

func milliseconds(count int, fallback time.Duration) time.Duration {
	if count <= 0 {
		return fallback
	}
	return time.Duration(count) * time.Millisecond
}
