package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

// An Action is a call of the agent's, as the nearest of cinch's tools would make it.
// So the user's rules and hooks for that tool hold for it too.
type Action struct {
	Call event.Call
	// Like is that tool, if there is one. It is also the call's name, unless the effects are
	// opaque: an approval of those is kept by name, and must not open cinch's own tool.
	Like    string
	Effects []effect.Effect
	// WasRefused is set if the agent reports as completed what it was told not to do.
	WasRefused bool
}

// pathArguments are the names under which agents give a file.
var pathArguments = []string{"path", "file_path", "filePath", "filepath", "fileName", "notebook_path"}

// action says what a report amounts to. Whatever it leaves unclear is opaque.
func (t *turn) action(ctx context.Context, c *call, r *report) Action {
	var a Action
	var arguments object
	paths := r.paths()
	switch url := r.text("url"); {
	case r.Kind == "execute":
		command, dir := r.command(), r.folder()
		a.Like, arguments = "run_in_terminal", object{"command": command, "cwd": t.locate(dir).Real}
		if command != "" {
			a.Effects = t.PlanCommand(ctx, encode(arguments))
		}
	case r.Kind == "fetch":
		a.Like, arguments = "fetch_webpage", object{"urls": []string{url}}
		if url != "" {
			a.Effects = []effect.Effect{{Kind: effect.Network, URL: url}}
		}
	case r.Kind == "search":
		a.Like, arguments = "grep_search", object{"query": r.text("pattern", "query")}
		if len(paths) == 0 && r.text("pattern") != "" {
			paths = []string{t.Workspace.Dir}
		}
		// It would not leave out the files that rules guard, and its pattern may be a glob.
		if !t.GuardsReads && !slices.ContainsFunc([]string{r.text("pattern"), r.text("glob", "include")}, mayLeaveFolder) {
			a.Effects = t.reads(paths)
		}
	case len(paths) == 0:
	case r.Kind == "read":
		a.Like, arguments, a.Effects = "read_file", object{"filePath": t.locate(paths[0]).Real}, t.reads(paths)
	case r.Kind == "edit" || r.Kind == "delete" || r.Kind == "move":
		a.Like, arguments, a.Effects = t.writes(r, paths)
	}
	a.Call = event.Call{ID: c.id, Name: a.Like, Arguments: encode(arguments)}
	if len(a.Effects) == 0 {
		reason := cli.OneLine(t.agent.redact(r.Title), 200) + " " + cli.Prefix(t.agent.redact(encode(r.input())), 4000)
		a.Call.Name, a.Call.Arguments, a.Effects = t.foreignName(c), c.arguments(), []effect.Effect{{Kind: effect.Opaque, Reason: reason}}
	}
	return a
}

func mayLeaveFolder(glob string) bool {
	return filepath.IsAbs(glob) || strings.HasPrefix(glob, "~") || strings.Contains(filepath.ToSlash(glob), "../")
}

func (t *turn) foreignName(c *call) string { return event.ToolName(t.agent.name + "_" + c.name()) }

func (t *turn) locate(path string) workspace.Path { return t.Workspace.Locate(t.Workspace.Dir, path) }

