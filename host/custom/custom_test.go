package custom

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// A world is a folder that holds a home folder and a project, ws.
type world struct {
	testing.TB
	dir string
}

// newWorld writes files, given as a path and then its text. A text "-> X" makes a link.
func newWorld(t testing.TB, files ...string) world {
	w := world{t, workspace.Real(t.TempDir())}
	for _, name := range []string{"HOME", "USERPROFILE"} {
		t.Setenv(name, w.path("home"))
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("AppData", w.path("home/AppData"))
	w.write("ws/.keep", "", "home/.keep", "")
	w.write(files...)
	return w
}

func (w world) path(name string) string { return filepath.Join(w.dir, name) }

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) write(files ...string) {
	w.Helper()
	for pair := range slices.Chunk(files, 2) {
		path := w.path(pair[0])
		if rest, ok := strings.CutPrefix(pair[0], "$profile/"); ok {
			path = filepath.Join(profiles()[0], rest)
		}
		w.must(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(pair[1], "-> "); ok {
			w.must(os.Symlink(w.path(target), path))
		} else {
			w.must(os.WriteFile(path, []byte(pair[1]), 0o644))
		}
	}
}

func (w world) workspace(roots ...string) workspace.Workspace {
	if len(roots) == 0 {
		roots = []string{"ws"}
	}
	for i, root := range roots {
		roots[i] = w.path(root)
	}
	ws, err := workspace.New(roots...)
	w.must(err)
	return ws
}

func (w world) load(roots ...string) *Library {
	ws := w.workspace(roots...)
	return Load(ws, policy.NewGuard(ws, []string{"denied*"}))
}

func (w world) short(paths ...string) string {
	return filepath.ToSlash(strings.ReplaceAll(strings.Join(paths, " "), w.dir+string(filepath.Separator), ""))
}

func (w world) paths(files []File) string {
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return w.short(paths...)
}

// problems spells each as path:line, with a ! if it is fatal.
func (w world) problems(l *Library) string {
	var lines []string
	for _, p := range l.AllProblems() {
		lines = append(lines, fmt.Sprint(p.Path, ":", p.Line, map[bool]string{true: "!"}[p.IsFatal]))
	}
	return w.short(lines...)
}

// names leaves out the built-in files.
func names[T item](items []T) string {
	var names []string
	for _, it := range items {
		if it.file().Scope != BuiltIn {
			names = append(names, it.file().Name)
		}
	}
	return strings.Join(names, " ")
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func front(lines ...string) string { return "---\n" + strings.Join(lines, "\n") + "\n---\nBody.\n" }

var described = front("description: Does it.")

func TestBuiltIns(t *testing.T) {
	w := newWorld(t)
	l := w.load()
	equal(t, "problems", w.problems(l), "")
	for name, want := range map[string]string{"agent": "Agent", "edit": "Agent", "ASK": "Ask", "plan": "Plan", "explore": "Explore"} {
		a := l.Agent(name)
		equal(t, name, a.Name, want)
		equal(t, name+" is read-only", a.ReadOnly, want != "Agent")
		body, err := a.Body()
		equal(t, name+" has a body", err == nil && body != "" && !strings.HasPrefix(body, "---"), true)
	}
	equal(t, "handoff", l.Agent(l.Agent("plan").Handoffs[0].Agent), l.Agent("agent"))
	equal(t, "/commit", l.Prompt("commit").Scope, BuiltIn)
	equal(t, "unknown", l.Agent("nobody"), nil)
}

func TestLocations(t *testing.T) {
	w := newWorld(t)
	for i, dir := range []string{"ws/.github", "ws/.claude", "home/.config/cinch", "home/.copilot", "home/.claude", "ws/.agents", "home/.agents"} {
		w.write(fmt.Sprintf("%s/agents/a%d.md", dir, i), "Body.", fmt.Sprintf("%s/skills/s%d/SKILL.md", dir, i), described)
		w.write(fmt.Sprintf("%s/instructions/deep/i%d.instructions.md", dir, i), described)
		w.write(fmt.Sprintf("%s/prompts/p%d.prompt.md", dir, i), "Body.", fmt.Sprintf("%s/commands/deep/c%d.md", dir, i), "Body.")
	}
	w.write(
		"ws/.github/agents/README.md", "No agent.", "ws/.github/agents/._a0.md", "\x00", "ws/.github/skills/empty/notes.md", "",
		"ws/.github/chatmodes/old.chatmode.md", "Body.", "ws/.github/agents/Loud.AGENT.MD", "Body.", "ws/.github/skills/low/skill.md", described,
		"ws/.claude/rules/r1.md", front("paths: [a]"), "home/.claude/rules/r4.md", front("paths: [a]"),
		"$profile/prompts/va.agent.md", "Body.", "$profile/prompts/vi.instructions.md", "Body.", "$profile/prompts/vp.prompt.md", "Body.",
	)
	l := w.load()
	equal(t, "agents", names(l.Agents), "a0 a1 Loud old a2 a3 a4 va")
	equal(t, "skills", names(l.Skills), "low s0 s1 s5 s2 s3 s4 s6")
	equal(t, "instructions", names(l.Conditional), "i0 r1 i2 i3 r4 vi")
	equal(t, "prompts", names(l.Prompts()), "c1 p0 c4 p2 vp low s0 s1 s5 s2 s3 s4 s6")
	equal(t, "problems", w.problems(l), "")
}

func TestAlways(t *testing.T) {
	files := []string{
		"ws/.GitHub/Copilot-Instructions.md", "1", "ws/agents.md", "2", "ws/CLAUDE.md", "3", "ws/.claude/CLAUDE.md", "4", "ws/CLAUDE.local.md", "5",
		"home/.config/cinch/AGENTS.md", "6", "home/.copilot/copilot-instructions.md", "7", "home/.claude/CLAUDE.md", "8",
		"ws/.claude/rules/a.md", "9", "home/.copilot/instructions/a.instructions.md", front("applyTo: **"),
	}
	w := newWorld(t, files...)
	var want []string
	for pair := range slices.Chunk(files, 2) {
		want = append(want, pair[0])
	}
	equal(t, "order", w.paths(w.load().Always), w.short(want...))
	w.write("ws/.vscode/settings.json", `{"chat.useClaudeMdFile": false, "chat.useAgentsMdFile": false}`)
	equal(t, "switched off", w.paths(w.load().Always), w.short(slices.Delete(want, 1, 5)...))

	for _, text := range []string{"-> ws/AGENTS.md", "\uFEFFRules.\r\n\r\n", "@AGENTS.md\n", "@./AGENTS.md", " \n"} {
		w := newWorld(t, "ws/AGENTS.md", "Rules.\n", "ws/CLAUDE.md", text)
		equal(t, text, w.paths(w.load().Always), "ws/AGENTS.md")
	}
	w = newWorld(t, "ws/AGENTS.md", "@CLAUDE.md", "ws/CLAUDE.md", "Rules.")
	equal(t, "the other way round", w.paths(w.load().Always), "ws/CLAUDE.md")
}

func TestRootsAndRepository(t *testing.T) {
	rule := front("applyTo: '*.go'")
	w := newWorld(t,
		"AGENTS.md", "Above.", "ws/.git/HEAD", "", "ws/AGENTS.md", "Top.", "ws/a/b/AGENTS.md", "Own.",
		"ws/.github/skills/s/SKILL.md", described, "ws/.github/instructions/go.instructions.md", rule,
		"other/AGENTS.md", "Other.", "other/.github/instructions/go.instructions.md", rule,
		"home/.git/HEAD", "", "home/AGENTS.md", "Home.", "home/project/.keep", "",
	)
	l := w.load("ws/a/b", "other")
	equal(t, "always", w.paths(l.Always), "ws/a/b/AGENTS.md ws/AGENTS.md other/AGENTS.md")
	equal(t, "first root", w.paths(l.For(w.path("ws/a/b/x.go"))), "ws/.github/instructions/go.instructions.md")
	equal(t, "second root", w.paths(l.For(w.path("other/x.go"))), "other/.github/instructions/go.instructions.md")
	equal(t, "readable", w.short(l.Readable()...), "ws/.github/skills/s ws/AGENTS.md ws/.github/instructions/go.instructions.md")
	equal(t, "below a repository of dotfiles", w.paths(w.load("home/project").Always), "")
}

func TestSettings(t *testing.T) {
	w := newWorld(t,
		"ws/.vscode/settings.json", `{ // a comment
			"chat.agentFilesLocations": {"team\\agents": true, ".github/agents": false, "../out": true,
				"~/secret": true, "~/.copilot/agents": false},
			"chat.instructionsFilesLocations": {"pkg/*/rules/**": true, "one.instructions.md": true},
			"chat.agentSkillsLocations": {"./know/": true},
			"chat.promptFilesLocations": 3,
		}`,
		"$profile/settings.json", `{"chat.promptFilesLocations": {"~/mine": true, "shared": true}}`,
		"ws/team/agents/team.md", "", "ws/.github/agents/off.md", "", "out/out.md", "", "home/secret/secret.md", "", "home/.copilot/agents/user.md", "",
		"ws/pkg/a/rules/in.instructions.md", "", "ws/pkg/a/not.instructions.md", "", "ws/one.instructions.md", "",
		"ws/know/k/SKILL.md", front("description: K", "user-invocable: false"), "home/mine/m.prompt.md", "", "ws/shared/s.prompt.md", "",
	)
	l := w.load()
	equal(t, "agents", names(l.Agents), "team user")
	equal(t, "instructions", names(l.Conditional), "in one")
	equal(t, "skills", names(l.Skills), "k")
	equal(t, "prompts", names(l.Prompts()), "s m")
	equal(t, "problems", w.problems(l), "ws/.vscode/settings.json:2 ws/.vscode/settings.json:3 ws/.vscode/settings.json:6")
	w.write("ws/.vscode/settings.json", "{\n\"chat.useAgentsMdFile\" false}")
	equal(t, "broken", w.problems(w.load()), "ws/.vscode/settings.json:2!")
}

func TestProjectIsConfined(t *testing.T) {
	for _, link := range [][2]string{
		{"AGENTS.md", "out/x.md"},
		{"AGENTS.md", "ws/.env"},
		{"AGENTS.md", "ws/.git/logs/HEAD"},
		{"AGENTS.md", "ws/denied.md"},
		{".github", "out"},
		{".github/agents", "out/agents"},
		{".github/agents/a.md", "out/x.md"},
		{".github/agents/denied.md", "ws/fine.md"},
		{".github/skills/s", "out/skills/s"},
		{".github/skills/s/SKILL.md", "out/x.md"},
		{".github/prompts/p.prompt.md", "ws/.env"},
		{".claude/rules/deep", "out"},
		{".vscode/settings.json", "out/x.md"},
		{".github/agents/a.md", "ws/.github/agents/a.md"},
		{".github/skills/s", "ws/.github/skills/s"},
		{"AGENTS.md", "ws/gone"},
	} {
		w := newWorld(t, "ws/"+link[0], "-> "+link[1])
		for _, path := range []string{"out/x.md", "out/agents/a.md", "out/skills/s/SKILL.md", "ws/.env", "ws/.git/logs/HEAD", "ws/denied.md", "ws/fine.md"} {
			w.write(path, described)
		}
		l := w.load()
		equal(t, fmt.Sprint(link), names(l.Agents)+names(l.Prompts())+names(l.Conditional)+w.paths(l.Always), "")
		equal(t, fmt.Sprint(link), w.problems(l), "ws/"+strings.TrimSuffix(link[0], "/SKILL.md")+":0!")
	}
}

func TestLinkMadeAfterLoading(t *testing.T) {
	w := newWorld(t, "ws/AGENTS.md", "Rules.", "ws/.github/agents/a.md", "Body.", "out/a.md", "Secret.", "ws/sub/AGENTS.md", "-> out/a.md")
	l := w.load()
	w.must(os.Remove(w.path("ws/AGENTS.md")))
	w.must(os.RemoveAll(w.path("ws/.github/agents")))
	w.write("ws/AGENTS.md", "-> out/a.md", "ws/.github/agents", "-> out")
	for _, file := range []File{l.Always[0], l.Agent("a").File} {
		if body, err := file.Body(); err == nil || body != "" {
			t.Errorf("%s gave %q, %v", file.Name, body, err)
		}
	}
	equal(t, "nested", w.paths(l.For(w.path("ws/sub/x.go"))), "")
}

func TestReadableIsNarrow(t *testing.T) {
	w := newWorld(t,
		"home/SKILL.md", described, "home/.claude/skills/a", "-> home",
		"dots/b/SKILL.md", described, "home/.claude/skills/b", "-> dots/b",
		"dots/c/SKILL.md", described, "home/.claude/skills/c/SKILL.md", "-> dots/c/SKILL.md",
		"home/Downloads/SKILL.md", described, "home/.claude/skills/d/SKILL.md", "-> home/Downloads/SKILL.md",
		"dots/i.md", described, "home/.copilot/instructions/i.instructions.md", "-> dots/i.md",
		"ws/.github/skills/e/SKILL.md", described,
	)
	equal(t, "readable", w.short(w.load().Readable()...), "home/SKILL.md dots/b dots/c home/.claude/skills/d home/Downloads/SKILL.md dots/i.md")
}

func TestBadFilesHideNoOthers(t *testing.T) {
	bomb := []string{"a0: &a0 " + strings.Repeat("x", 1000)}
	for i := range 20 {
		bomb = append(bomb, fmt.Sprintf("a%d: &a%d [%s]", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9)))
	}
	const dir = "ws/.claude/agents/"
	w := newWorld(t,
		dir+"binary.md", "\x00\x01", dir+"bomb.md", front(append(bomb, "hooks: {x: *a20}")...), dir+"cycle.md", front("hooks: &a {x: *a}"),
		dir+"good.md", described, dir+"huge.md", strings.Repeat("x", maxFileBytes+1), dir+"loop", "-> "+dir,
		dir+"long.md", front("description: "+strings.Repeat("x", maxHeaderBytes)), dir+"open.md", "\n---\ntools: [read]\nBody.",
		dir+"rule.md", "---\nname: rule\n\nBody.\n\n---\nMore.",
	)
	l := w.load()
	equal(t, "agents", names(l.Agents), "bomb cycle good rule")
	equal(t, "hooks", len(l.Agent("bomb").Hooks), 0)
	equal(t, "problems", strings.ReplaceAll(w.problems(l), dir, ""), "binary.md:0! bomb.md:23 cycle.md:2 huge.md:0! long.md:0! open.md:2! rule.md:4")
}

func TestClashes(t *testing.T) {
	w := newWorld(t,
		"ws/.github/agents/a.md", front("name: Same"), "ws/.github/agents/b.md", front("", "name: same"), "ws/.github/agents/c.md", front("name: b"),
		"ws/.claude/agents/a.md", front("name: Same"), "home/.claude/agents/u.md", front("name: Same", "model: x"),
		"ws/.github/instructions/go.instructions.md", "Team.", "home/.copilot/instructions/go.instructions.md", "Mine.",
		"ws/.github/skills/commit/SKILL.md", described,
	)
	l := w.load()
	equal(t, "agents", names(l.Agents), "b b-2 Same")
	equal(t, "by file", l.Agent("A").Name, "Same")
	equal(t, "instructions add up", names(l.Conditional), "go go-2")
	equal(t, "a skill beats a built-in prompt", l.Prompt("commit").Scope, OfProject)
	equal(t, "problems", w.problems(l), "ws/.github/agents/b.md:3")
}

func TestFor(t *testing.T) {
	for _, c := range []struct{ applyTo, yes, no string }{
		{"'**/*.go'", "a.go x/y/A.GO", "a.gox go"},
		{"*.py", "a.py x/a.py", "a.py/x"},
		{"**.go, **/go.mod", "x/a.go go.mod", "ago.mod"},
		{"**/*.{ts,tsx}, docs/", "a.tsx docs/a/b x/docs/a", "a.t adocs/a"},
		{"{a,b}/*.c", "a/x.c", "c/x.c"},
		{`"*.a", "*.b"`, "x.a x.b", "x.c"},
		{"[**/*.a, *.{b,c}]", "x.a x.c", "x.d"},
		{"\n  - **/*.a\n  - '*.b'", "x.a x.b", "x.c"},
		{"/src/**.c, ./top", "src/a/b.c top", "x/src/b.c x/top"},
		{"ws/**", "ws/a", "a"},
		{"'[ab]*.[ch]'", "a1.c", "c1.c"},
	} {
		w := newWorld(t, "ws/.github/instructions/i.instructions.md", front("applyTo: "+c.applyTo))
		l := w.load()
		for path := range strings.FieldsSeq(c.yes + " " + c.no + " ../out/a.go") {
			equal(t, c.applyTo+" on "+path, len(l.For(w.path("ws/"+path))) == 1, slices.Contains(strings.Fields(c.yes), path))
		}
	}
	for _, endless := range []string{strings.Repeat("{a,b}", 40), strings.Repeat("*{?}", 40)} {
		w := newWorld(t, "ws/.claude/rules/r.md", front("", "paths: '"+endless+"'"))
		equal(t, endless, w.problems(w.load()), "ws/.claude/rules/r.md:3")
	}
}

func TestNested(t *testing.T) {
	w := newWorld(t,
		"ws/AGENTS.md", "Top.", "ws/a/AGENTS.md", "A.", "ws/a/CLAUDE.md", "@AGENTS.md", "ws/a/b/AGENTS.md", "Top.", "ws/a/b/c/Claude.md", "C.",
		"ws/a/node_modules/p/AGENTS.md", "Theirs.", "home/.claude/rules/go.md", front("paths: ['*.go']"),
	)
	l := w.load()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			equal(t, "deep", w.paths(l.For(w.path("ws/a/b/c/new/x.go"))), "ws/a/AGENTS.md ws/a/b/c/Claude.md home/.claude/rules/go.md")
			equal(t, "top", w.paths(l.For(w.path("ws/x.c"))), "")
			equal(t, "package", w.paths(l.For(w.path("ws/a/node_modules/p/x.js"))), "ws/a/AGENTS.md")
		})
	}
	group.Wait()
}

