//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A cloudUser has a checkout and gh, with the API that cinch cloud reaches through that.
type cloudUser struct {
	*hub
	// workflow is the answer about the workflow.
	workflow any
	runs     []object
}

func newCloudUser(t *testing.T) *cloudUser {
	h := newHub(t, map[string]string{"app.txt": "old\n"})
	h.installGH()
	u := &cloudUser{hub: h, workflow: workflowIn("active")}
	const repo = "/repos/" + hubRepo
	h.api("GET "+repo+"/actions/workflows/cinch.yml", "", func(*http.Request, object) any { return u.workflow })
	h.api("POST "+repo+"/actions/workflows/5/dispatches", "", func(*http.Request, object) any { return http.StatusNoContent })
	h.api("GET "+repo+"/actions/workflows/cinch.yml/runs", "", func(r *http.Request, _ object) any {
		page, _ := strconv.Atoi(r.FormValue("page"))
		return object{"workflow_runs": u.runs[min(len(u.runs), 100*(page-1)):min(len(u.runs), 100*page)]}
	})
	h.api("GET "+repo+"/actions/runs/{id}", "", func(r *http.Request, _ object) any {
		if at := slices.IndexFunc(u.runs, func(run object) bool { return fmt.Sprint(run["id"]) == r.PathValue("id") }); at >= 0 {
			return u.runs[at]
		}
		return http.StatusNotFound
	})
	h.api("GET "+repo+"/branches/{name...}", "", func(r *http.Request, _ object) any {
		if h.git("rev-parse", "--verify", "refs/heads/"+r.PathValue("name")) == "" {
			return http.StatusNotFound
		}
		return object{}
	})
	h.api("GET "+repo+"/compare/{range...}", "", func(r *http.Request, _ object) any {
		if ahead, err := strconv.Atoi(h.git("rev-list", "--count", strings.Replace(r.PathValue("range"), "...", "..", 1))); err == nil {
			return object{"ahead_by": ahead}
		}
		return http.StatusNotFound
	})
	h.api("POST /graphql", "", u.graphQL)
	return u
}

func workflowIn(state string) object {
	return object{"id": 5, "name": "cinch", "path": ".github/workflows/cinch.yml", "state": state}
}

// graphQL knows the pull request 13, of the run 77, and one from a fork for each run.
func (u *cloudUser) graphQL(_ *http.Request, body object) any {
	pull := object{"number": 13, "state": "OPEN", "url": "http://" + ghHost + "/acme/app/pull/13", "headRefName": cloudBranch, "headRepository": object{"name": "app"}}
	fields := object{}
	for _, asked := range regexp.MustCompile(`(\w+): (ref|pullRequests)\(\w+: "(.*?)"`).FindAllStringSubmatch(body["query"].(string), -1) {
		alias, name := asked[1], asked[3]
		switch fork := (object{"number": 99, "state": "OPEN", "isCrossRepository": true}); {
		case name == cloudBranch:
			fields[alias] = object{"nodes": []object{pull, fork}}
		case asked[2] == "pullRequests":
			fields[alias] = object{"nodes": []object{fork}}
		case u.git("rev-parse", "--verify", name) != "":
			fields[alias] = object{"name": name}
		default:
			fields[alias] = nil
		}
	}
	if len(fields) == 0 { // the query is gh's own
		fields = object{"name": "app", "owner": object{"login": "acme"}, "nameWithOwner": hubRepo, "url": "http://" + ghHost + "/" + hubRepo, "pullRequest": pull}
	}
	return object{"data": object{"repository": fields}}
}

func (u *cloudUser) dispatched() (ref any, inputs object) {
	u.Helper()
	body := u.take("dispatches", 1)
	return body["ref"], body["inputs"].(object)
}

func TestCloudInit(t *testing.T) {
	h := newHub(t, map[string]string{"sub/a": ""})
	const path = ".github/workflows/cinch.yml"
	workflow := h.cinch(0, "cloud", "init", "--print")
	h.holds(path, "")
	advice := h.sh("cd sub; cinch cloud init")
	h.holds(path, workflow)
	for _, name := range regexp.MustCompile(`(?:vars|secrets)\.(\w+?)(?:API_KEY)?\b`).FindAllStringSubmatch(workflow, -1) {
		h.shows(advice, name[1])
	}
	h.write(path, strings.ReplaceAll(workflow, "\n", "\r\n"))
	h.shows(h.cinch(0, "cloud", "init"), "is up to date")
	h.write(path, "mine")
	h.shows(h.cinch(1, "cloud", "init"), "left alone")
	h.holds(path, "mine")
	h.sh("rm -r .github; ln -s ../outside .github")
	h.cinch(1, "cloud", "init")
	h.holds("../outside/workflows/cinch.yml", "")
	h.sh("rm -rf .git")
	h.shows(h.cinch(1, "cloud", "init"), "not in a git repository")
	h.shows(h.cinch(1, "cloud", "job", "publish"), "only in GitHub Actions")
}

