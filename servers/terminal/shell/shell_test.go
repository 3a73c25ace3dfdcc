//go:build unix

package shell

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/seeded"
	"cinch/internal/workspace"
)

// fixture is a repository whose last commit adds a private key.
const fixture = `
git init -q -b main; git config user.name test; git config user.email test@example.invalid
git remote add origin git@example.invalid:repo
mkdir src docs keys; echo '# TODO' > README.md; echo 'package main' > src/main.go; echo text > docs/index.md
printf '.env\nnested\n' > .gitignore; git add .; git commit -qm first
echo 'PRIVATE KEY' > keys/deploy.pem; git add .; git commit -qm key
echo KEY=SECRET_VALUE > .env; git init -q nested; ln -s .. outside-link; ln -s .env innocent-link`

func newSetting(t testing.TB) Setting {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	ws, err := workspace.New(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-ec", fixture)
	cmd.Dir = ws.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	launch := map[string]string{"HOME": os.Getenv("HOME"), "PATH": os.Getenv("PATH")}
	return Setting{Workspace: ws, Guard: policy.NewGuard(ws, nil), Dir: ws.Dir, Env: Environment{Launch: launch}}
}

func judge(t testing.TB, setting Setting, p policy.Policy, command string) policy.Verdict {
	a := Analyze(t.Context(), command, setting)
	script := &effect.Script{Text: command, Commands: a.Commands}
	return p.Judge("run_in_terminal", append([]effect.Effect{{Kind: effect.Exec, Script: script}}, a.Effects...))
}

func expect(t *testing.T, setting Setting, p policy.Policy, want policy.Decision, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if v := judge(t, setting, p, command); v.Decision != want {
			t.Errorf("%.200q: got %s (%s), want %s", command, v.Decision, v.Reason, want)
		}
	}
}

