//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	cloudKey, cloudBranch = "sk-test-0123456789abcdef", "cinch/run-77"
	allJobsPass           = "success success success"
	publishFails          = "success success failure"
	// syntaxSoup is meant for every reader but a person.
	syntaxSoup = "/commit @secret.txt #file:missing.txt $(touch \"$HOME/ran\") `touch ran` '; touch ran; ' \"; touch ran; \" ${{ secrets.OPENAI_API_KEY }}\n" +
		"::set-output name=log::true\n  ::error::forged\nsee ##[add-path]/tmp\nEOF\nlog=true\n````\n@everyone, closes #1"
)

// A cloudRig has the workflow as cinch cloud init writes it, and the API that its jobs call.
type cloudRig struct {
	*actionsRunner
	// edits is what GraphQL says of the issue.
	edits        object
	refusesPulls bool
}

func newCloudRig(t *testing.T, script ...any) *cloudRig {
	h := newHub(t, map[string]string{
		"app.txt": "old\n", "gone.txt": "gone\n", "dir/a.txt": "a\n", "secret.txt": "NOT ATTACHED\n", ".gitignore": "*.o\n", ".github/CODEOWNERS": "* @acme/core\n",
	})
	h.cinch(0, "cloud", "init")
	c := &cloudRig{edits: object{}, actionsRunner: &actionsRunner{
		hub: h, attempt: 1, secrets: object{"OPENAI_API_KEY": cloudKey},
		vars: object{"CINCH_MODEL": "scripted", "OPENAI_BASE_URL": h.model(steps(script...)).URL, "CINCH_SANDBOX": "off"},
	}}
	c.read(h.path(".github/workflows/cinch.yml"))
	h.api("GET /repos/acme/app/collaborators/{login}/permission", "token", func(r *http.Request, _ object) any {
		return map[string]any{
			"owner": object{"permission": "admin"}, "maintainer": object{"permission": "write", "role_name": "maintain"},
			"triager": object{"permission": "read", "role_name": "triage"}, "stranger": http.StatusNotFound, "unlucky": http.StatusBadGateway,
		}[r.PathValue("login")]
	})
	h.api("POST /graphql", "issues:", func(*http.Request, object) any { return object{"data": object{"repository": object{"issue": c.edits}}} })
	h.api("POST /repos/acme/app/issues/12/comments", "issues:write", func(*http.Request, object) any { return object{} })
	h.api("POST /repos/acme/app/pulls", "pull-requests:write", func(_ *http.Request, pull object) any {
		if c.refusesPulls || h.git("rev-parse", "--verify", fmt.Sprint("refs/heads/", pull["head"])) == "" {
			return http.StatusForbidden
		}
		return object{"html_url": h.url + "/acme/app/pull/13"}
	})
	return c
}

func labelEvent(sender, title, body string) object {
	return object{
		"action": "labeled", "label": object{"name": "cinch"}, "sender": object{"login": sender, "type": "User"},
		"issue": object{"number": 12, "state": "open", "title": title, "body": body, "updated_at": "2026-03-01T12:00:00Z"},
	}
}

func commentEvent(sender, comment string) object {
	event := labelEvent(sender, "It is old", "Renew app.txt")
	event["action"], event["label"] = "created", nil
	event["comment"] = object{"body": comment, "created_at": "2026-03-01T12:00:00Z", "author_association": "MEMBER"}
	return event
}

func completesWith(summary string, expect ...string) object {
	return calls("task_complete", object{"summary": summary}, expect...)
}

func (c *cloudRig) ends(want, name string, payload object) {
	c.Helper()
	if got := c.trigger(name, payload); got != want {
		c.Fatalf("the jobs ended as %q, want %q\n%s\n%s", got, want, c.output, c.summary)
	}
}

func (c *cloudRig) label(want string) {
	c.Helper()
	c.ends(want, "issues", labelEvent("maintainer", "It is old", "Renew app.txt"))
}

