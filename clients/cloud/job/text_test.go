package job

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

func TestHiddenTextIsDropped(t *testing.T) {
	for text, want := range map[string]string{
		"a <!-- x\r\ny --> b":                    "a  b",
		"a\n<!-- never closed\n\nx":              "a\n",
		"a <!-- b\n <!-- x":                      "a <!-- b\n ",
		"<div>`<!-- x -->`</div>":                "<div>``</div>",
		"<div><!-- x\n\ny":                       "<div>",
		"`a\nb` <!-- x --> `c\nd`":               "`a\nb`  `c\nd`",
		"a|b\n-|-\n`c|<!-- x -->`":               "a|b\n-|-\n`c|`",
		"> <!-- x\n> y --> a <!-- z -->":         ">  a ",
		"a\n\n    <!-- b -->":                    "a\n\n    <!-- b -->",
		"1. a\n    ```\n    <!-- b -->\n    ```": "1. a\n    ```\n    <!-- b -->\n    ```",
		"a <!-- is shown":                        "a <!-- is shown",
		"`<!-- a -->` <!-- x -->":                "`<!-- a -->` ",
		"\\`<!-- x -->`":                         "\\``",
		"```html\n<!-- a -->\n```\n<!-- x -->":   "```html\n<!-- a -->\n```\n",
		"~~~\n<!-- a -->":                        "~~~\n<!-- a -->",
		"```a``` <!-- x -->":                     "```a``` ",
		"<!-- ``` -->\n<!-- x -->":               "\n",
		"<!\u200b-- x -->\ufeffa\U000E0041\x00b": "ab",
		"می\u200cخواهم":                          "می\u200cخواهم",
	} {
		if got := withoutComments(visible(text)); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestMentions(t *testing.T) {
	const no, yes, withLog = "no", "yes", "with the log"
	for comment, want := range map[string]string{
		"@cinch": yes, "/cinch fix it": yes, "@Cinch.": yes, "@cinch: go\n\n    @cinch --log": yes,
		"Over to you, @cinch.": no, "    @cinch --log": no, "1. a\n    ```\n    @cinch\n    ```": no, "> a\n@cinch": no, "- > @cinch": no, "<code> @cinch </code>": no,
		"@cinch --log": withLog, "/cinch --log\r\nfix it": withLog, "@cinch add a --log flag": yes, "@cinch --logging is broken": yes,
		"@cinch-bot": no, "@cinch/team": no, "me@cinch.example": no, "see bin /cinch": no, "> @cinch go": no, "write `@cinch`": no,
		"```\n@cinch\n```": no, "<!-- @cinch -->": no, "": no,
	} {
		var p payload
		p.Action, p.Sender.Type, p.Issue.State, p.Comment.Body = "created", "User", "open", comment
		r, got := p.request("issue_comment"), no
		if r.Ignored == "" {
			got = map[bool]string{false: yes, true: withLog}[r.WantsLog]
		}
		if got != want {
			t.Errorf("%q: %s, want %s", comment, got, want)
		}
	}
}

func TestATitleDoesNothing(t *testing.T) {
	for title, want := range map[string]string{
		"Typo [skip ci] closes #2 @org/all":                 "Typo (skip ci) closes # 2 @ org/all",
		"Fixes GH-3, a/b#4, https://x.invalid/a/b/issues/5": "Fixes GH- 3, a/b# 4, https://x.invalid/a/b/issues/ 5",
		"C# is high-level @ 5":                              "C# is high-level @ 5",
	} {
		if got := defused(title); got != want {
			t.Errorf("%q became %q, want %q", title, got, want)
		}
	}
}

// The workflow's own condition says the same, but people edit that.
func TestBotsAndPullRequestsAreIgnored(t *testing.T) {
	for reason, change := range map[string]func(*payload){
		"bot":          func(p *payload) { p.Sender.Type = "Bot" },
		"pull request": func(p *payload) { p.Issue.PullRequest = &struct{}{} },
		"neither":      func(p *payload) { p.Action = "edited" },
	} {
		var p payload
		p.Action, p.Sender.Type, p.Issue.State, p.Comment.Body = "created", "User", "open", "@cinch"
		if change(&p); !strings.Contains(p.request("issue_comment").Ignored, reason) {
			t.Errorf("not ignored for %q: %+v", reason, p)
		}
	}
}

var syntax = []string{"::", ":", "#", "##[", "[", "]", "`", "```", "~~~", "\\", "<!--", "-->", ">", "\n", "\r", "\u0085", "\u2028", "\x00", " ", "@cinch", "<div>", "|", "-|-", "\t", "- ", "a", "\xff"}

func checkStaysText(t interface{ Fatalf(string, ...any) }, text string) {
	if line := inert(text); strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") || strings.ContainsAny(line, "\r\n") {
		t.Fatalf("%q is printed as %q", text, line)
	}
	if block := fenced(text); strings.Count(block, "````") != 2 || !strings.HasSuffix(block, "\n````") {
		t.Fatalf("%q is quoted as %q", text, block)
	}
	if !strings.Contains(text, "<!--") && withoutComments(text) != text {
		t.Fatalf("%q has no comment, and became %q", text, withoutComments(text))
	}
}

func TestTextStaysText(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) { checkStaysText(t, seeded.Join(syntax, 0, 12).Draw(t, "text")) })
}

func FuzzText(f *testing.F) {
	f.Add(strings.Join(syntax, ""))
	f.Fuzz(func(t *testing.T, text string) { checkStaysText(t, text) })
}

// GitHub takes 65,536 characters in an issue.
func BenchmarkWithoutComments(b *testing.B) {
	for _, piece := range []string{"a <!-- ", "`` `a", "a <!--`a`", "plain text\n"} {
		text := strings.Repeat(piece, 65536/len(piece))
		b.Run(piece, func(b *testing.B) {
			for b.Loop() {
				withoutComments(text)
			}
		})
	}
}
