package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cinch/internal/workspace"
)

func TestHookScripts(t *testing.T) {
	ws := isolate(t)
	for _, name := range []string{
		"h/run.sh", "my hooks/run.sh", "h/check.py", "h/rules.json", "h/audit.json", "h/out", "hook.log", "run.txt", "NOTES.md",
		"package-lock.json", ".env", "src/index.js", "tools/log.py",
	} {
		put(t, filepath.Join(ws.Dir, name), "x")
	}
	for command, want := range map[string]string{
		`./h/run.sh`:                                   "h/run.sh",
		`"$CLAUDE_PROJECT_DIR"/h/run.sh`:               "h/run.sh",
		`bash "${CLAUDE_PROJECT_DIR}/my hooks/run.sh"`: "my hooks/run.sh",
		`${CLAUDE_PROJECT_DIR:-.}/h/run.sh`:            "h/run.sh",
		`$(git rev-parse --show-toplevel)/h/run.sh`:    "h/run.sh",
		`& $env:CLAUDE_PROJECT_DIR\h\run.sh`:           "h/run.sh",
		`python .\h\check.py`:                          "h/check.py",
		ws.Dir + `/h/run.sh`:                           "h/run.sh",
		`cd h && python3 check.py --rules=rules.json`:  "h/check.py h/rules.json",
		`python3 -m tools.log`:                         "tools/log.py",
		`node src`:                                     "src/index.js",
		`prettier --write src`:                         "",
		`h/run.sh --log hook.log h/audit.json`:         "h/run.sh",
		`cat >>h/out 2>&1; date | tee -a "h/out"`:      "",
		`cat >> "$CLAUDE_PROJECT_DIR/h/out"`:           "",
		`echo >> h/out; sh h/out`:                      "h/out",
		`bash -e run.txt`:                              "run.txt",
		`sh < hook.log`:                                "hook.log",
		`. hook.log`:                                   "hook.log",
		`h/run.sh --log-file h/rules.json`:             "h/run.sh",
		`h/run.sh --log=h/rules.json`:                  "h/run.sh",
		`h/run.sh --log h/check.py`:                    "h/check.py h/run.sh",
		`node --log-level=1 run.txt`:                   "run.txt",
		`touch h/rules.json`:                           "",
		`cat NOTES.md`:                                 "",
		`grep -qE '.env|package-lock.json'`:            "",
	} {
		if got := strings.Join(hookScripts(ws, HookDefinition{Command: command}), " "); got != want {
			t.Errorf("%s names %q, want %q", command, got, want)
		}
	}
	for _, d := range []HookDefinition{
		{Bash: "./run.sh", Cwd: "h"},
		{Windows: `h\run.sh`},
		{Bash: "$HOOKS/run.sh", Env: map[string]any{"HOOKS": "h", "LOG_FILE": "h/rules.json"}},
		{Bash: "run.sh", Env: map[string]any{"PATH": "h:$PATH"}},
		{Command: "bash", Args: []string{"${CLAUDE_PROJECT_DIR}/h/run.sh"}},
	} {
		if got := hookScripts(ws, d); !slices.Equal(got, []string{"h/run.sh"}) {
			t.Errorf("%+v names %q", d, got)
		}
	}
}

func TestNamedByHooksAnywhere(t *testing.T) {
	ws := isolate(t)
	agent := filepath.Join(ws.Dir, ".github/agents/a.agent.md")
	for name, content := range map[string]string{
		".vscode/settings.json":       `{"chat.hookFilesLocations": {"ci/hooks": true}, "chat.agentFilesLocations": {"team": true}}`,
		"ci/hooks/h.json":             `{"hooks": {"Stop": [{"command": "s/1.sh", "env": {"NEXT": "s/2.sh"}}]}}`,
		".github/hooks/x/hooks.json":  `{"hooks": {"agentStop": [{"bash": "s/3.sh"}]}}`,
		".github/agents/a.agent.md":   "\uFEFF---\r\nhooks:\r\n  Stop:\r\n  - command: ./s/4.sh\r\ndescription: no.sh\r\n---\r\nhooks: no.sh",
		".claude/agents/deep/b.md":    "---\nhooks:\n  Stop:\n    - command: \"\\\"${CLAUDE_PROJECT_DIR}\\\"/s/5.sh\"\n---\n",
		"team/c.agent.md":             "---\nhooks: {Stop: [{command: s/6.sh}]}\n---\n",
		".github/agents/no-header.md": "hooks: no.sh",
	} {
		put(t, filepath.Join(ws.Dir, name), content)
	}
	long := time.Now().Add(-time.Hour)
	if err := os.Chtimes(agent, long, long); err != nil {
		t.Fatal(err)
	}
	isNamed := func(name string) bool { return namedByConfig(ws, filepath.Join(ws.Dir, name)) }
	for i := 1; i <= 6; i++ {
		if !isNamed(fmt.Sprintf("s/%d.sh", i)) {
			t.Errorf("s/%d.sh is not named", i)
		}
	}
	if isNamed("no.sh") {
		t.Error("text outside the hooks names a script")
	}
	if put(t, agent, "---\nhooks: {Stop: [{command: no.sh}]}\n---\n"); !isNamed("no.sh") || isNamed("s/4.sh") {
		t.Error("an agent's change is not seen")
	}
}

func FuzzHookFile(f *testing.F) {
	f.Add(`{"disableAllHooks": 1, "hooks": {"a": [{"matcher": "x", "hooks": [{"command": "sh 'a b' >c"}, 1]}, null], "b": {}}} // c`)
	f.Add("---\nhooks:\n  Stop: x\n---")
	f.Fuzz(func(t *testing.T, text string) {
		parsed := hookFile{file: file{"f", []byte(text)}}
		parsed.readAll()
		lines := strings.Count(text, "\n") + 1
		for _, hook := range parsed.hooks {
			if usesOf(hook.Commands()); hook.Line < 1 || hook.Line > lines {
				t.Errorf("line %d of %d", hook.Line, lines)
			}
		}
		if _, before := frontMatterHooks([]byte(text)); before >= lines {
			t.Errorf("front matter at line %d of %d", before, lines)
		}
	})
}

func BenchmarkNamedByConfig(b *testing.B) {
	for _, agents := range []int{0, 10, 224} {
		b.Run(fmt.Sprint(agents, " agents"), func(b *testing.B) {
			ws, _ := workspace.New(b.TempDir())
			long := time.Now().Add(-time.Hour)
			for i := range agents {
				path := filepath.Join(ws.Dir, fmt.Sprintf(".github/agents/%d.md", i))
				_ = workspace.WritePrivate(path, []byte("---\nname: a\n---\n"+strings.Repeat("text\n", 1400)))
				_ = os.Chtimes(path, long, long)
			}
			for b.Loop() {
				namedByConfig(ws, filepath.Join(ws.Dir, "main.go"))
			}
		})
	}
}