func TestCloudHandsOverText(t *testing.T) {
	u := newCloudUser(t)
	for _, task := range []string{"@app.txt", "true", "{owner}", "é\n" + syntaxSoup} {
		u.shows(u.cinch(0, "cloud", "run", task), "started on main of acme/app")
		ref, inputs := u.dispatched()
		u.equals("the request", []any{ref, inputs["task"], inputs["log"]}, []any{"main", task, "false"})
	}
	u.sh(`printf '\377\376#\0 \0a\0\r\0\n\0b\0' | cinch cloud run --log - 2>&1`)
	_, inputs := u.dispatched()
	u.equals("UTF-16", inputs, object{"task": "# a\nb", "title": "a", "log": "true"})

	u.cinch(0, "cloud", "run", "--title", "#12 again", strings.Repeat("x", 65_000))
	_, inputs = u.dispatched()
	u.equals("the title", inputs["title"], "#12 again")
	u.shows(u.cinch(1, "cloud", "run", strings.Repeat("é", 33_000)), "limit of 65535 bytes")
	u.shows(u.sh("yes | cinch cloud run - 2>&1 || true"), "limit of 65535 bytes")
	u.shows(u.sh("printf 'a\\0' | cinch cloud run - 2>&1 || true"), "stdin is not text")
	u.shows(u.sh("printf 'caf\\351' | cinch cloud run - 2>&1 || true"), "not text in UTF-8")
	u.shows(u.cinch(2, "cloud", "run", " "), "give the task")
	u.take("dispatches", 0)
}

func TestCloudHandsOverAPlan(t *testing.T) {
	u := newCloudUser(t)
	u.model(steps(says("# Limit the rate\n\n1. Use @app.txt"), runs("cinch cloud run more"), says("refused", "an agent's command cannot start a cloud run")))
	u.shows(u.cinch(1, "cloud", "run", "--plan"), "no session of this folder has a plan")
	u.cinch(0, "run", "--agent", "Plan", "plan it")
	u.cinch(0, "run", "--permission", "bypass", "start a run")
	u.take("dispatches", 0)

	out := u.cinch(0, "cloud", "run", "--plan", "Skip the docs.")
	_, inputs := u.dispatched()
	u.equals("the plan", inputs, object{"task": "# Limit the rate\n\n1. Use @app.txt\n\nSkip the docs.", "title": "Limit the rate", "log": "false"})
	id := regexp.MustCompile(`session (\S+):`).FindStringSubmatch(out)[1]
	u.write("../home/.local/state/cinch/memory/sessions/"+id+"/plan.md", "\ufeff# Edited\rby hand\r\n")
	u.cinch(0, "cloud", "run", "--session", id[len(id)-6:])
	_, inputs = u.dispatched()
	u.equals("the edited plan", inputs["task"], "# Edited\nby hand")
	u.shows(u.cinch(1, "cloud", "run", "--session", "nothing"), "there is no session")
}

func TestCloudChecksTheBase(t *testing.T) {
	u := newCloudUser(t)
	u.sh("git switch -qc fix/a#1; echo new > app.txt; git commit -qam second")
	u.shows(u.cinch(1, "cloud", "run", "go"), "has no branch fix/a#1")
	u.sh("git push -q '" + u.bare + "' HEAD")
	u.lacks(u.cinch(0, "cloud", "run", "go"), "uncommitted")
	ref, _ := u.dispatched()
	u.equals("the base", ref, "fix/a#1")

	u.sh("git commit -q --allow-empty -m third; echo newer > app.txt")
	u.shows(u.cinch(1, "cloud", "run", "go"), "not pushed", "--ignore-unpushed")
	u.sh("git push -q '" + u.bare + "' HEAD:refs/heads/elsewhere")
	u.shows(u.cinch(1, "cloud", "run", "go"), "not pushed")
	u.shows(u.cinch(0, "cloud", "run", "--ignore-unpushed", "go"), "will not see your uncommitted changes")
	u.dispatched()

	u.sh("git switch -q --detach")
	u.shows(u.cinch(2, "cloud", "run", "go"), "--base")
	u.cinch(0, "cloud", "run", "--base", "elsewhere", "go")
	ref, _ = u.dispatched()
	u.equals("the base", ref, "elsewhere")
}

func TestCloudSaysWhatIsMissing(t *testing.T) {
	u := newCloudUser(t)
	for answer, says := range map[int]string{http.StatusNotFound: "run 'cinch cloud init'", http.StatusUnauthorized: "gh auth login", http.StatusForbidden: "gh: Forbidden (HTTP 403)"} {
		u.change(func() { u.workflow = answer })
		u.shows(u.cinch(1, "cloud", "list"), says)
	}
	u.change(func() { u.workflow = workflowIn("disabled_manually") })
	u.shows(u.cinch(1, "cloud", "run", "go"), "gh workflow enable")
	u.shows(u.cinch(0, "cloud", "list"), "no runs yet")
	u.equals("no runs", u.cinch(0, "cloud", "list", "--json"), "[]\n")
	u.env = append(u.env, "GH_TOKEN=", "GH_HOST=")
	u.shows(u.cinch(1, "cloud", "checkout"), "gh is not signed in")
	u.env = append(u.env, "PATH="+bin)
	u.shows(u.cinch(1, "cloud", "run", "go"), "needs gh")
}

