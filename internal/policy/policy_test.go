package policy

import (
	"strings"
	"testing"

	"cinch/internal/effect"
	"cinch/internal/workspace"
)

var ws = workspace.Workspace{Dir: "/w/project", Roots: []string{"/w/project"}}

// effectOf reads "KIND SUBJECT". No command is read-only but ls.
func effectOf(text string) effect.Effect {
	kind, subject, _ := strings.Cut(text, " ")
	e := effect.Effect{Kind: effect.Kind(kind), URL: subject, Path: ws.Locate(ws.Dir, subject).Real}
	if e.Kind == effect.Exec {
		e.Script = &effect.Script{Text: subject, Commands: []effect.Command{{Text: subject, Words: strings.Fields(subject), ReadOnly: subject == "ls"}}}
	}
	return e
}

// policyOf reads "DECISION RULE" items, and the names of levels and modes.
func policyOf(t *testing.T, text string) Policy {
	p := New(ws)
	for item := range strings.SplitSeq(text, "; ") {
		switch decision, rule, isRule := strings.Cut(item, " "); {
		case isRule:
			rules, err := ParseRules(Decision(decision), "test", []string{rule})
			if err != nil {
				t.Fatal(err)
			}
			p = p.With(rules...)
		case item == "read-only":
			p.ReadOnly = true
		case item != "":
			p.Level = Level(item)
		}
	}
	return p
}

func TestJudge(t *testing.T) {
	t.Setenv("HOME", "/w/home")
	t.Setenv("XDG_CONFIG_HOME", "")
	for _, c := range []struct {
		policy, effect string
		want           Decision
	}{
		{"", "read src/a.go", Allow},
		{"", "read .env.example", Allow},
		{"", "read keys/id_ed25519.pub", Allow},
		{"", "read keys/id_ed25519", Ask},
		{"", "write Cargo.lock", Ask},
		{"", "network https://example.invalid/", Ask},
		{"", "opaque", Ask},
		{"", "delegate", Allow},

		{"allow write:**; ask write:docs; deny write:docs/a.md", "write package.json", Allow},
		{"allow write:**; ask write:docs; deny write:docs/a.md", "write docs/b.md", Ask},
		{"allow write:**; ask write:docs; deny write:docs/a.md", "write docs/a.md", Deny},
		{"allow write:**", "write ../other/a", Ask},
		{"allow write:../other", "write ../other/a", Allow},
		{"allow read:~/notes/*.md", "read /w/home/notes/a.md", Allow},
		{"allow read:.env", "read sub/.env", Ask},
		{"deny read:*.CSV", "read data/a.csv", Deny},
		{"deny read:*.csv", "read /elsewhere/a.csv", Deny},
		{"deny read:./a.csv", "read data/a.csv", Allow},
		{"deny read:project", "read a.go", Allow},
		{"deny read:app/[id]/page.tsx", "read app/[id]/page.tsx", Deny},
		{"deny read:secret", "write secret/a", Deny},
		{"deny write:secret", "read secret/a", Allow},
		{"allow network:*.example.invalid", "network https://API.example.invalid:8/x", Allow},
		{"allow network:example.invalid", "network https://example.invalid@other.invalid/", Ask},
		{"deny tool:the_*", "read a", Deny},
		{"deny exec:rm -rf", "exec rm x -f -r", Deny},
		{"deny exec:rm -rf; bypass", "exec rm -f x", Allow},

		{"ask exec:make; bypass", "exec make", Allow},
		{"ask exec:make; client", "exec make", Ask},
		{"allow write:/**", "write /w/home/.config/cinch/settings.json", Ask},
		{"bypass", "write .cinch/settings.json", Deny},
		{"read-only; bypass", "write a", Deny},
		{"read-only; client", "exec make", Deny},
		{"read-only", "opaque", Deny},
		{"read-only; allow exec:make", "exec make", Allow},
	} {
		if v := policyOf(t, c.policy).Judge("the_tool", []effect.Effect{effectOf(c.effect)}); v.Decision != c.want {
			t.Errorf("%s under %q: got %s (%s), want %s", c.effect, c.policy, v.Decision, v.Grounds(), c.want)
		}
	}
}

