package custom

import (
	"strings"
	"testing"
)

var someTools = []Tool{
	{"read_file", "read_file", "fs", true},
	{"create_file", "create_file", "fs", true},
	{"apply_patch", "apply_patch", "fs", true},
	{"grep_search", "grep_search", "search", true},
	{"run_in_terminal", "run_in_terminal", "terminal", true},
	{"memory", "memory", "memory", true},
	{"ask_questions", "ask_questions", "", true},
	{"mcp_github_search", "search", "github", false},
	{"mcp_github_get_me", "get_me", "github", false},
	{"mcp_web_wipe", "wipe", "web", false},
	{"mcp_ms_docs_read_file", "read_file", "ms.docs", false},
}

func TestTools(t *testing.T) {
	const ours, theirs = "read_file create_file apply_patch grep_search run_in_terminal memory ask_questions", "mcp_github_search mcp_github_get_me mcp_web_wipe mcp_ms_docs_read_file"
	for _, c := range []struct {
		header, allowed, lacking string
		problems                 int
	}{
		{header: "name: a", allowed: ours + " " + theirs},
		{header: "tools: [*]", allowed: ours + " " + theirs},
		{header: "tools: []"},
		{header: "tools: ''"},
		{header: "tools: [search]", allowed: "read_file grep_search"},
		{header: "tools: [read_file, vscode/memory]", allowed: "read_file memory"},
		{header: "tools: [editFiles, runCommands, githubRepo]", allowed: "create_file apply_patch run_in_terminal", lacking: "githubRepo"},
		{header: "tools: Read, Write, Bash, AskUserQuestion", allowed: "read_file create_file run_in_terminal ask_questions"},
		{header: "tools: [web]", lacking: "web"},
		{header: "tools: [web/*, terminal]", allowed: "run_in_terminal mcp_web_wipe"},
		{header: "tools: [github/search, memory/read]", allowed: "mcp_github_search", lacking: "memory/read"},
		{header: "tools: [GitHub]", allowed: "mcp_github_search mcp_github_get_me"},
		{header: "tools: [get_me, maker/ms.docs/*, Some Docs]", allowed: "mcp_github_get_me mcp_ms_docs_read_file", lacking: "Some Docs"},
		{header: "tools: mcp__github__get_*, mcp__ms_docs, mcp_web_wipe", allowed: "mcp_github_get_me mcp_web_wipe mcp_ms_docs_read_file"},
		{header: "disallowedTools: mcp__*", allowed: ours},
		{header: "tools: [read, edit, github]\ndisallowedTools: Edit, mcp__github__search", allowed: "read_file mcp_github_get_me"},
		{header: "tools: Read Bash(git log:*)", allowed: "read_file", problems: 1},
		{header: "tools: Bash(*), Read\ndisallowedTools: Bash(rm:*)", allowed: "read_file", problems: 1},
		{header: "tools:", problems: 1},
		{header: "tools: true", problems: 1},
		{header: "tools:\n  write: false", problems: 1},
		{header: "tools: [[read]]", problems: 1},
		{header: "disallowedTools: {Bash: true}", problems: 1},
	} {
		l := newWorld(t, "ws/.github/agents/a.md", front(c.header)).load()
		var allowed []string
		for _, tool := range someTools {
			if l.Agent("a").Tools.Allows(tool) {
				allowed = append(allowed, tool.Name)
			}
		}
		equal(t, c.header, strings.Join(allowed, " "), c.allowed)
		equal(t, c.header+", lacking", strings.Join(l.Agent("a").Tools.Lacking(someTools), " "), c.lacking)
		equal(t, c.header+", problems", len(l.Problems), c.problems)
	}
}

func TestMisplacedFrontMatterAllowsNoTool(t *testing.T) {
	for _, text := range []string{"name: a\ntools: [read]\n---\nBody.", "# Title\n" + front("tools: [read]")[4:], "--\ntools: [read]\n--\nBody."} {
		w := newWorld(t, "ws/.github/agents/a.md", text)
		l := w.load()
		equal(t, text, l.Agent("a").Tools.Allows(someTools[1]), false)
		equal(t, text, w.problems(l), "ws/.github/agents/a.md:2")
	}
}
