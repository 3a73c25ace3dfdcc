package policy

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cinch/internal/effect"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// ownFolders are the real paths of the folders with a special standing.
type ownFolders struct {
	home, state, notes, jobLogs string
	// cinch lists what steers cinch itself, the project's .cinch included.
	cinch []string
}

func findOwnFolders(ws workspace.Workspace) func() ownFolders {
	return sync.OnceValue(func() ownFolders {
		own := ownFolders{home: workspace.Real(xdg.Home()), state: workspace.Real(xdg.State()), notes: workspace.Real(xdg.Notes()), jobLogs: workspace.Real(xdg.JobLogs())}
		for _, dir := range append(xdg.Own(), filepath.Join(ws.Dir, ".cinch")) {
			// A settings file is often a link into a folder of dotfiles.
			own.cinch = append(own.cinch, workspace.Real(dir),
				workspace.Real(filepath.Join(dir, "settings.json")), workspace.Real(filepath.Join(dir, "mcp.json")))
		}
		return own
	})
}

// access makes an act of a read or a write. A link is judged by its target,
// and its own name can only make the verdict stricter.
// script is the command that makes the access, if one does.
func (p Policy) access(e effect.Effect, script *effect.Script) act {
	sandboxed := script != nil && script.Sandboxed
	if e.Path == "" { // the command that writes there is not read-only, and is judged as such
		return act{
			name: "the file that the command writes", usual: builtIn(Allow, "the command itself is what is judged"),
			mightMatch: func(r Rule) bool { return r.kind == string(effect.Write) },
		}
	}
	name := p.ws.Name(e.Path)
	names := slices.DeleteFunc([]string{e.Path, e.Link}, func(path string) bool { return path == "" })
	a := act{name: name, rule: pathRule(e.Kind, name), alters: e.Kind == effect.Write}
	a.matches = func(r Rule) bool {
		if !r.tightens() {
			return r.kind == string(e.Kind) && compileGlob(p.ws, r.pattern, false)(e.Path)
		}
		// An edit shows the lines around it, so a rule against reading bars it too.
		return (r.kind == string(e.Kind) || r.kind == string(effect.Read)) &&
			slices.ContainsFunc(names, compileGlob(p.ws, r.pattern, true))
	}
	if e.Reach != "" && e.Kind == effect.Write && workspace.Within(p.folders().notes, e.Path) {
		return noting(a, e.Reach)
	}
	if e.Kind == effect.Read {
		a.usual = p.usualRead(e, name, sandboxed)
	} else {
		a.name = "writing " + name
		setting := editByVSCode(p.VSCode, p.ws, names)
		lifted := setting.Decision == Allow // which lifts only some of the built-in questions
		if a.usual = p.usualWrite(e, name, names, sandboxed, lifted); !lifted {
			a.vscode = setting
		}
	}
	if p.Sandbox && script != nil && !sandboxed && (e.Kind == effect.Write || !p.ws.Contains(e.Path) && !p.isJobLog(e.Path)) {
		a.floor = leavesSandbox("the command")
	}
	if p.altersCinch(e) {
		a.floor = builtIn(p.withoutApproval(), "%s is part of cinch's own settings or state", name)
		a.floor.Firm = true
	}
	if (e.Kind == effect.Write || e.Presumed) && p.spares(e.Path) {
		a.floor = p.spared()
	}
	return a
}

// noting lets even a read-only agent keep notes for its own session.
func noting(a act, reach effect.Reach) act {
	a.name, a.alters = "writing a note of the "+string(reach), reach != effect.OfSession
	if a.usual = builtIn(Allow, "the note stays with this %s", reach); reach == effect.OfUser {
		a.usual = builtIn(Ask, "a note of the user reaches every project")
	}
	return a
}

func (p Policy) usualRead(e effect.Effect, name string, sandboxed bool) Verdict {
	switch {
	case e.Link != "" && sensitiveFiles(e.Link):
		return builtIn(Ask, "%s, which leads to %s, is a sensitive file", p.ws.Name(e.Link), name)
	case !sensitiveFiles(e.Path) && p.isReadable(e.Path):
		return builtIn(Allow, "it reads a skill, an instruction or a note of this session")
	case sensitiveFiles(e.Path) || workspace.Within(p.folders().state, e.Path):
		return builtIn(Ask, "%s is a sensitive file, which may hold secrets", name)
	case p.ws.Contains(e.Path):
		return builtIn(Allow, "it reads inside the workspace")
	case p.isJobLog(e.Path):
		return builtIn(Allow, "it reads a command's log")
	case sandboxed || e.Presumed:
		return builtIn(Allow, "the command itself is what is judged")
	}
	return p.outside(name)
}

func (p Policy) usualWrite(e effect.Effect, name string, names []string, sandboxed, lifted bool) Verdict {
	listed := func(list func(string) bool) bool {
		return slices.ContainsFunc(names, func(path string) bool { return list(belowRoot(p.ws, path)) })
	}
	switch {
	case sandboxed:
		return builtIn(Allow, "the command runs in the sandbox")
	case !p.ws.Contains(e.Path):
		return p.outside(name)
	case listed(steeringFiles) || p.isHomeDotfile(e.Path):
		return builtIn(Ask, "%s configures git, an agent or another tool", name)
	case p.NamedByConfig != nil && p.NamedByConfig(e.Path):
		return builtIn(Ask, "%s is run by a hook or an MCP server of this project", name)
	case !lifted && slices.ContainsFunc(names, sensitiveFiles):
		return builtIn(Ask, "%s is a sensitive file, which may hold secrets", name)
	case !lifted && listed(buildFiles):
		return builtIn(Ask, "%s is a build file, from which tools run code", name)
	case e.Change == effect.Redirect && p.Level != Client:
		return builtIn(Ask, "the command redirects its output into %s", name)
	}
	return builtIn(Allow, "it writes inside the workspace")
}

func (p Policy) outside(name string) Verdict {
	if len(p.ws.Roots) == 0 {
		return builtIn(Ask, "%s is outside any workspace (the home or root folder is none: start in a project, or pass --root)", name)
	}
	return builtIn(Ask, "%s is outside the workspace %s", name, strings.Join(p.ws.Roots, ", "))
}

// isJobLog leaves out the folder itself: a log's random name is what keeps it
// from the agents of other projects.
func (p Policy) isJobLog(path string) bool { return filepath.Dir(path) == p.folders().jobLogs }

func (p Policy) isReadable(path string) bool {
	return !p.ws.Contains(path) && (workspace.IsUserSkill(path) || slices.ContainsFunc(p.Readable, func(dir string) bool { return workspace.Within(dir, path) }))
}

// isHomeDotfile matters where a user has made the home folder a root.
func (p Policy) isHomeDotfile(path string) bool {
	home := p.folders().home
	rel, ok := workspace.Below(home, path)
	return ok && strings.HasPrefix(rel, ".") && workspace.Within(p.ws.RootOf(path), home)
}

func (p Policy) altersCinch(e effect.Effect) bool {
	if e.Kind == effect.Read && (!e.Presumed || p.isJobLog(e.Path) || workspace.IsUserSkill(e.Path)) {
		return false
	}
	path := strings.ToLower(e.Path)
	return slices.ContainsFunc(p.folders().cinch, func(own string) bool {
		own = strings.ToLower(own)
		removesIt := (e.Change == effect.Delete || e.Change == effect.Move) && workspace.Within(path, own)
		return removesIt || workspace.Within(own, path)
	})
}
