package hooks

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/policy"
	"cinch/internal/seeded"
)

// A spelling is where, and under which event name, a hook is in some dialect.
type spelling struct{ file, event string }

var (
	ofVSCode  = spelling{teamFile, "PreToolUse"}
	ofCopilot = spelling{teamFile, "preToolUse"}
	ofClaude  = spelling{claudeFile, "PreToolUse"}
)

func printing(output string) string { return "cat <<'END'\n" + output + "\nEND" }

const patch = `{"input":"*** Begin Patch\n*** Update File: a.go\n*** Move to: b.go\n@@\n x\n-y\n+z\n*** Add File: c.md\n+new\n*** Delete File: .env\n*** End Patch"}`

func TestInput(t *testing.T) {
	command := callOf(PreToolUse, "run_in_terminal", `{"command":"a && $(b) > $cwd","isBackground":true}`)
	foreign := callOf(PreToolUse, "mcp_db_get", `{"filePath":"a","id":12345678901234567890}`)
	foreign.Server, foreign.OwnName, foreign.AgentID, foreign.AgentName = "db", "get", "1", "Explore"
	done := callOf(PostToolUse, "run_in_terminal", `{}`)
	done.Text = "$log"
	edits := `{"replacements":"[{\"filePath\":\"a\",\"oldString\":\"1\",\"newString\":\"2\"},{\"filePath\":\"a\",\"oldString\":\"3\",\"newString\":\"4\"}]"}`
	for _, c := range []struct {
		spelling
		event Event
		// want has a part of each run's input.
		want []string
	}{
		{ofVSCode, command, []string{`Z","tool_input":{"command":"a && $(b) > $cwd","isBackground":true},"tool_name":"run_in_terminal","tool_use_id":"c","transcript_path":"/log"}`}},
		{ofClaude, command, []string{`{"cwd":"WS","hook_event_name":"PreToolUse","session_id":"s","tool_input":{"command":"a && $(b) > $cwd","run_in_background":true},"tool_name":"Bash",`}},
		{ofCopilot, listing, []string{`"toolArgs":"{\"command\":\"ls\"}","toolCallId":"c","toolInput":{"command":"ls"},"toolName":"bash"}`}},
		{ofClaude, foreign, []string{`"tool_input":{"filePath":"a","id":12345678901234567890},"tool_name":"mcp__db__get"`}},
		{ofClaude, foreign, []string{`{"agent_id":"1","agent_type":"Explore",`}},
		{ofCopilot, foreign, []string{`"toolName":"db-get"`}},
		{ofClaude, callOf(PreToolUse, "read_file", `{"filePath":"a/../b","file_path":"decoy","startLine":3,"endLine":"4"}`), []string{`{"file_path":"WS/b","limit":2,"offset":3}`}},
		{ofClaude, callOf(PreToolUse, "multi_replace_string_in_file", edits), []string{`{"file_path":"WS/a","new_string":"2","old_string":"1"},"tool_name":"Edit"`, `"new_string":"4"`}},
		{spelling{claudeFile, "PostToolUse"}, callOf(PostToolUse, "multi_replace_string_in_file", edits), []string{`"new_string":"2\n4"`}},
		{ofVSCode, callOf(PreToolUse, "multi_replace_string_in_file", edits), []string{`{"replacements":[{"filePath":"WS/a",`}},
		{ofClaude, callOf(PreToolUse, "apply_patch", patch), []string{
			`{"file_path":"WS/a.go",`, `{"content":"x\nz\n","file_path":"WS/b.go"},"tool_name":"Write"`, `{"content":"new\n","file_path":"WS/c.md"}`, `"WS/.env"`,
		}},
		{ofCopilot, callOf(PreToolUse, "fetch_webpage", `{"urls":["u","v"]}`), []string{`"url":"u"},"toolName":"web_fetch"`, `"url":"v"`}},
		{ofClaude, callOf(PreToolUse, "apply_patch", `{not JSON`), []string{`"tool_input":{},"tool_name":"apply_patch"`}},
		{spelling{claudeFile, "PostToolUse"}, done, []string{`"tool_response":{"interrupted":false,"stderr":"","stdout":"$log"}`}},
		{spelling{teamFile, "postToolUse"}, done, []string{`"toolResult":{"resultType":"success","textResultForLlm":"$log"}`}},
		{spelling{claudeFile, "SessionStart"}, Event{Kind: SessionStart, Cause: "new"}, []string{`"source":"startup"`}},
		{spelling{teamFile, "sessionEnd"}, Event{Kind: SessionEnd, Cause: "done"}, []string{`"reason":"complete"`}},
		{spelling{teamFile, "userPromptSubmitted"}, Event{Kind: UserPromptSubmit, Text: "a\n'b"}, []string{`"prompt":"a\n'b"`}},
		{spelling{teamFile, "agentStop"}, Event{Kind: Stop, IsRepeated: true}, []string{`"stop_hook_active":true`}},
	} {
		p := newProject(t)
		p.with(c.file, c.spelling.event, object{"command": "cat >> in.log"}).Fire(t.Context(), c.event)
		got := slices.Collect(strings.Lines(strings.ReplaceAll(p.read("in.log"), p.ws.Dir, "WS")))
		if !slices.EqualFunc(got, c.want, strings.Contains) {
			t.Errorf("%v:\n%s\nwant %s", c.spelling, got, c.want)
		}
	}
}