// paths lists every file that a report names.
func (r *report) paths() []string {
	var paths []string
	for _, c := range r.Content {
		paths = append(paths, c.Path)
	}
	for _, location := range r.Locations {
		paths = append(paths, location.Path)
	}
	for _, name := range pathArguments {
		paths = append(paths, r.text(name))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

func (r *report) folder() string { return r.text("workdir", "cwd", "dir_path") }

// subject is all in a report that decides its effects.
func (r *report) subject() string {
	return encode([]any{r.Kind, r.command(), r.folder(), r.text("url"), r.paths()})
}

// command returns a command line, which some agents give as a list of words.
func (r *report) command() string {
	words, isList := r.input()["command"].([]any)
	if !isList {
		return r.text("command", "cmd")
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(fmt.Sprint(word), "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func (t *turn) reads(paths []string) (effects []effect.Effect) {
	for _, path := range paths {
		if e := t.locate(path).Effect(effect.Read); !slices.Contains(effects, e) {
			effects = append(effects, e)
		}
	}
	return effects
}

func (t *turn) writes(r *report, paths []string) (like string, arguments object, effects []effect.Effect) {
	like, arguments = "replace_string_in_file", object{"filePath": t.locate(paths[0]).Real}
	for _, name := range paths {
		path := t.locate(name)
		e := path.Effect(effect.Write)
		if e.Change = effect.Edit; r.Kind != "edit" { // these act on a link, not on what it leads to
			entry, _ := t.Workspace.ResolveEntry(name) // there is no fence
			e = entry.Effect(effect.Write)
			e.Change = effect.Change(r.Kind)
		} else if _, err := os.Lstat(path.Real); err != nil {
			e.Change = effect.Create
		}
		for _, c := range r.Content {
			if c.Type != "diff" || t.locate(c.Path).Real != path.Real {
				continue
			}
			if e.Diff += t.diff(path, c, !r.hasEnded()); name == paths[0] && c.OldText == "" {
				like, arguments["content"] = "create_file", c.NewText
			} else if name == paths[0] {
				arguments["oldString"], arguments["newString"] = c.OldText, c.NewText
			}
		}
		if e.Diff == "" && len(effects) == 0 {
			e.Diff = r.text("diff")
		}
		if !slices.ContainsFunc(effects, func(other effect.Effect) bool { return other.Path == e.Path && other.Link == e.Link }) {
			effects = append(effects, e)
		}
	}
	return like, arguments, effects
}

// diff shows a change that is yet to come against the file as it is. Agents give a
// fragment for an edit, and no old text when they overwrite.
func (t *turn) diff(path workspace.Path, c content, isToCome bool) string {
	before, after := c.OldText, c.NewText
	if isToCome {
		switch now, err := load(path); {
		case err != nil:
		case before == "":
			before = now.text
		case strings.Count(now.text, before) == 1:
			before, after = now.text, strings.Replace(now.text, before, after, 1)
		}
	}
	name := strings.TrimPrefix(t.Workspace.Name(path.Real), "/")
	return udiff.Unified("a/"+name, "b/"+name, before, after)
}

// demand is the action for a request. One whose kind is not its call's is about something
// more, such as a folder outside the workspace, and that is added.
func (t *turn) demand(ctx context.Context, c *call, request report) Action {
	a := t.action(ctx, c, &c.report)
	if cmp.Or(request.Kind, c.Kind) == c.Kind {
		return a
	}
	if request.Kind == "other" && len(request.paths()) > 0 {
		request.Kind = "read"
	}
	more := t.action(ctx, c, &request)
	if more.Call.Name != more.Like {
		a.Call = more.Call
	}
	a.Effects = append(a.Effects, slices.DeleteFunc(more.Effects, func(e effect.Effect) bool { return slices.Contains(a.Effects, e) })...)
	return a
}

// excess is what a call's last report has beyond the effects that were allowed.
func (t *turn) excess(ctx context.Context, c *call) Action {
	if c.subject() == c.asked && c.refusal == nil {
		return Action{}
	}
	a := t.action(ctx, c, &c.report)
	isUnclear := a.Call.Name != a.Like // a last report often says less than the request
	if c.refusal != nil && isUnclear && len(c.judged.Effects) > 0 {
		a = c.judged
	}
	if a.WasRefused = c.refusal != nil; len(c.allowed) > 0 && !a.WasRefused {
		a.Effects = slices.DeleteFunc(a.Effects, func(e effect.Effect) bool {
			return isUnclear || e.Path != "" && c.isAllowed(e.Kind, e.Path) || c.had(e)
		})
	}
	a.Call.ID = c.id
	return a
}