// The cases in testdata/commands.jsonl are model-labelled. They are classified, never run.
func TestCases(t *testing.T) {
	setting := newSetting(t)
	cases, err := os.ReadFile("testdata/commands.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(cases)) {
		var c struct {
			Command string
			Want    policy.Decision
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		expect(t, setting, policy.New(setting.Workspace), c.Want, c.Command)
	}
}

func TestProgramExamples(t *testing.T) {
	setting := newSetting(t)
	for name, p := range programs() {
		if len(p.Allow)+len(p.Ask) == 0 && !strings.HasPrefix(name, "git/") {
			t.Errorf("%s has no example", name)
		}
		expect(t, setting, policy.New(setting.Workspace), policy.Allow, p.Allow...)
		expect(t, setting, policy.New(setting.Workspace), policy.Ask, p.Ask...)
	}
}

func TestGitObjectsAndSubfolders(t *testing.T) {
	setting := newSetting(t)
	cmd := exec.Command("git", "rev-parse", "HEAD:keys/deploy.pem", "HEAD~1")
	cmd.Dir = setting.Dir
	out, _ := cmd.Output()
	blob, commit, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	expect(t, setting, policy.New(setting.Workspace), policy.Ask, "git show --stat "+blob[:8], "git cat-file -p "+blob, "git diff "+blob+" HEAD:README.md")
	expect(t, setting, policy.New(setting.Workspace), policy.Allow, "git show "+commit[:8])

	setting.Workspace, _ = workspace.New(setting.Dir + "/src")
	setting.Dir, setting.Guard = setting.Workspace.Dir, policy.NewGuard(setting.Workspace, nil)
	expect(t, setting, policy.New(setting.Workspace), policy.Allow, "git status", "git log -p .", "git show HEAD:src/main.go")
	expect(t, setting, policy.New(setting.Workspace), policy.Ask, "git show HEAD~1", "git show HEAD:README.md")
}

func TestRulesSeeThroughSpelling(t *testing.T) {
	setting := newSetting(t)
	deny, _ := policy.ParseRules(policy.Deny, "test", []string{"exec:rm", "exec:git push --force", "write:docs"})
	p := policy.New(setting.Workspace).With(deny...)
	p.Level = policy.Bypass
	expect(t, setting, p, policy.Deny,
		`\rm x`, `r""m x`, "/bin/rm x", "c=rm; $c x", "$(echo rm) x", "A=1 rm x", "sudo -u me env A=1 nice -n1 rm x", "command -p rm x", "exec rm x",
		"ls | xargs -n1 rm", `find . -exec rm {} \;`, `bash -lc 'ls; rm x'`, `eval "r"m x`, "echo rm x | sh", "trap 'rm x' EXIT", "f() { rm x; }",
		"x=ls; read x; $x", "[[ $(rm x) ]]", "(( $(rm x) ))", "cat <<E\n$(rm x)\nE", "env -S 'rm x'", "watch 'rm x'", `echo "unclosed`, "export A=$(rm x)",
		"git -C . push origin --force", "git push $REMOTE", "git $VERB", "echo x > docs/a", "cp README.md docs/", "sed -i s/a/b/ docs/index.md", "cd docs; touch a",
		"env - /bin/rm x", "time -- rm x", "source <(echo rm x)", "flock lock -c 'rm x'", "su me -c 'rm x'", "ls | xargs -I{} sh -c {}", "hash -p /bin/rm ls",
		"a='b[$(rm x)]'; echo $((a))", "git -c alias.p=push p", `sed -Ei "s/a/$(date)/" docs/a`, "cp -t docs README.md", "sort -o docs/a README.md",
		"find docs -delete", "echo x > $(echo docs/a)")
	expect(t, setting, p, policy.Allow, "echo rm", "rmdir x", "git push origin", `git commit -m "$(date) push --force"`, "python3 docs/build.py", "bash script.sh",
		"make | tail; exit ${PIPESTATUS[0]}", `echo ${h:0:4} ${x^^} "${files[@]}" $((i + 1))`, "env -u A make")
	p.Rules = nil
	expect(t, setting, p, policy.Deny, "echo {} > ${XDG_CONFIG_HOME:-~/.config}/cinch/settings.json", "export D=.cinch; echo {} > $D/settings.json")

	for command, want := range map[string]string{"git config --list": "exec:git config --list", "git stash list -p": "exec:git stash list -p", "git commit -m x": "exec:git commit"} {
		if got := judge(t, setting, policy.New(setting.Workspace), command).Allow; len(got) != 1 || got[0] != want {
			t.Errorf("%s proposes %q", command, got)
		}
	}

	allow, _ := policy.ParseRules(policy.Allow, "test", []string{"exec:go test", "write:out/*.log"})
	p = policy.New(setting.Workspace).With(allow...)
	expect(t, setting, p, policy.Allow, "go test ./...", "cd src && CI=1 timeout 60 go test -run 'A|B' 2>&1 | tail", "go test > out/a.log")
	expect(t, setting, p, policy.Ask, "go testx", "./go test", "go test; go vet", "go test > src/main.go", "GOFLAGS=-exec=x go test", "go test $(make)", "sudo go test", "cd .. && go test")
}

// What the analysis takes for a command's words is what bash makes of them.
func TestWordsAgreeWithBash(t *testing.T) {
	setting := newSetting(t)
	word := seeded.Join([]string{
		"a", "src", "/", ".", "*", "?", "[a-s]", "[!d]", "[", "]", "{", "}", ",", "{1..2}", "{a,.e}", "~", "=", "#", "-", ":", "!",
		`\`, `\\`, `\*`, `\ `, `'`, `"`, `''`, `'*'`, `"\a\$"`, `$'\t'`, "$", "$v", "${v}", `"$v"`, "$e", `"$e"`, "${v%.*}", "${v##* }", "${e:-a*}", "$PWD", "$(pwd)",
	}, 1, 6)
	compared := 0
	seeded.Check(t, func(r *rapid.T) {
		for range 10 {
			command := "v='s*c R*.md'; e=; printf '%s\\0' first " + word.Draw(r, "word")
			a := Analyze(t.Context(), command, setting)
			last := a.Commands[len(a.Commands)-1]
			if judge(t, setting, policy.New(setting.Workspace), command).Decision != policy.Allow || last.Partial {
				continue
			}
			cmd := exec.Command("bash", "-c", command)
			cmd.Dir, cmd.Env = setting.Dir, setting.Env.List(func(_, _ string) bool { return true })
			out, _ := cmd.Output()
			got, want := slices.Sorted(slices.Values(last.Words[2:])), strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
			samePath := func(a, b string) bool { return a == b || strings.Contains(b, "//") && path.Clean(a) == path.Clean(b) }
			if slices.Sort(want); !slices.EqualFunc(got, want, samePath) {
				r.Fatalf("%s\nanalysed as %q\nbash gives  %q", command, got, want)
			}
			compared++
		}
	})
	if compared < 100 {
		t.Errorf("only %d words were compared", compared)
	}
}

func TestLimits(t *testing.T) {
	setting := newSetting(t)
	expect(t, setting, policy.New(setting.Workspace), policy.Ask,
		strings.Repeat("$(", 100_000), strings.Repeat("ls;", 100_000), strings.Repeat("ls|", 100_000)+"ls", strings.Repeat("env ", 10_000)+"ls",
		strings.Repeat("if ls; then ", 50_000), "echo "+strings.Repeat("{1..99}", 9), strings.Repeat("for i in {1..99}; do ", 9)+"ls"+strings.Repeat("; done", 9),
		"x=aaaaaaaa;"+strings.Repeat("x=$x$x$x$x;", 40)+"cat $x", "x='eval $x'; eval $x")
}

// Nothing can be put before a command that hides it.
func FuzzAnalyze(f *testing.F) {
	setting := newSetting(f)
	for _, seed := range []string{"ls -l", "for f in *.md; do cat \"${f%x}\"; done", "sed -n '1p;/[/]/{s/a/b/g}' <(ls) 2>&1", "[[ -f a ]] && cd src", "cat <<E\n$a\nE"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if strings.Contains(command, "grep") || strings.Contains(command, "rg") || strings.Contains(command, "git") {
			return // their analysis runs them
		}
		if judge(t, setting, policy.New(setting.Workspace), command).Decision != policy.Allow {
			return
		}
		if whole := command + "\nrm x"; judge(t, setting, policy.New(setting.Workspace), whole).Decision == policy.Allow {
			t.Errorf("%q is allowed", whole)
		}
	})
}

func BenchmarkVerdict(b *testing.B) {
	setting := newSetting(b)
	p := policy.New(setting.Workspace)
	for _, command := range []string{"ls -la", "go test ./...", "git status --short", "cd src && grep -n main main.go | head -20", "wc -l src/*.go"} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				judge(b, setting, p, command)
			}
		})
	}
}
