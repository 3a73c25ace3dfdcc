package hooks

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sourcegraph/conc"

	"cinch/internal/config"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

const (
	teamFile   = ".github/hooks/team.json"
	claudeFile = ".claude/settings.json"
)

// A project is an empty workspace, for a user with an empty home.
type project struct {
	testing.TB
	ws   workspace.Workspace
	home string
}

func newProject(t testing.TB) project {
	p := project{TB: t, home: t.TempDir()}
	t.Setenv("HOME", p.home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(p.home, ".config"))
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	p.ws, _ = workspace.New(t.TempDir())
	return p
}

func (p project) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(p.home, rest)
	}
	return filepath.Join(p.ws.Dir, name)
}

func (p project) put(name, content string) {
	if err := workspace.WritePrivate(p.path(name), []byte(content)); err != nil {
		p.Fatal(err)
	}
}

func (p project) read(name string) string {
	data, _ := os.ReadFile(p.path(name))
	return string(data)
}

func (p project) loader(trustAll bool) *config.Loader {
	loader, err := config.NewLoader(p.ws, trustAll)
	if err != nil {
		p.Fatal(err)
	}
	return loader
}

func (p project) load(loader *config.Loader) Set {
	p.Helper()
	set, problems := Load(p.ws, loader)
	if problems != nil {
		p.Fatal(problems)
	}
	p.Cleanup(set.Close)
	return set
}

func (p project) trust() {
	loader := p.loader(false)
	p.load(loader)
	if err := loader.Trust(); err != nil {
		p.Fatal(err)
	}
}

// with loads one file of hooks for one event.
func (p project) with(file, event string, entries ...object) Set {
	p.Helper()
	p.put(file, fileOf(event, entries...))
	return p.load(p.loader(true))
}

func fileOf(event string, entries ...object) string {
	return encode(object{"hooks": object{event: entries}})
}

func callOf(kind Kind, tool, arguments string) Event {
	return Event{Kind: kind, Session: "s", Log: "/log", CallID: "c", Tool: tool, Arguments: json.RawMessage(arguments)}
}

var listing = callOf(PreToolUse, "run_in_terminal", `{"command":"ls"}`)

func saying(word string) string {
	return fileOf("SessionStart", object{"command": fmt.Sprintf(`echo '{"additionalContext": "%s"}'`, word)})
}

func (p project) said() string {
	return strings.Join(strings.Fields(p.load(p.loader(true)).Fire(p.Context(), Event{Kind: SessionStart}).Context), " ")
}

