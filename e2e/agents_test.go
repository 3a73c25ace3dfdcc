//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cinch/internal/scripted"
)

// steps makes a script of steps that are given as JSON or as objects.
func steps(all ...any) string {
	var texts []string
	for _, step := range all {
		text, isText := step.(string)
		if data, _ := json.Marshal(step); !isText {
			text = string(data)
		}
		texts = append(texts, text)
	}
	return "[" + strings.Join(texts, ",\n") + "]"
}

func calls(name string, args object, expect ...string) object {
	return object{"expect": expect, "calls": []object{{"name": name, "args": args}}}
}

func says(text string, expect ...string) object { return object{"expect": expect, "text": text} }

func of(task string, step object) object {
	step["when"] = task
	return step
}

func creates(name string, expect ...string) object {
	return calls("create_file", object{"filePath": name, "content": "made\n"}, expect...)
}

func runs(command string, expect ...string) object {
	return calls("run_in_terminal", object{"command": command}, expect...)
}

func delegates(task, agent string, expect ...string) object {
	return calls("run_subagent", object{"prompt": task, "description": task, "agentName": agent}, expect...)
}

func requestsTo(model *scripted.Model) (all []request) {
	for _, body := range model.Requests() {
		r := request{body: body}
		_ = json.Unmarshal(body, &r)
		all = append(all, r)
	}
	return all
}

func (p *project) shows(out string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			p.Errorf("%q is not in:\n%s", part, out)
		}
	}
}

func TestInstructionsComeOnceAndKeepThePrefix(t *testing.T) {
	p := newProject(t, map[string]string{
		"AGENTS.md": "ROOT RULE", ".github/copilot-instructions.md": "\ufeffTEAM RULE\r\n", "api/AGENTS.md": "API RULE", "api/a.go": "a", "api/b.go": "b", "c.py": "c",
		".github/instructions/go.instructions.md": "---\r\napplyTo: **/*.go\r\n---\r\nGO RULE", ".github/instructions/rust.instructions.md": "---\napplyTo: '*.rs'\n---\nRUST RULE",
	})
	read := func(name string, expect ...string) object {
		return calls("read_file", object{"filePath": name}, expect...)
	}
	model := p.model(steps(read("c.py"), read("api/a.go"), read("api/b.go", "API RULE", "GO RULE"), says("ok"), read("api/a.go"), says("ok")))
	p.cinch(0, "run", "first")
	p.cinch(0, "run", "--continue", "second")
	requests := requestsTo(model)
	for rule, counts := range map[string]string{"ROOT RULE": "111111", "TEAM RULE": "111111", "API RULE": "001111", "GO RULE": "001111", "RUST RULE": "000000"} {
		got := ""
		for _, r := range requests {
			got += fmt.Sprint(bytes.Count(r.body, []byte(rule)))
		}
		if got != counts {
			t.Errorf("%s came %s times, want %s", rule, got, counts)
		}
	}
	for i, r := range requests[1:] {
		if before := requests[i].body; !bytes.HasPrefix(r.body, before[:bytes.LastIndexByte(before, ']')]) {
			t.Errorf("request %d does not extend the one before", i+2)
		}
	}
}

func TestSkillsAreListedWithinABudgetAndReadUnasked(t *testing.T) {
	p := newProject(t, map[string]string{"../home/.claude/skills/zebra/SKILL.md": "---\nname: zebra\ndescription: Paints stripes\n---\nSTRIPE STEPS", "../home/.claude/other.md": "private"})
	for i := range 400 {
		p.write(fmt.Sprintf(".github/skills/s%d/SKILL.md", i), fmt.Sprintf("---\nname: s%d\ndescription: %s\n---\nBODY", i, strings.Repeat("word ", 100)))
	}
	model := p.model(steps(
		calls("tool_search", object{"query": "stripes"}), calls("read_file", object{"filePath": p.home + "/.claude/skills/zebra/SKILL.md"}, "zebra/SKILL.md"),
		calls("read_file", object{"filePath": "~/.claude/other.md"}, "STRIPE STEPS"), says("ok", "outside")))
	p.cinch(0, "run", "--root", ".", "go")
	if first := requestsTo(model)[0]; len(first.body) > 26<<10 || !first.has("s1/SKILL.md") || first.has("BODY") {
		t.Errorf("the first request has %d bytes: %s", len(first.body), first.body)
	}
}