func TestEveryEventRunsInEveryDialect(t *testing.T) {
	for _, kind := range kinds {
		for _, s := range []spelling{{teamFile, string(kind)}, {claudeFile, string(kind)}, {teamFile, strings.ToLower(string(kind[:1])) + string(kind[1:])}} {
			p := newProject(t)
			e := callOf(kind, "read_file", `{"filePath":"a"}`)
			o := p.with(s.file, s.event, object{"command": "cat > in.log; echo no >&2; exit 2"}).Fire(t.Context(), e)
			if input := p.read("in.log"); !strings.Contains(input, `"cwd"`) || strings.Contains(input, "null") {
				t.Errorf("%v has the input %s", s, input)
			}
			if isBlocked := o.Decision == policy.Deny && o.Reason == "no"; isBlocked != kind.canBeBlocked() || isBlocked == (o.Notices != nil) {
				t.Errorf("%v: %+v", s, o)
			}
		}
	}
}

func TestAnswers(t *testing.T) {
	specific := func(fields string) string { return printing(`{"hookSpecificOutput": {` + fields + `}}`) }
	for _, c := range []struct {
		spelling
		command string
		want    Outcome
		notice  string
	}{
		{ofCopilot, "echo threat; exit 1", Outcome{Decision: policy.Deny, Reason: "threat"}, ""},
		{ofVSCode, "echo slip >&2; exit 1", Outcome{}, "team.json:1 ended with status 1: slip"},
		{ofClaude, "exit 1", Outcome{}, "status 1"},
		{ofClaude, printing(`{"decision":"block","reason":"r"}`) + "\nexit 1", Outcome{Decision: policy.Deny, Reason: "r"}, ""},
		{ofClaude, printing(`{"decision":"approve"}`) + "\nexit 1", Outcome{}, "status 1"},
		{ofClaude, specific(`"permissionDecision":"ask","permissionDecisionReason":"r","additionalContext":"c"`), Outcome{Decision: policy.Ask, Reason: "r", Context: "c"}, ""},
		{ofVSCode, specific(`"hookEventName":"Stop","permissionDecision":"allow"`), Outcome{}, ""},
		{ofVSCode, specific(`"permissionDecision":"no"`), Outcome{}, `the decision "no"`},
		{ofCopilot, printing("\uFEFF" + `{"type":"progress"}` + "\n" + `{"permissionDecision":"allow","permissionDecisionReason":"r"}`), Outcome{Decision: policy.Allow, Reason: "r"}, ""},
		{ofCopilot, printing("checking\n" + `{"permissionDecision":"deny","permissionDecisionReason":"r","additionalContext":5}`), Outcome{Decision: policy.Deny, Reason: "r"}, ""},
		{ofCopilot, printing("echoed:\n" + `{"permissionDecision":"allow","modifiedArgs":{"command":"x"}}`), Outcome{}, ""},
		{ofCopilot, printing(`{"permissionDecision":"deny","permissionDecisionReason":"a "b""}`), Outcome{Decision: policy.Ask, Reason: "it printed JSON that is not valid"}, "not valid"},
		{ofClaude, printing(`{"continue":false,"stopReason":"r","systemMessage":"m"}`), Outcome{Decision: policy.Deny, Reason: "r", Halt: "r"}, "says: m"},
		{ofClaude, "echo plain", Outcome{}, ""},
		{ofClaude, "head -c 5000000 /dev/zero", Outcome{Decision: policy.Ask, Reason: "it printed more than 4 MiB"}, "4 MiB"},
		{spelling{claudeFile, "SessionStart"}, "echo '[plain]'", Outcome{Context: "[plain]"}, ""},
		{spelling{teamFile, "SessionStart"}, "echo plain", Outcome{}, ""},
		{spelling{teamFile, "userPromptSubmit"}, "echo threat; exit 1", Outcome{Decision: policy.Deny, Reason: "threat"}, ""},
		{spelling{teamFile, "userPromptSubmit"}, "exit 127", Outcome{}, "status 127"},
		{spelling{teamFile, "Stop"}, specific(`"decision":"block","reason":"r"`), Outcome{Decision: policy.Deny, Reason: "r"}, ""},
		{spelling{claudeFile, "Stop"}, printing(`{"decision":"approve"}`), Outcome{}, ""},
		{spelling{claudeFile, "PostToolUse"}, specific(`"updatedToolOutput":"x"`), Outcome{}, "leaves as it is"},
		{spelling{claudeFile, "PermissionRequest"}, specific(`"decision":{"behavior":"deny","message":"r","interrupt":true}`), Outcome{Decision: policy.Deny, Reason: "r", Halt: "r"}, ""},
		{spelling{teamFile, "permissionRequest"}, printing(`{"behavior":"allow","message":"r"}`), Outcome{Decision: policy.Allow, Reason: "r"}, ""},
	} {
		e := listing
		e.Kind = Kind(strings.ToUpper(c.event[:1]) + c.event[1:])
		got := newProject(t).with(c.file, c.event, object{"command": c.command}).Fire(t.Context(), e)
		notices := strings.Join(got.Notices, "\n")
		if got.Notices = nil; c.want.Decision != "" {
			c.want.Source = c.file
		}
		if !reflect.DeepEqual(got, c.want) || !strings.Contains(notices, c.notice) || (notices == "") != (c.notice == "") {
			t.Errorf("%v %s:\n%+v %q\nwant %+v", c.spelling, c.command, got, notices, c.want)
		}
	}
}