func TestLocationsAndTheirSwitches(t *testing.T) {
	p := newProject(t)
	for name, word := range map[string]string{
		"~/.config/cinch/hooks/a.json": "a", "~/.copilot/hooks/b.JSON": "b", "~/.claude/settings.json": "c", ".github/hooks/d/hooks.json": "d",
		teamFile: "e", ".github/hooks/twice.json": "e", claudeFile: "f", ".claude/settings.local.json": "g", "ci/h.json": "h",
	} {
		p.put(name, saying(word))
	}
	disabled := func(word string) string { return `{"disableAllHooks": true,` + saying(word)[1:] }
	for _, step := range [][3]string{
		{".github/hooks/README.md", "text", "a b c d e f g"},
		{".vscode/settings.json", `{"chat.hookFilesLocations": {"ci": true, "~/.claude/settings.json": false, "./.github/hooks/": false}}`, "a b c f g h"},
		{".vscode/settings.json", `{}`, "a b c d e f g"},
		{".github/hooks/d/hooks.json", disabled("d"), "a b c e f g"},
		{".claude/settings.local.json", `{"disableAllHooks": true}`, "a b c e"},
		{".claude/settings.local.json", `{"disableAllHooks": false}`, "a b c e f"},
		{"~/.claude/settings.json", disabled("c"), "a b e f"},
	} {
		if p.put(step[0], step[1]); p.said() != step[2] {
			t.Errorf("with %s as %s: %q, want %q", step[0], step[1], p.said(), step[2])
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := saying("a")
	for _, text := range []string{
		"\uFEFF// note\r\n" + strings.Replace(clean, "}]", "},]", 1) + "\r\n",
		"\xFF\xFE" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		strings.NewReplacer("hooks", "Hooks", "SessionStart", "SESSIONSTART", `"command"`, `"timeout": "5", "Command"`).Replace(clean),
		strings.NewReplacer("[", "", "]", "").Replace(clean),
	} {
		p := newProject(t)
		if p.put(teamFile, text); p.said() != "a" {
			t.Errorf("%q does not run", text)
		}
	}
}

func TestProblemsHideNothing(t *testing.T) {
	p := newProject(t)
	p.put(".github/hooks/broken.json", "{\n\"hooks\": {]")
	p.put(".github/hooks/rules.json", "[]")
	p.put(".vscode/settings.json", "{\n"+`"chat.hookFilesLocations": {".github/hooks": "yes"}}`)
	p.put("~/.claude/settings.json", `{"hooks": {"SomethingNew": [{"hooks": [{"command": "x"}]}]}}`)
	p.put(teamFile, `{"hooks": {"PreToolUse": [
		{"command": 5},
		"text",
		{"type": "http"},
		{"command": "x", "matcher": "("},
		{"command": "x", "timeout": -1},
		{"windows": "x"},
		{}, {"type": "comand", "command": "x"},
		{"command": "true"}],
		"PreTool": [{"command": "x"}],
		"TeammateIdle": [{"command": "x"}]}}`)
	loader := p.loader(false)
	_, problems := Load(p.ws, loader)
	var got []string
	for _, problem := range problems {
		place, _, _ := strings.Cut(problem.Error(), ": ")
		got = append(got, filepath.Base(place)+map[bool]string{true: " mild"}[IsMild(problem)])
	}
	want := []string{
		"settings.json:2", "broken.json:2:11", "rules.json:1 mild", "team.json:2", "team.json:3", "settings.json:1 mild", "team.json:4 mild", "team.json:5",
		"team.json:6", "team.json:7 mild", "team.json:8", "team.json:8", "team.json:10", "team.json:11 mild",
	}
	if !slices.Equal(got, want) || len(loader.Untrusted) != 1 {
		t.Errorf("%d await trust, and the problems are %q", len(loader.Untrusted), problems)
	}
}

func TestTrust(t *testing.T) {
	p := newProject(t)
	p.put("guard.sh", "echo ran")
	p.put(teamFile, encode(object{"hooks": object{
		"PreToolUse": []object{{"matcher": "Bash", "command": "bash guard.sh >> runs"}},
		"Stop":       []object{{"command": "bash guard.sh >> runs"}},
	}}))
	if loader := p.loader(false); p.load(loader).Len() != 0 || len(loader.Untrusted) != 2 || !slices.Equal(loader.Untrusted[0].Files, []string{"guard.sh"}) {
		t.Fatalf("before trust: %+v", loader.Untrusted)
	}
	p.trust()
	running, flagged := p.load(p.loader(false)), p.load(p.loader(true))
	for _, set := range []Set{running, running, flagged, p.load(p.loader(false))} {
		if o := set.Fire(t.Context(), listing); o.Decision != "" || o.Notices != nil {
			t.Fatalf("its own log has cost it trust: %+v", o)
		}
	}
	p.put("guard.sh", "echo changed")
	for _, set := range []Set{running, flagged, p.load(p.loader(false))} {
		if o := set.Fire(t.Context(), listing); o.Decision != policy.Deny || !strings.Contains(o.Reason, "guard.sh has changed") {
			t.Errorf("a changed guard: %+v", o)
		}
		for _, e := range []Event{{Kind: Stop}, callOf(PreToolUse, "read_file", "{}")} {
			if o := set.Fire(t.Context(), e); o.Decision != "" {
				t.Errorf("%s is blocked: %+v", e.Kind, o)
			}
		}
	}
	p.trust()
	if running.Fire(t.Context(), listing); p.read("runs") != "ran\nran\nran\nran\nchanged\n" {
		t.Errorf("the runs are %q", p.read("runs"))
	}
	if err := os.Remove(p.path("guard.sh")); err != nil || running.Fire(t.Context(), listing).Decision != policy.Deny {
		t.Error("a deleted guard lets calls through", err)
	}
}

func TestHomeAsWorkspaceNeedsNoTrust(t *testing.T) {
	p := newProject(t)
	p.put("~/.claude/settings.json", saying("a"))
	p.ws, _ = workspace.New(p.home)
	if loader := p.loader(false); p.load(loader).Len() != 1 || loader.Untrusted != nil {
		t.Error(loader.Untrusted)
	}
}

func TestAnAgentsHooks(t *testing.T) {
	p := newProject(t)
	p.put("a.agent.md", "---\nname: a\nhooks: {}\n---\n")
	path, value := p.path("a.agent.md"), []byte(`{"Stop": [{"command": "exit 2"}], "Nope": [{"command": "x"}]}`)
	loader := p.loader(false)
	base := p.load(loader)
	var agents conc.WaitGroup
	for range 4 {
		agents.Go(func() {
			if set, problems := base.With(loader, path, value, true); set.Len() != 0 || len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), path+":3: ") {
				t.Error(set.Len(), problems)
			}
		})
	}
	if agents.Wait(); len(loader.Untrusted) != 1 || loader.Trust() != nil {
		t.Fatal(loader.Untrusted)
	}
	set, _ := Set{}.With(p.loader(false), path, value, true)
	for _, kind := range []Kind{Stop, SubagentStop} {
		if o := set.Fire(t.Context(), Event{Kind: kind}); o.Decision != policy.Deny || o.Source != "a.agent.md" {
			t.Errorf("%s: %+v", kind, o)
		}
	}
	if p.with(teamFile, "Stop", object{"command": "exit 2"}).Has(SubagentStop) {
		t.Error("a file's Stop hook is for subagents")
	}
}

