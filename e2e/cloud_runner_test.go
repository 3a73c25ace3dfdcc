//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

type actionsWorkflow struct {
	RunName     string `yaml:"run-name"`
	Permissions map[string]string
	Jobs        map[string]actionsJob
}

type actionsJob struct {
	If                   string
	Timeout              int `yaml:"timeout-minutes"`
	Permissions, Outputs map[string]string
	Steps                []actionsStep
}

type actionsStep struct {
	ID, Name, If, Uses, Run string
	Env, With               map[string]string
	MayFail                 bool `yaml:"continue-on-error"`
}

// An actionsRunner carries out the workflow's own steps as GitHub would, with stand-ins for
// the three actions that it uses.
type actionsRunner struct {
	*hub
	actionsWorkflow
	vars, secrets object
	attempt       int
	// installs has it run the steps that need more than bash and git.
	installs bool
	// beforeJob may tamper with the artifacts.
	beforeJob func(name string)

	// These are of the latest run.
	context           object
	artifacts, output string
	summary           string
}

// trigger runs the jobs for an event, and returns their results.
func (a *actionsRunner) trigger(name string, payload object) string {
	a.Helper()
	a.artifacts, a.output, a.summary = a.TempDir(), "", ""
	needs := object{}
	a.context = object{
		"github": object{"event_name": name, "event": payload, "run_id": 77}, "inputs": payload["inputs"],
		"vars": a.vars, "secrets": a.secrets, "needs": needs,
	}
	var results []string
	for _, id := range []string{"accept", "work", "publish"} {
		state := object{"result": "skipped"}
		if a.beforeJob != nil {
			a.beforeJob(id)
		}
		if job := a.Jobs[id]; isTruthy(a.evaluate(job.If)) {
			state = a.job(job, payload)
		}
		needs[id], results = state, append(results, state["result"].(string))
	}
	// The runner's two forms of a workflow command.
	if command := regexp.MustCompile(`(?m)(^|\r)\s*::|##\[`).FindString(a.output); command != "" {
		a.Errorf("a step has printed %q:\n%s", command, a.output)
	}
	return strings.Join(results, " ")
}

func (a *actionsRunner) job(job actionsJob, payload object) object {
	top, err := filepath.EvalSymlinks(a.TempDir())
	must(a.T, err)
	at := func(name string) string { return filepath.Join(top, name) }
	for _, name := range []string{"home", "temp", "work"} {
		must(a.T, os.Mkdir(at(name), 0o755))
	}
	event, _ := json.Marshal(payload)
	must(a.T, os.WriteFile(at("event"), event, 0o644))
	token := "token"
	for scope, access := range job.Permissions {
		token += "," + scope + ":" + access
	}
	github, steps, result := a.context["github"].(object), object{}, "success"
	github["token"], a.context["runner"], a.context["steps"] = token, object{"temp": at("temp")}, steps
	env := slices.Concat(baseEnv, []string{
		"HOME=" + at("home"), "RUNNER_TEMP=" + at("temp"), "GITHUB_EVENT_PATH=" + at("event"), fmt.Sprint("GITHUB_EVENT_NAME=", github["event_name"]),
		"GITHUB_SERVER_URL=" + a.url, "GITHUB_API_URL=" + a.url, "GITHUB_GRAPHQL_URL=" + a.url + "/graphql", "GITHUB_REPOSITORY=" + hubRepo,
		"GITHUB_SHA=" + strings.TrimSpace(a.sh("git rev-parse HEAD")), "GITHUB_REF_NAME=main", "GITHUB_REF_TYPE=branch", "GITHUB_RUN_ID=77", fmt.Sprint("GITHUB_RUN_ATTEMPT=", a.attempt),
		"GITHUB_OUTPUT=" + at("output"), "GITHUB_ENV=" + at("env"), "GITHUB_PATH=" + at("path"), "GITHUB_STEP_SUMMARY=" + at("summary"),
	})
	env = slices.DeleteFunc(env, func(entry string) bool {
		return strings.Contains(entry, "_NAME=test") || strings.Contains(entry, "_EMAIL=")
	})
	read := func(name string) string { data, _ := os.ReadFile(at(name)); return string(data) }
	for _, step := range job.Steps {
		isSetup := step.Run != "" && !strings.Contains(step.Run, "cinch-cloud")
		if result != "success" && !strings.Contains(step.If, "always()") || !isTruthy(a.evaluate(cmp.Or(step.If, "'yes'"))) || isSetup && !a.installs {
			continue
		}
		if a.installs {
			env = append(env, "PATH="+strings.ReplaceAll(read("path"), "\n", ":")+a.outside+":"+os.Getenv("PATH"))
		}
		if err := a.step(step, at("work"), env); err != nil && !step.MayFail {
			result = "failure"
		}
		outputs := object{}
		for line := range strings.Lines(read("output")) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			if outputs[name] = value; value != "true" && value != "false" {
				a.Errorf("a step's output is %q", line)
			}
		}
		steps[step.ID] = object{"outputs": outputs}
	}
	a.equals("GITHUB_ENV", read("env"), "")
	a.summary += read("summary")
	outputs := object{}
	for name, value := range job.Outputs {
		outputs[name] = a.expand(value)
	}
	return object{"result": result, "outputs": outputs}
}