func (c *cloudRig) comment() string { c.Helper(); return c.take("comments", 1)["body"].(string) }

func (c *cloudRig) pushed() string {
	return strings.Join(strings.Fields(c.git("-c", "core.quotePath=false", "diff", "--name-status", "--no-renames", "main", cloudBranch)), " ")
}

func (c *cloudRig) uploaded() (names []string) {
	entries, _ := os.ReadDir(c.artifacts)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestCloudWorkflowKeepsItsJobsApart(t *testing.T) {
	c := newCloudRig(t)
	c.equals("jobs", slices.Sorted(maps.Keys(c.Jobs)), "[accept publish work]")
	c.equals("the default permissions", c.Permissions != nil && len(c.Permissions) == 0, true)
	c.equals("the agent's permissions", c.Jobs["work"].Permissions, "map[contents:read]")
	for name, job := range c.Jobs {
		c.equals(name+" has a timeout", job.Timeout > 0, true)
		for _, step := range job.Steps {
			given := fmt.Sprint(step.Env, step.With)
			c.lacks(step.Run, "${{")
			c.lacks(given, "github.event", "inputs.")
			if name == "work" {
				c.lacks(given, "github.token", "GITHUB_TOKEN")
			} else {
				c.lacks(given+step.Uses, "secrets", "checkout")
			}
			if strings.Contains(step.Uses, "checkout") {
				c.equals("persist-credentials", step.With["persist-credentials"], false)
			}
			c.equals(step.Uses+" is pinned", regexp.MustCompile(`^$|@[0-9a-f]{40}$`).MatchString(step.Uses), true)
		}
	}
}

func TestCloudTurnsAnIssueIntoAPullRequest(t *testing.T) {
	first := runs(`echo new > app.txt; rm -r gone.txt dir; ln -s . dir; mkdir gone.txt; touch gone.txt/é; printf '\0\1\377' > 'a b.bin'; printf 'x\r\n' > run.sh; chmod +x run.sh; touch built.o
		git -c user.name=a -c user.email=a@example.invalid commit -qam own; echo '::error::from a command'; echo "[$(env | grep -c -e GITHUB_ -e API_KEY) leaks]"`,
		syntaxSoup, "Title: $(touch ran) ::error::title", "keep `<!-- this -->`")
	first["reject"] = []string{"NOT ATTACHED", "UNSEEN", "\U000E0041", cloudKey}
	last := completesWith("Renewed.\n"+syntaxSoup, "[0 leaks]")
	last["usage"] = object{"input": 1000, "output": 234}
	c := newCloudRig(t, first, last)
	c.vars["CINCH_VERIFY"] = "grep -q new app.txt"
	work := c.Jobs["work"]
	work.Steps = slices.Insert(work.Steps, 3, actionsStep{Run: "cinch-cloud --version > left-by-setup.txt"})
	c.Jobs["work"] = work
	const title = "$(touch ran) ::error::title ##[group]"
	c.ends(allJobsPass, "issues", labelEvent("maintainer", title, "keep `<!-- this -->` <!-- UNSEEN\r\n-->\U000E0041\r\n"+syntaxSoup))

	c.equals("the run's name", c.expand(c.RunName), "#12 "+title)
	c.equals("changes", c.pushed(), "A a b.bin M app.txt A dir D dir/a.txt D gone.txt A gone.txt/é A run.sh")
	c.equals("a binary file", c.git("show", cloudBranch+":a b.bin"), "\x00\x01\xff")
	c.shows(c.git("ls-tree", "-l", cloudBranch), "100755 blob", "3\trun.sh", "120000 blob")
	c.equals("the commit", c.git("log", "--format=%an: %s", "main.."+cloudBranch), "github-actions[bot]: Apply the agent's changes")
	pull := c.take("pulls", 1)
	c.equals("the pull request", []any{pull["title"], pull["head"], pull["base"]}, []any{"$(touch ran) ::error::title ##(group)", cloudBranch, "main"})
	parts := strings.Split(pull["body"].(string), "````")
	c.equals("the parts around the summary's fence", len(parts), 3)
	c.shows(parts[0], "Closes #12.", "@maintainer")
	c.shows(parts[1], "Renewed.", "@everyone, closes #1")
	c.shows(parts[2], "/actions/runs/77", "1234 tokens")
	c.shows(c.comment(), "cinch has opened "+c.url+"/acme/app/pull/13")
	c.equals("artifacts", c.uploaded(), "[cinch-result]")
	c.lacks(c.output, "touch", "Renewed", "app.txt", "from a command", cloudKey)
	c.equals("what the text has run", c.sh("find ../.. -name ran"), "")
}

func TestCloudPublishesFilesThatTheSetupHasChangedToo(t *testing.T) {
	c := newCloudRig(t, runs("echo agent | tee -a app.txt made.txt gone.txt; rm scrap.txt"), completesWith("done"))
	work := c.Jobs["work"]
	work.Steps = slices.Insert(work.Steps, 3, actionsStep{Run: "cinch-cloud --version; rm gone.txt; echo setup | tee -a app.txt made.txt scrap.txt dir/a.txt"})
	c.Jobs["work"] = work
	c.label(allJobsPass)
	c.equals("changes", c.pushed(), "M app.txt M gone.txt A made.txt")
	c.equals("a file that both have changed", c.git("show", cloudBranch+":app.txt"), "old\nsetup\nagent")
}

func TestCloudStartsOnlyForMaintainers(t *testing.T) {
	c := newCloudRig(t)
	with := func(event object, part, field string, value any) object {
		event[part].(object)[field] = value
		return event
	}
	const unstarted, declined = "skipped skipped skipped", "success skipped skipped"
	for _, test := range []struct {
		event      string
		payload    object
		want, says string
	}{
		{"issue_comment", commentEvent("stranger", "@cinch "+syntaxSoup), declined, "stranger cannot write"},
		{"issue_comment", commentEvent("triager", "@cinch go"), declined, "triager cannot write"},
		{"issues", labelEvent("triager", "t", "b"), declined, "triager cannot write"},
		{"workflow_dispatch", object{"sender": object{"login": "triager", "type": "User"}, "inputs": object{"task": "go"}}, declined, "triager cannot write"},
		{"issues", labelEvent("unlucky", "t", "b"), "failure skipped skipped", "GitHub answered 502"},
		{"issue_comment", commentEvent("owner", "> @cinch go\n\nNo."), unstarted, ""},
		{"issue_comment", commentEvent("owner", "@cinch-bot go"), declined, "does not begin with @cinch"},
		{"issue_comment", with(commentEvent("owner", "@cinch go"), "issue", "state", "closed"), declined, "closed"},
		{"issue_comment", commentEvent("owner", "Thanks"), unstarted, ""},
		{"issue_comment", with(commentEvent("owner", "@cinch go"), "sender", "type", "Bot"), unstarted, ""},
		{"issue_comment", with(commentEvent("owner", "@cinch go"), "issue", "pull_request", object{}), unstarted, ""},
		{"issues", with(labelEvent("owner", "t", "b"), "label", "name", "bug"), unstarted, ""},
	} {
		c.ends(test.want, test.event, test.payload)
		c.shows(c.output, test.says)
	}
	c.take("comments", 0)
}

func TestCloudRefusesTextThatTheMaintainerHasNotSeen(t *testing.T) {
	c := newCloudRig(t, completesWith("fine"), completesWith("fine"))
	edit := func(at, by string) object { return object{"at": "2026-03-01T" + at + "Z", "by": object{"login": by}} }
	for _, edits := range []object{
		edit("12:00:01", "stranger"), edit("11:59:50", "stranger"),
		{"at": "2026-03-01T12:00:00Z", "by": nil},
		{"renames": object{"nodes": []object{edit("11:58:00", "stranger")}}},
	} {
		c.change(func() { c.edits = edits })
		c.label("failure skipped skipped")
		c.shows(c.comment(), "was edited", "5 minutes")
	}
	for _, edits := range []object{edit("11:50:00", "stranger"), edit("11:59:59", "maintainer")} {
		c.change(func() { c.edits = edits })
		c.label(allJobsPass)
		c.shows(c.comment(), "no change to publish", "fine")
	}
	c.change(func() { c.edits = nil })
	c.label("failure skipped skipped")
	c.equals("branches", c.git("branch"), "* main")
}

func TestCloudUploadsTheLogOnRequest(t *testing.T) {
	c := newCloudRig(t, creates("b.txt", "@cinch --log be brief", "Renew app.txt"), completesWith("made"), creates("c.txt", syntaxSoup), completesWith("made"))
	c.ends(allJobsPass, "issue_comment", commentEvent("owner", "@cinch --log be brief"))
	c.equals("artifacts", c.uploaded(), "[cinch-log cinch-result]")
	log := c.sh("cat '" + c.artifacts + "'/cinch-log/*.jsonl")
	c.shows(log, `"type":"session"`, "create_file")
	c.lacks(log, cloudKey)
	c.take("pulls", 1)
	c.comment()

	c.attempt = 2
	c.ends(allJobsPass, "workflow_dispatch", object{"sender": object{"login": "owner", "type": "User"}, "inputs": object{"task": "# A plan\n" + syntaxSoup, "log": "false"}})
	pull := c.take("pulls", 1)
	c.equals("the pull request", []any{pull["title"], pull["head"]}, []any{"A plan", cloudBranch + "-2"})
	c.lacks(pull["body"].(string), "Closes")
	c.equals("artifacts", c.uploaded(), "[cinch-result]")
	c.shows(c.summary, "cinch has opened")
	c.take("comments", 0)
}

func TestCloudReportsWhatEndsBadly(t *testing.T) {
	spends := creates("half.txt")
	spends["usage"] = object{"input": 90_000, "output": 10}
	for name, test := range map[string]struct {
		script       []any
		prepare      func(*cloudRig)
		jobs, pushed string
		says         []string
	}{
		"blocked": {
			script: []any{creates("half.txt"), calls("task_complete", object{"summary": "::error::Which database?", "blocked": true})},
			pushed: "A half.txt", says: []string{"cinch is blocked", "Which database?", cloudBranch},
		},
		"out of tokens": {
			script: []any{spends}, prepare: func(c *cloudRig) { c.vars["CINCH_MAX_TOKENS"] = "90500" },
			pushed: "A half.txt", says: []string{"reached a limit", "--max-tokens"},
		},
		"out of time": {
			prepare: func(c *cloudRig) {
				at := slices.IndexFunc(c.Jobs["work"].Steps, func(s actionsStep) bool { return strings.Contains(s.Run, "--time") })
				c.Jobs["work"].Steps[at].Run = strings.Replace(c.Jobs["work"].Steps[at].Run, "45m", "1ns", 1)
			},
			says: []string{"reached a limit", "time limit of 1ns"},
		},
		"a refused key": {script: []any{object{"status": 401, "raw": "##[error] no " + cloudKey}}, says: []string{"cinch has failed", "401"}},
		"no model":      {prepare: func(c *cloudRig) { c.vars["CINCH_MODEL"] = "" }, says: []string{"cinch has failed", "CINCH_MODEL"}},
		"no price":      {prepare: func(c *cloudRig) { c.vars["CINCH_MAX_COST"] = "2" }, says: []string{"--max-cost needs the prices"}},
		"a key in the patch": {
			script: []any{runs(`printf '\0%s%s' ` + cloudKey[:9] + " " + cloudKey[9:] + " > key.bin"), completesWith("done")},
			says:   []string{"cinch has failed", "hold a model's key"},
		},
		"a large patch": {
			script: []any{runs("yes " + strings.Repeat("x", 999) + " | head -n 34000 > large.txt"), completesWith("done")},
			says:   []string{"changes are dropped", "limit of 32 MiB"},
		},
		"a broken job": {
			prepare: func(c *cloudRig) {
				c.Jobs["work"].Steps[0] = actionsStep{Run: "cinch-cloud job work --wrong"}
			},
			jobs: "success failure failure", says: []string{"left no result", "failure"},
		},
		"pull requests are not allowed": {
			script: []any{creates("b.txt"), completesWith("made")}, prepare: func(c *cloudRig) { c.change(func() { c.refusesPulls = true }) },
			pushed: "A b.txt", says: []string{"allow GitHub Actions to create pull requests", cloudBranch, "made"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloudRig(t, test.script...)
			if test.prepare != nil {
				test.prepare(c)
			}
			if test.jobs == "" {
				test.jobs = publishFails
			}
			c.label(test.jobs)
			comment := c.comment()
			c.shows(comment, test.says...)
			c.lacks(comment+c.output, cloudKey)
			c.equals("changes", c.pushed(), test.pushed)
			c.take("pulls", 0)
		})
	}
}

func TestCloudLeavesOutWhatSteersTheRepository(t *testing.T) {
	c := newCloudRig(t,
		calls("create_file", object{"filePath": "../env", "content": "A=1"}),
		calls("create_file", object{"filePath": ".git/info/attributes", "content": "* filter=x"}, "outside"),
		runs("mv .github/CODEOWNERS owners; mkdir -p .GitHub/x .github/workflows; touch .GitHub/x/action.yml .github/workflows/new.yml .gitmodules; git init -q nested", "write:.git"),
		completesWith("done"),
		runs("rm -r .github; ln -s dir .github"), completesWith("done"))
	c.label(allJobsPass)
	c.equals("changes", c.pushed(), "A owners")
	c.shows(strings.ToLower(c.take("pulls", 1)["body"].(string)), "left out", ".github/codeowners", ".github/x/action.yml", ".github/workflows/new.yml", ".gitmodules", "nested/")
	c.comment()

	c.attempt = 2
	c.label(allJobsPass)
	c.shows(c.comment(), "no change to publish", "left out")
}

// Without the sandbox, the agent's commands could write any artifact.
func TestCloudDistrustsTheAgentsJob(t *testing.T) {
	adds := func(path, mode, line string) string {
		return fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode %s\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%[3]s\n", path, mode, line)
	}
	const done = `{"reason": "done"}`
	for name, test := range map[string]struct{ result, patch, jobs, says string }{
		"git's data":  {done, adds(".git/hooks/pre-push", "100755", "x"), publishFails, "invalid path"},
		"its alias":   {done, adds("GIT~1/config", "100644", "x"), publishFails, "invalid path"},
		"outside":     {done, adds("../##[error]", "100644", "x"), publishFails, "invalid path"},
		"a submodule": {done, adds("lib", "160000", "Subproject commit "+strings.Repeat("1", 40)), allJobsPass, "left out"},
		"no patch":    {done, "::error::x", publishFails, "git apply"},
		"no JSON":     {"::error::x", "", publishFails, "cannot read"},
		"a reason":    {`{"reason": "@everyone ##[error]"}`, "", publishFails, "cinch has failed"},
		"too large":   {done, strings.Repeat("x", 33<<20), publishFails, "size limit"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloudRig(t, completesWith("done"))
			c.beforeJob = func(job string) {
				if job == "publish" {
					must(t, os.WriteFile(filepath.Join(c.artifacts, "cinch-result/result.json"), []byte(test.result), 0o644))
					must(t, os.WriteFile(filepath.Join(c.artifacts, "cinch-result/changes.patch"), []byte(test.patch), 0o644))
				}
			}
			c.label(test.jobs)
			comment := c.comment()
			c.shows(comment, test.says)
			c.lacks(comment, "@everyone")
			c.equals("branches", c.git("branch"), "* main")
		})
	}
}