func TestCommandFor(t *testing.T) {
	all := config.HookDefinition{Command: "c", Linux: "l", OSX: "o", Windows: "w"}
	cli := config.HookDefinition{Bash: "b", PowerShell: "p"}
	for _, c := range []struct {
		platform   string
		definition config.HookDefinition
		want       string
	}{
		{"linux", all, "bash l"},
		{"darwin", all, "bash o"},
		{"windows", all, "powershell.exe w"},
		{"darwin", cli, "bash b"},
		{"windows", cli, "powershell.exe p"},
		{"linux", config.HookDefinition{Command: "c", Shell: "powershell"}, "pwsh c"},
		{"linux", config.HookDefinition{Command: "node", Args: []string{"${CLAUDE_PROJECT_DIR}/$x"}}, "node /w/$x"},
	} {
		if argv, err := commandFor(c.platform, workspace.Workspace{Dir: "/w"}, c.definition); err != nil || argv[0]+" "+argv[len(argv)-1] != c.want {
			t.Errorf("%+v: %q, %v", c, argv, err)
		}
	}
}

func TestNoHookCostsNothing(t *testing.T) {
	for _, set := range []Set{{}, newProject(t).with(teamFile, "Stop", object{"command": "true"})} {
		if n := testing.AllocsPerRun(10, func() { set.Fire(t.Context(), listing) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, count := range []int{0, 10, 100} {
		b.Run(fmt.Sprint(count, " hooks"), func(b *testing.B) {
			p := newProject(b)
			for i := range count {
				p.put(fmt.Sprintf("s/%d.sh", i), "true")
				p.put(fmt.Sprintf(".github/hooks/%d.json", i), fileOf("Stop", object{"command": fmt.Sprintf("s/%d.sh", i)}))
			}
			p.trust()
			loader := p.loader(false)
			for b.Loop() {
				Load(p.ws, loader)
			}
		})
	}
}

func BenchmarkFire(b *testing.B) {
	p := newProject(b)
	p.put("guard.sh", "")
	p.put(teamFile, fileOf("PreToolUse", object{"command": ". guard.sh"}))
	p.trust()
	set := p.load(p.loader(false))
	for b.Loop() {
		set.Fire(b.Context(), listing)
	}
}