func TestCloudListsAndChecksOut(t *testing.T) {
	u := newCloudUser(t)
	run := func(id, attempt int, status, conclusion, title string) object {
		return object{
			"id": id, "run_attempt": attempt, "status": status, "conclusion": conclusion, "display_title": title, "head_branch": "main",
			"path": ".github/workflows/cinch.yml", "created_at": "2026-03-01T12:00:00Z", "html_url": fmt.Sprint("http://", ghHost, "/acme/app/actions/runs/", id),
		}
	}
	u.change(func() {
		u.runs = slices.Concat(
			[]object{run(300, 1, "pending", "", "Next"), run(299, 1, "in_progress", "", "#3 \u202eodd\ttitle")},
			slices.Repeat([]object{run(200, 1, "completed", "skipped", "A comment")}, 150),
			[]object{run(77, 1, "completed", "success", "#12 It is old"), run(76, 2, "completed", "failure", "Blocked"), run(75, 1, "completed", "cancelled", "Stopped")})
	})
	for branch, content := range map[string]string{cloudBranch: "new", "cinch/run-76-2": "half"} {
		u.sh("git switch -q --detach main; echo " + content + " > app.txt; git commit -qam run; git push -q '" + u.bare + "' HEAD:refs/heads/" + branch + "; git switch -q main")
	}
	u.env = append(u.env, "TZ=UTC")
	u.equals("the list", u.cinch(0, "cloud", "list"), `RUN  STATUS     STARTED           RESULT          TITLE
300  queued     2026-03-01 12:00  -               Next
299  running    2026-03-01 12:00  -               #3 \u202eodd title
77   done       2026-03-01 12:00  #13 open        #12 It is old
76   failed     2026-03-01 12:00  cinch/run-76-2  Blocked
75   cancelled  2026-03-01 12:00  -               Stopped
`)
	var listed []object
	must(t, json.Unmarshal([]byte(u.cinch(0, "cloud", "list", "--json", "--limit", "3")), &listed))
	u.equals("the last of three", listed[2:], []object{{
		"id": 77, "title": "#12 It is old", "status": "done", "base": "main", "branch": cloudBranch, "created": "2026-03-01T12:00:00Z",
		"url": "http://github.localhost/acme/app/actions/runs/77", "pullRequest": object{"number": 13, "state": "open", "url": "http://github.localhost/acme/app/pull/13"},
	}})

	u.shows(u.cinch(1, "cloud", "checkout", "299"), "no result; its status is running")
	u.shows(u.cinch(1, "cloud", "checkout", "1"), "has no run 1")
	u.shows(u.cinch(2, "cloud", "checkout", "#13"), "not a run's number")
	u.write("app.txt", "mine\n")
	u.cinch(1, "cloud", "checkout")
	u.shows(u.cinch(1, "cloud", "checkout", "76"), "would be overwritten")
	u.holds("app.txt", "mine\n")
	u.sh("git restore .")
	for _, test := range [][2]string{{"76", "half\n"}, {"", "new\n"}, {"76", "half\n"}} {
		u.cinch(0, append([]string{"cloud", "checkout"}, strings.Fields(test[0])...)...)
		u.holds("app.txt", test[1])
	}
	u.equals("the branch", u.sh("git branch --show-current"), "cinch/run-76-2\n")
	u.equals("its upstream", u.sh("git rev-parse --abbrev-ref @{upstream}"), "origin/cinch/run-76-2\n")

	// An ignored file is in the way of a later commit, of a local branch, and of a new one.
	u.sh("git switch -q --detach " + cloudBranch + "; echo theirs > notes.txt; git add notes.txt; git commit -qm notes; git push -q '" + u.bare + "' HEAD:" + cloudBranch + " HEAD:refs/pull/13/head")
	u.sh("git tag later; git switch -q main; mkdir -p .git/info; echo notes.txt >> .git/info/exclude; echo mine > notes.txt")
	for _, prepare := range []string{"true", "git branch -f " + cloudBranch + " later", "git branch -D " + cloudBranch} {
		u.sh("git switch -q main; " + prepare)
		u.shows(u.cinch(1, "cloud", "checkout", "77"), "would be overwritten")
		u.holds("notes.txt", "mine\n")
	}
	u.sh("rm notes.txt")
	u.git("branch", "-D", cloudBranch)
	u.cinch(0, "cloud", "checkout", "77")
	u.holds("notes.txt", "theirs\n")
}