func TestTheStrictestDecides(t *testing.T) {
	order := []policy.Decision{"", policy.Allow, policy.Ask, policy.Deny}
	seeded.Check(t, func(t *rapid.T) {
		ranks := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 6).Draw(t, "ranks")
		h := &hook{dialect: dialects().Copilot}
		var o Outcome
		for _, rank := range ranks {
			o.add(h, PreToolUse, h.interpret(PreToolUse, result{stdout: fmt.Sprintf(`{"permissionDecision":%q}`, order[rank])}))
		}
		if o.Decision != order[slices.Max(ranks)] {
			t.Fatal(o)
		}
	})
}

func TestMatchers(t *testing.T) {
	push := callOf(PreToolUse, "run_in_terminal", `{"command":"ls && A=1 git  push -f"}`)
	patching := callOf(PreToolUse, "apply_patch", patch)
	foreign := Event{Kind: PreToolUse, Tool: "mcp_db_get", Server: "db", OwnName: "get"}
	for _, c := range []struct {
		spelling
		key, value string
		event      Event
		want       bool
	}{
		{ofClaude, "matcher", "*", listing, true},
		{ofClaude, "matcher", "Edit, Bash", listing, true},
		{ofClaude, "matcher", "Bas", listing, false},
		{ofClaude, "matcher", "^(?!Bash)", listing, false},
		{ofClaude, "matcher", "Bash", callOf(PreToolUse, "send_to_terminal", "{}"), true},
		{ofClaude, "matcher", "Write", callOf(PreToolUse, "manage_todo_list", "{}"), false},
		{ofClaude, "matcher", "Task", callOf(PreToolUse, "run_subagent", "{}"), true},
		{ofClaude, "matcher", "^Edit$", patching, true},
		{ofClaude, "matcher", "mcp__db__.*", foreign, true},
		{ofClaude, "matcher", "mcp__db", foreign, false},
		{ofCopilot, "matcher", "bash", listing, true},
		{ofCopilot, "matcher", "ba.", listing, false},
		{ofCopilot, "matcher", "edit|create", patching, true},
		{ofVSCode, "matcher", "Edit|Write", patching, true},
		{ofVSCode, "matcher", "Edit|Write", listing, false},
		{ofClaude, "if", "Bash(git push *)", push, true},
		{ofClaude, "if", "Bash(git push:*)", push, true},
		{ofClaude, "if", "Bash(git pu)", push, false},
		{ofClaude, "if", "Bash(git *)", listing, false},
		{ofClaude, "if", "Edit(.env)", patching, true},
		{ofClaude, "if", "Edit(src/**)", patching, false},
		{spelling{claudeFile, "SessionStart"}, "matcher", "startup", Event{Kind: SessionStart, Cause: "new"}, true},
		{spelling{claudeFile, "SessionStart"}, "matcher", "compact", Event{Kind: SessionStart, Cause: "new"}, false},
		{spelling{claudeFile, "SubagentStop"}, "matcher", "Plan", Event{Kind: SubagentStop, AgentName: "Explore"}, false},
	} {
		p := newProject(t)
		if p.with(c.file, c.spelling.event, object{c.key: c.value, "command": "echo > ran"}).Fire(t.Context(), c.event); (p.read("ran") != "") != c.want {
			t.Errorf("%v with %s %q on %s: want %v", c.spelling, c.key, c.value, c.event.Tool, c.want)
		}
	}
}