func TestAgents(t *testing.T) {
	const dir = "ws/.github/agents/"
	w := newWorld(t,
		dir+"mine.md", front("name: plan", "read-only: false"), dir+"claude.md", front("permissionMode: plan", "tools: Read, Task(hidden, Explore)"),
		dir+"wild.md", front("permissionMode: bypassPermissions", "mcp-servers: {a: {}}", "read-only: maybe"),
		dir+"hidden.md", front("infer: false", "agents: []"), dir+"odd.md", front("agents: {a: b}", "disable-model-invocation: yes"),
		dir+"boss.md", front("agents: ['*', hidden, nobody]", "user-invocable: false", "hooks:", "  Stop: [{command: x, timeout: 5}]", "handoffs:", "- label: No agent"),
	)
	l := w.load()
	equal(t, "the replaced Plan", fmt.Sprint(l.Agent("Plan").Scope, l.Agent("Plan").ReadOnly, l.Agent("Plan").Plans), "projecttrue true")
	equal(t, "read-only", l.Agent("claude").ReadOnly && l.Agent("wild").ReadOnly && !l.Agent("boss").ReadOnly, true)
	equal(t, "for users", l.Agent("boss").IsForUsers, false)
	equal(t, "hooks", string(l.Agent("boss").Hooks), `{"Stop":[{"command":"x","timeout":5}]}`)
	for parent, want := range map[string]string{"wild": "boss claude plan wild", "boss": "boss claude hidden plan wild", "claude": "hidden", "hidden": "", "odd": ""} {
		equal(t, "subagents of "+parent, names(l.Subagents(l.Agent(parent))), want)
	}
	equal(t, "problems", strings.ReplaceAll(w.problems(l), dir, ""), "boss.md:2 boss.md:6 mine.md:3 odd.md:2 wild.md:2 wild.md:3 wild.md:4")
}