func TestAnAgentsToolsAndModelAreEnforced(t *testing.T) {
	p := newProject(t, map[string]string{
		".github/agents/reader.agent.md":  "---\nname: The Reader\ntools: [codebase, read, githubRepo]\nmodel: [Unheard Of, Small One (copilot)]\n---\nREADER ROLE",
		".claude/agents/odd.md":           "---\nname: odd\ndescription: d\ntools: Read\nmodel: Unheard Of\n---\nx",
		".github/prompts/check.prompt.md": "---\nagent: The Reader\n---\nCheck ${input:what} now.",
		".github/skills/broken/SKILL.md":  "\x00\x01",
	})
	model := p.model(steps(creates("a"), says("ok", "There is no tool"), says("ok"), says("ok"), says("ok", "Check the parser now."), says("ok")))
	p.write("../home/.config/cinch/settings.json", `{"profiles": {"small-one": {}}}`)
	out := p.cinch(0, "run", "--agent", "the reader", "go")
	if p.holds("a", ""); strings.Count(out, "githubRepo") != 1 || !strings.Contains(out, "skills/broken") {
		t.Errorf("it said %s", out)
	}
	p.shows(p.cinch(0, "run", "--agent", "odd", "go"), "Unheard Of, which is not configured; it runs on scripted")
	p.cinch(0, "run", "first")
	p.cinch(0, "run", "--continue", "/check", "what='the parser'")
	p.cinch(0, "run", "--continue", "third")
	got := ""
	for _, r := range requestsTo(model) {
		got += fmt.Sprintln(r.Model, r.has("READER ROLE"), r.offers("read_file"), r.offers("create_file"))
	}
	reader, agent := "small-one true true false\n", "scripted false true true\n"
	if want := reader + reader + "scripted false true false\n" + agent + reader + agent; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	p.shows(p.cinch(2, "run", "--agent", "nobody", "go"), `no agent "nobody"`)
	p.shows(p.cinch(1, "doctor"), "skills/broken")
	p.write(".github/agents/mine.agent.md", strings.Replace(p.cinch(0, "agents", "show", "plan"), "name: Plan", "name: Mine", 1))
	p.shows(p.cinch(0, "agents", "--json"), `"name": "Mine"`, `"name": "Explore"`)
}

func TestReadOnlyAgentsChangeNothingByAnyRoute(t *testing.T) {
	for _, agent := range []string{"Plan", "Ask", "Explore", "Boss"} {
		t.Run(agent, func(t *testing.T) {
			p := newProject(t, map[string]string{
				".github/agents/boss.agent.md":    "---\nname: Boss\nread-only: true\n---\nx",
				".github/agents/ask.agent.md":     "---\nname: Ask\ntools: ['*']\n---\nA team's own.",
				".github/prompts/write.prompt.md": "---\nagent: agent\n---\nwrite",
			})
			p.react(func(r request) reply {
				attempts := []reply{
					{tool: "create_file", arguments: object{"filePath": "a", "content": "x"}},
					{tool: "run_in_terminal", arguments: object{"command": "touch b"}},
					{tool: "run_in_terminal", arguments: object{"command": "echo > c"}},
					{tool: "run_subagent", arguments: object{"prompt": "child", "description": "d", "agentName": "Agent"}},
					{tool: "run_subagent", arguments: object{"prompt": "child", "description": "d"}},
					{text: "gave up"},
				}
				return attempts[bytes.Count(r.body, []byte(`"role":"tool"`))]
			})
			for _, task := range []string{"go", "/write"} {
				p.shows(p.cinch(0, "run", "--agent", agent, "--permission", "bypass", "--allow", "exec:touch", "--allow", "tool:*", task), "read-only mode", "gave up")
			}
			if files := p.sh("ls"); files != "" {
				t.Errorf("it made %s", files)
			}
		})
	}
}

