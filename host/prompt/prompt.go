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

// A Part is a piece of a prompt, and where it comes from.
type Part struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Text   string `json:"text"`
}

// BuiltIn is the source of cinch's own prompts.
const BuiltIn = "built in"

// Own returns one of cinch's own prompts as a part.
func Own(name string) Part { return Part{name, BuiltIn, Render(name, nil)} }

// Join leaves out the parts that are empty.
func Join(parts []Part) string {
	var texts []string
	for _, part := range parts {
		if text := strings.TrimSpace(part.Text); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// Environment describes the machine and the workspace as they are now. It names
// no file that the guard hides.
func Environment(ctx context.Context, ws workspace.Workspace, guard policy.Guard) string {
	var state, tree string
	var both conc.WaitGroup
	both.Go(func() { state = gitState(ctx, ws, guard) })
	both.Go(func() { tree = fileTree(ws, guard) })
	both.Wait()
	return Render("environment", map[string]string{
		"date":      time.Now().Format("Monday, 2006-01-02"),
		"platform":  runtime.GOOS + "/" + runtime.GOARCH,
		"workspace": ws.Dir,
		"git":       state,
		"tree":      tree,
	})
}

// Render fills in a prompt's ${variables}. An unknown one is a bug.
func Render(name string, values map[string]string) string {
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
