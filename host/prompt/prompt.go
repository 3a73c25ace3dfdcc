// Package prompt assembles what a model is told besides the conversation. The
// system prompt is the same in every session, so that providers can cache it;
// what varies goes before the user's first message.
package prompt

import (
	"context"
	"embed"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/sourcegraph/conc"

	"cinch/internal/policy"
	"cinch/internal/workspace"
)

//go:embed prompts
var prompts embed.FS

// System returns an agent's system prompt.
func System(isChild, readOnly bool) string {
	parts := []string{render("system", nil)}
	if isChild {
		parts = append(parts, render("subagent", nil))
	}
	if readOnly {
		parts = append(parts, render("read-only", nil))
	}
	return strings.Join(parts, "\n\n")
}

// Environment describes the machine and the workspace as they are now. It names
// no file that the guard hides.
func Environment(ctx context.Context, ws workspace.Workspace, guard policy.Guard) string {
	var state, tree string
	var both conc.WaitGroup
	both.Go(func() { state = gitState(ctx, ws, guard) })
	both.Go(func() { tree = fileTree(ws, guard) })
	both.Wait()
	return render("environment", map[string]string{
		"date":      time.Now().Format("Monday, 2006-01-02"),
		"platform":  runtime.GOOS + "/" + runtime.GOARCH,
		"workspace": ws.Dir,
		"git":       state,
		"tree":      tree,
	})
}

// render fills in a prompt's ${variables}. An unknown one is a bug.
func render(name string, values map[string]string) string {
	text, err := prompts.ReadFile("prompts/" + name + ".md")
	if err != nil {
		panic(err)
	}
	return os.Expand(strings.TrimSpace(string(text)), func(variable string) string {
		value, ok := values[variable]
		if !ok {
			panic("the prompt " + name + " has the unknown variable " + variable)
		}
		return value
	})
}