func (a *actionsRunner) step(step actionsStep, dir string, env []string) error {
	stored, path := filepath.Join(a.artifacts, step.With["name"]), a.expand(step.With["path"])
	script := step.Run
	switch action, _, _ := strings.Cut(step.Uses, "@"); action {
	case "actions/upload-artifact":
		return os.CopyFS(stored, os.DirFS(path))
	case "actions/download-artifact":
		return os.CopyFS(path, os.DirFS(stored))
	case "actions/checkout":
		script = `git init -q && git fetch -q --depth=1 "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_SHA" && git checkout -qB main FETCH_HEAD`
	}
	cmd := a.command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, slices.Clone(env)
	for _, name := range slices.Sorted(maps.Keys(step.Env)) {
		cmd.Env = append(cmd.Env, name+"="+a.expand(step.Env[name]))
	}
	out, err := cmd.CombinedOutput()
	a.output += string(out)
	return err
}

func (a *actionsRunner) read(path string) {
	data, err := os.ReadFile(path)
	must(a.T, cmp.Or(err, yaml.Unmarshal(data, &a.actionsWorkflow)))
}

func (a *actionsRunner) expand(text string) string {
	return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(found string) string { return asText(a.evaluate(found[3 : len(found)-2])) })
}

// evaluate reads an expression of the workflow, which but for its quotes and one keyword is one of Go.
func (a *actionsRunner) evaluate(expression string) any {
	parsed, err := parser.ParseExpr(strings.NewReplacer("'", `"`, ".type", ".Type").Replace(expression))
	must(a.T, err)
	return a.value(parsed)
}

func (a *actionsRunner) value(node ast.Expr) any {
	switch n := node.(type) {
	case *ast.ParenExpr:
		return a.value(n.X)
	case *ast.BasicLit:
		text, _ := strconv.Unquote(n.Value)
		return text
	case *ast.Ident:
		return a.context[n.Name]
	case *ast.SelectorExpr:
		fields, _ := a.value(n.X).(object)
		return fields[strings.Replace(n.Sel.Name, "Type", "type", 1)]
	case *ast.UnaryExpr:
		return !isTruthy(a.value(n.X))
	case *ast.BinaryExpr:
		left := a.value(n.X)
		if n.Op == token.EQL || n.Op == token.NEQ {
			return strings.EqualFold(asText(left), asText(a.value(n.Y))) == (n.Op == token.EQL)
		} else if isTruthy(left) == (n.Op == token.LOR) {
			return left
		}
		return a.value(n.Y)
	case *ast.CallExpr:
		text := func(i int) string { return asText(a.value(n.Args[i])) }
		switch n.Fun.(*ast.Ident).Name {
		case "always":
			return true
		case "startsWith":
			return strings.HasPrefix(strings.ToLower(text(0)), text(1))
		case "format":
			return strings.NewReplacer("{0}", text(1), "{1}", text(2)).Replace(text(0))
		}
	}
	a.Fatalf("cannot evaluate %#v", node)
	return nil
}

func isTruthy(value any) bool { return value != nil && value != false && value != "" }

func asText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