func TestProposedRulesAllowTheCall(t *testing.T) {
	quoted := effectOf("exec python3")
	quoted.Script.Commands[0].Words = []string{"python3", "-c", `print("a b", '*')`, "", "x*"}
	for want, e := range map[string]effect.Effect{
		"exec:go test":       effectOf("exec go test -run A ./..."),
		"exec:npm run build": effectOf("exec npm run build -- --watch"),
		"exec:rm -rf build":  effectOf("exec rm -rf build"),
		`write:a\[1\].lock`:  effectOf("write a[1].lock"),
		"read:/etc/hosts":    effectOf("read /etc/hosts"),
		"network:a.test:81":  effectOf("network http://a.test:81/x"),
		"tool:the_tool":      effectOf("opaque"),

		`exec:python3 -c "print(\"a b\", '*')" "" "x*"`: quoted,
	} {
		v := New(ws).Judge("the_tool", []effect.Effect{e})
		rules, err := ParseRules(Allow, "test", v.Allow)
		if strings.Join(v.Allow, "") != want || err != nil || New(ws).With(rules...).Judge("the_tool", []effect.Effect{e}).Decision != Allow {
			t.Errorf("got %q (%v), want %q, and that it allows the call", v.Allow, err, want)
		}
	}
}

func TestVSCodeSettings(t *testing.T) {
	yes, no := func(key string) Approval { return Approval{key, Allow, false} }, func(key string) Approval { return Approval{key, Ask, false} }
	terminal := func(entries ...Approval) AutoApprove { return AutoApprove{Terminal: entries} }
	edits := func(entries ...Approval) AutoApprove { return AutoApprove{Edits: entries} }
	for _, c := range []struct {
		settings AutoApprove
		effect   string
		want     Decision
	}{
		{terminal(yes("npm test")), "exec npm test -- a", Allow},
		{terminal(yes("npm test")), "exec npm tests", Ask},
		{terminal(yes(`bin\test.sh`)), "exec ./bin/test.sh", Allow},
		{terminal(yes(`/^(\w)\1(?!x)/i`)), "exec Aa", Allow},
		{terminal(yes("/(/")), "exec make", Ask},
		{terminal(yes("make"), no("/deploy/")), "exec make deploy", Ask},
		{terminal(yes("/.*/")), "exec rm x", Ask},
		{terminal(yes("/.*/"), Approval{Key: "rm"}), "exec rm x", Allow},
		{terminal(yes("rm")), "exec rm x", Allow},
		{terminal(yes("/.*/")), "exec A=1", Ask},
		{terminal(Approval{"/^make a$/", Allow, true}), "exec make a", Allow},
		{terminal(no("ls")), "exec ls", Ask},
		{terminal(Approval{Key: "ls"}), "exec ls", Ask},
		{AutoApprove{NoDefaults: true}, "exec ls", Ask},
		{AutoApprove{Disabled: true, Terminal: []Approval{yes("make")}}, "exec make", Ask},

		{edits(no("**/*.md"), yes("docs/**")), "write docs/a.md", Allow},
		{edits(yes("docs/**"), no("**/*.md")), "write docs/a.md", Ask},
		{edits(yes("src/**"), no("**/*")), "write src/a.go", Allow},
		{edits(yes("src/**"), no("**/*")), "write a.go", Ask},
		{edits(yes("**/package.json")), "write package.json", Allow},
		{edits(yes("**/*")), "write package.json", Ask},
		{edits(yes("**/*.json")), "write .mcp.json", Ask},
		{edits(yes("/**")), "write ../a", Ask},
	} {
		p := New(ws)
		p.VSCode = []AutoApprove{c.settings}
		if v := p.Judge("the_tool", []effect.Effect{effectOf(c.effect)}); v.Decision != c.want {
			t.Errorf("%s under %+v: got %s (%s), want %s", c.effect, c.settings, v.Decision, v.Grounds(), c.want)
		}
	}
}