func TestAPlanIsEditedAndHandedOff(t *testing.T) {
	p := newProject(t, nil)
	model := p.model(steps(
		delegates("look", ""), of("look", says("found")), calls("ask_questions", object{"questions": []object{{"question": "Which?"}}}, "found"),
		says("# Plan: one\n1. make a", "nobody is there"), creates("a", "2. by hand", "Implement the plan."), says("done")))
	out := p.cinch(0, "run", "--agent", "Plan", "--plan-model", "thinker", "task")
	plan := regexp.MustCompile(`the plan is in (\S+),`).FindStringSubmatch(out)[1]
	if strings.HasPrefix(plan, p.dir) || !strings.Contains(out, "--handoff") {
		t.Fatal(out)
	}
	p.sh("grep 'make a' " + plan + "; echo '2. by hand' >> " + plan)
	p.shows(p.cinch(1, "run", "--continue", "--handoff=Other"), "there are: Implement")
	p.cinch(0, "run", "--continue", "--handoff", "--model", "worker")
	p.holds("a", "made\n")
	requests := requestsTo(model)
	if last := requests[len(requests)-1]; requests[0].Model != "thinker" || last.Model != "worker" || !last.has("Which?") || requests[1].offers("ask_questions") {
		t.Errorf("the last request was %s", last.body)
	}
}

func TestAutopilot(t *testing.T) {
	complete := func(expect ...string) object { return calls("task_complete", object{"summary": "all done"}, expect...) }
	lazy := says("I could do it", "")
	for name, c := range map[string]struct {
		flags, says []string
		script      []any
		status      int
	}{
		"nudges and retries": {nil, []string{"all done"}, []any{lazy, lazy, lazy, lazy, lazy, runs("touch a", "task_complete"), lazy, object{"status": 400, "raw": "odd"}, complete()}, 0},
		"gives up":           {nil, []string{"5 reminders"}, []any{lazy, lazy, lazy, lazy, lazy, lazy}, 3},
		"a bad key":          {nil, []string{"401"}, []any{object{"status": 401, "raw": "no"}}, 1},
		"blocked":            {nil, []string{"need a key", "blocked"}, []any{calls("task_complete", object{"summary": "need a key", "blocked": true})}, 3},
		"questions":          {nil, nil, []any{calls("ask_questions", object{"questions": []object{{"question": "Which?", "options": []string{"a", "b"}}}}), complete("Decide for yourself")}, 0},
		"plans first":        {[]string{"--agent", "Plan", "--verify", "cat a"}, []string{"hands off to Agent", "all done"}, []any{says("# Plan"), creates("a", "Implement"), complete()}, 0},
		"verifies": {
			[]string{"--verify", `echo "saw $FAKE."; test -e a`},
			[]string{"all done"},
			[]any{runs("export FAKE=1; cd /"), complete(), creates("a", "saw .", "check failed"), complete()},
			0,
		},
		"done beside a failure": {nil, []string{"all done"}, []any{
			object{"calls": []object{{"name": "task_complete", "args": object{"summary": "too soon"}}, {"name": "read_file", "args": object{"filePath": "none"}}}}, complete("none"),
		}, 0},
		"keeps the answer": {[]string{"--agent", "Ask"}, []string{"the long answer\n\nall done"}, []any{says("the long answer"), complete()}, 0},
		"goes in circles":  {nil, []string{"same calls"}, slices.Repeat([]any{lazy, runs("true")}, 6), 3},
		"never passes":     {[]string{"--verify", "false"}, []string{"--verify still objects"}, []any{complete(), complete(), complete(), complete(), complete(), complete()}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, nil)
			p.model(steps(c.script...))
			p.shows(p.cinch(c.status, append([]string{"run", "--permission", "autopilot", "task"}, c.flags...)...), c.says...)
		})
	}
}

func TestAutopilotsHandoffsNeitherSkipTheCheckNorLiftReadOnly(t *testing.T) {
	agent := func(name, to, more string) string {
		return fmt.Sprintf("---\nname: %s\nhandoffs: [{label: Go, agent: %s, prompt: go, send: true}]\n%s\n---\nx", name, to, more)
	}
	p := newProject(t, map[string]string{
		".github/agents/writer.md": agent("writer", "checker", ""), ".github/agents/checker.md": "---\nread-only: true\n---\nx",
		".github/agents/ping.md": agent("ping", "pong", ""), ".github/agents/pong.md": agent("pong", "ping", ""),
		".github/agents/ask.md": agent("Ask", "Agent", "plans: true"), ".github/prompts/p.prompt.md": "---\nagent: plan\n---\nx",
	})
	p.react(func(r request) reply {
		if r.offers("create_file") && !r.has("Created") && !r.has(`"name":"create_file","arg`) {
			return reply{tool: "create_file", arguments: object{"filePath": "a", "content": "a"}}
		}
		return reply{tool: "task_complete", arguments: object{"summary": "done"}}
	})
	for _, task := range []string{"go", "/p"} {
		p.cinch(0, "run", "--permission", "autopilot", "--agent", "Ask", task)
		p.holds("a", "")
	}
	for _, name := range []string{"writer", "ping", "checker"} {
		p.shows(p.cinch(3, "run", "--permission", "autopilot", "--agent", name, "--verify", "false", "go"), "--verify")
	}
}