func TestBodyAndExpand(t *testing.T) {
	for _, c := range []struct{ body, arguments, want string }{
		{"Use #tool:agent/runSubagent. Or #tool:github/get_me, #tool:odd", "", "Use run_subagent. Or mcp_github_get_me, odd"},
		{"See #file:../../docs/a.md. [A](../../docs/a.md#top) #file:docs/a.md #file:{{x}}", "", "See docs/a.md. [A](docs/a.md#top) docs/a.md #file:{{x}}"},
		{"${{ #tool:web $ARGUMENTS ${input:x} }}", "x=1", "${{ #tool:web $ARGUMENTS ${input:x} }}\n\nx=1"},
		{"${input:a} ${input:B:hint} ${input:c:hint} ${input:d|x}", `a=1 more b="2 3" z=4 d=`, "1 2 3 ${input:c:hint} \n\nmore z=4"},
		{"Fix $ARGUMENTS in ${workspaceFolder}, ${workspaceFolderBasename}", "${workspaceFolder} $1", "Fix ${workspaceFolder} $1 in ws, ws"},
		{"Do.", "this\n  and that", "Do.\n\nthis\n  and that"},
	} {
		w := newWorld(t, "ws/.github/prompts/p.prompt.md", "---\nname: Two Words\n---\n"+c.body, "ws/docs/a.md", "")
		got, err := w.load().Prompt("p").Expand(c.arguments)
		w.must(err)
		equal(t, c.body, w.short(got), c.want)
	}
	w := newWorld(t, "home/.agents/skills/s/SKILL.md", described)
	got, err := w.load().Prompt("S").Expand("now")
	w.must(err)
	equal(t, "skill", w.short(got), "Use the skill s, which follows. Its files are in home/.agents/skills/s.\n\nBody.\n\nnow")
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{0, 200, 2000} {
		w := newWorld(b)
		text := front("description: '"+strings.Repeat("word ", 40)+"'", "applyTo: '**/*.go, src/**'", "tools: ['read', 'search', 'edit/editFiles']") + strings.Repeat("Text.\n", 1000)
		for i := range count {
			for _, path := range []string{"agents/%d.md", "instructions/%d.instructions.md", "skills/a%d/SKILL.md", "skills/b%d/SKILL.md"} {
				w.write("ws/.github/"+fmt.Sprintf(path, i), text)
			}
		}
		ws := w.workspace()
		b.Run(fmt.Sprint(4*count, " files"), func(b *testing.B) {
			for b.Loop() {
				Load(ws, policy.NewGuard(ws, nil))
			}
		})
	}
}