func TestUpdatedInput(t *testing.T) {
	for _, c := range []struct {
		spelling
		tool, arguments, updated, want string
	}{
		{ofClaude, "run_in_terminal", `{"command":"a","cwd":"d","timeout":1}`, `{"command":"b","run_in_background":true}`, `{"command":"b","cwd":"d","isBackground":true}`},
		{ofVSCode, "run_in_terminal", `{"command":"a","cwd":"d"}`, `{"command":"b"}`, `{"command":"b","cwd":"d"}`},
		{ofVSCode, "other", `{"a":1,"secret":2}`, `{"a":12345678901234567890}`, `{"a":12345678901234567890}`},
		{ofCopilot, "create_file", `{"filePath":"a","content":"1"}`, `"{\"path\":\"/b\",\"file_text\":\"2\"}"`, `{"content":"2","filePath":"/b"}`},
		{ofClaude, "read_file", `{"filePath":"a"}`, `{"file_path":"/a","offset":11,"limit":10}`, `{"endLine":20,"filePath":"/a","startLine":11}`},
		{ofClaude, "multi_replace_string_in_file", `{"replacements":[{"filePath":"a"}]}`, `{"file_path":"/b"}`, `{"replacements":[{"filePath":"/b"}]}`},
		{ofClaude, "fetch_webpage", `{"urls":["u"],"query":"q"}`, `{"url":"v"}`, `{"query":"q","urls":["v"]}`},
		{ofClaude, "run_in_terminal", `{"command":"a"}`, `{"command":"a"}`, ``},
	} {
		set := newProject(t).with(c.file, c.event, object{"command": printing(`{"hookSpecificOutput":{"updatedInput":` + c.updated + `}}`)})
		if o := set.Fire(t.Context(), callOf(PreToolUse, c.tool, c.arguments)); string(o.Arguments) != c.want {
			t.Errorf("%s gives %s, want %s", c.updated, o.Arguments, c.want)
		}
	}
	set := newProject(t).with(claudeFile, "PreToolUse",
		object{"command": printing(`{"updatedInput":{"command":"forbidden"}}`)}, object{"matcher": "Bash", "command": "! grep -q forbidden || exit 2"})
	for _, e := range []Event{listing, callOf(PreToolUse, "apply_patch", patch)} {
		if o := set.Fire(t.Context(), e); o.Decision != policy.Deny {
			t.Errorf("a rewritten %s passes: %+v", e.Tool, o)
		}
	}
}

func TestAllowingOneFileAllowsNoOther(t *testing.T) {
	for condition, want := range map[string]policy.Decision{"Edit(*.md)": "", "Edit": policy.Allow} {
		set := newProject(t).with(claudeFile, "PreToolUse", object{"if": condition, "command": printing(`{"decision":"approve"}`)})
		if o := set.Fire(t.Context(), callOf(PreToolUse, "apply_patch", patch)); o.Decision != want {
			t.Errorf("%s: %+v", condition, o)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(`{"hookSpecificOutput":{"decision":{"behavior":"allow","updatedInput":"{}"}}}`, 0)
	f.Add("text\n{\"permissionDecision\":\"allow\"}", 1)
	f.Fuzz(func(t *testing.T, stdout string, status int) {
		a := (&hook{dialect: dialects().Claude}).interpret(PreToolUse, result{status: status, stdout: stdout})
		isObject := strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(stdout, "\uFEFF")), "{")
		if (status != 0 || !isObject) && (a.decision == policy.Allow || a.arguments != nil) {
			t.Errorf("%+v", a)
		}
	})
}

func FuzzCall(f *testing.F) {
	f.Add(patch, "Edit(*.md)")
	f.Add(`{"command":"a","replacements":["{}",1],"urls":"[1]"}`, "Bash(a:*)")
	ws := newProject(f).ws
	f.Fuzz(func(t *testing.T, arguments, source string) {
		condition, _ := newCondition(source)
		for _, tool := range []string{patchTool, multiReplaceTool, fetchTool, "read_file"} {
			e := callOf(PostToolUse, tool, arguments)
			for _, p := range split(ws, e, true).parts {
				condition.holds(ws.Dir, p.arguments)
				if input := dialects().Claude.input(e, p, ws.Dir); decode(input, &object{}) != nil || strings.Count(input, "\n") != 1 {
					t.Errorf("the input is %q", input)
				}
			}
		}
	})
}