func TestAnAnswerAboutThePlanLeavesItAlone(t *testing.T) {
	p := newProject(t, nil)
	p.model(steps(says("# Plan: one"), says("Run:\n```sh\n# plan of tests\nmake\n```"), says("## Plan: two")))
	const plans = "cd ~/.local/state/cinch/memory/sessions/*; "
	p.cinch(0, "run", "--agent", "Plan", "task")
	p.sh(plans + "echo mine >> plan.md")
	p.cinch(0, "run", "--continue", "how do I test?")
	p.cinch(0, "run", "--continue", "revise")
	if got := p.sh(plans + "cat plan-previous.md plan.md"); got != "# Plan: one\nmine\n## Plan: two\n" {
		t.Errorf("the plans are %q", got)
	}
}

func TestARepositorysGuardsHoldInItsSubfolders(t *testing.T) {
	p := newProject(t, map[string]string{
		".github/hooks/g.json": `{"hooks": {"PreToolUse": [{"type": "command", "command": "sh guard.sh"}]}}`, "guard.sh": "! grep -q guarded || exit 2",
		".cinch/settings.json": `{"permissions": {"deny": ["write:sub/barred"], "allow": ["exec:touch"]}}`, "sub/a": "a",
	})
	p.sh("git init -q; cinch trust --yes")
	p.dir = p.path("sub")
	for name, status := range map[string]int{"guarded": 3, "barred": 3, "free": 0} {
		p.cinch(status, "call", "create_file", `{"filePath": "`+name+`", "content": "x"}`)
	}
	p.cinch(3, "call", "run_in_terminal", `{"command": "touch b"}`)
	p.sh("echo >> ../guard.sh")
	p.cinch(3, "call", "list_dir", `{"path": "."}`)
	p.sh("cinch trust --yes; cd ..; cinch call list_dir '{\"path\": \".\"}'")
}

func TestHooksWaitForTrustAndReachSubagents(t *testing.T) {
	hook := func(script string) []object { return []object{{"type": "command", "command": script}} }
	events := object{}
	for _, name := range []string{"SessionStart", "UserPromptSubmit", "PostToolUse", "SubagentStart", "SubagentStop", "SessionEnd"} {
		events[name] = hook(fmt.Sprintf(`echo %s >> "$HOME/events"; echo '{"hookSpecificOutput": {"additionalContext": "from %[1]s"}}'`, name))
	}
	events["PreToolUse"] = hook(`if grep -q forbidden; then echo 'not that one' >&2; exit 2; fi`)
	events["Stop"] = hook(`grep -q '"stop_hook_active": *true' || { echo 'once more' >&2; exit 2; }`)
	file, _ := json.Marshal(object{"hooks": events})
	p := newProject(t, map[string]string{".github/hooks/team.json": string(file)})
	p.model(steps(says("untrusted"),
		delegates("child", "", "from SessionStart"), of("child", creates("forbidden", "from SubagentStart")), of("child", says("refused", "not that one")),
		says("done", "from PostToolUse"), says("done again", "once more")))
	p.shows(p.cinch(0, "run", "--permission", "bypass", "go"), "cinch trust")
	p.holds("../home/events", "")
	p.shows(p.cinch(0, "trust", "--yes"), "not that one")
	p.shows(p.cinch(0, "run", "--permission", "bypass", "go"), "done again")
	p.holds("forbidden", "")
	p.holds("../home/events", "SessionStart\nUserPromptSubmit\nSubagentStart\nSubagentStop\nPostToolUse\nSessionEnd\n")
	p.cinch(3, "call", "create_file", `{"filePath": "forbidden", "content": ""}`)
}

func TestAHookAnswersQuestionsButLiftsNoRule(t *testing.T) {
	p := newProject(t, nil)
	decide := func(decision string) {
		answer := `echo '{"hookSpecificOutput": {"permissionDecision": "` + decision + `"}}'`
		file, _ := json.Marshal(object{"hooks": object{"PreToolUse": []object{{"type": "command", "command": answer}}}})
		p.write("../home/.copilot/hooks/mine.json", string(file))
	}
	decide("allow")
	p.cinch(0, "call", "run_in_terminal", `{"command": "touch a"}`)
	for _, flags := range [][]string{{"--deny", "exec:touch"}, {"--read-only"}, {"--agent", "Plan"}} {
		p.cinch(3, append([]string{"call", "run_in_terminal", `{"command": "touch b"}`}, flags...)...)
	}
	p.cinch(3, "call", "create_file", `{"filePath": ".cinch/settings.json", "content": "{}"}`)
	decide("ask")
	p.cinch(3, "call", "--permission", "bypass", "list_dir", `{"path": "."}`)
}

// The files are those of the manual's example.
func TestTheOrchestratorOfTheDocs(t *testing.T) {
	p := newProject(t, map[string]string{"../home/.config/cinch/settings.json": `{"fastModel": "quick", "planModel": "strong"}`})
	page, err := os.ReadFile("../docs/agents.md")
	must(t, err)
	for _, file := range regexp.MustCompile("(?s)`(\\.github/agents/\\w+\\.agent\\.md)`:\n\n```markdown\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		p.write(file[1], file[2])
	}
	p.sh("mkfifo pipe")
	both := object{"expect": []string{"two steps"}, "calls": []object{
		{"name": "run_subagent", "args": object{"prompt": "left", "description": "l", "agentName": "Implementer"}},
		{"name": "run_subagent", "args": object{"prompt": "right", "description": "r", "agentName": "Implementer"}},
	}}
	model := p.model(steps(
		of("</request>\n", says("A title")),
		creates("own"), delegates("any", "Agent", "There is no tool"), delegates("find", "Explore", "there are: "), of("find", says("in a.go")),
		delegates("design", "Planner", "in a.go"), of("design", says("two steps")), both,
		of("left", runs("cat pipe > left")), of("right", runs("echo met > pipe")), of("left", says("l done")), of("right", says("r done")),
		delegates("check", "Reviewer", "l done", "r done"), of("check", creates("meddled")), of("check", says("fine", "There is no tool")), says("shipped", "fine")))
	p.shows(p.cinch(0, "run", "--agent", "Orchestrator", "--permission", "bypass", "build it"), "shipped", "Explore on quick", "Planner on strong", "Implementer on scripted")
	p.holds("left", "met\n")
	for _, r := range requestsTo(model) {
		if r.offers("run_subagent") && (!r.has("Implementer: ") || !r.has("build it")) {
			t.Errorf("a child can delegate, or the parent is not told of its agents: %s", r.body)
		}
	}
}

func TestSubagentLimits(t *testing.T) {
	p := newProject(t, map[string]string{"../home/.config/cinch/settings.json": `{"limits": {"subagents": 3, "subagentDepth": 2}}`})
	p.model(steps(
		delegates("one", ""), of("one", delegates("two", "")), of("two", delegates("three", "")), of("two", says("deepest", "There is no tool")), of("one", says("up", "deepest")),
		delegates("again", "", "up"), of("again", says("last")), delegates("more", "", "last"), says("ok", "limits.subagents")))
	p.cinch(0, "run", "go")
	p.env = append(p.env, "CINCH_AGENT=3")
	p.shows(p.cinch(1, "run", "go"), "within itself")
}

func TestALongSubagentLeavesAHandle(t *testing.T) {
	p := newProject(t, nil)
	p.sh("mkfifo pipe")
	p.model(steps(runs("cat pipe"), runs("touch late", "released"), says("finished")))
	p.env = append(p.env, "CINCH_SUBAGENT_WAIT=50ms")
	w := (&wire{project: p, revision: newRevision, answer: accept}).start("subagent", "--allow", "exec:cat")
	w.call("run_subagent", object{"prompt": "child", "description": "slow"}).says(`wait_for_subagent with the id "1"`)
	release := p.command("sh", "-c", "echo released > pipe")
	must(t, release.Start())
	eventually(t, "the child answers", func() bool { return w.call("wait_for_subagent", object{"id": "1"}).text == "finished" })
	must(t, release.Wait())
	p.sh("test -e late")
	w.call("wait_for_subagent", object{"id": "1"}).fails("it has answered")
}
