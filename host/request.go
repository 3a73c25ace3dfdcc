package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"cinch/host/loop"
	"cinch/host/prompt"
	"cinch/host/session"
	"cinch/host/window"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const maxAttachments, leastAttachmentBytes = 50, 600

func (c *conversation) recordRequest(ctx context.Context, turn session.Turn) error {
	request, _, err := c.request(ctx, turn)
	if err != nil {
		return err
	}
	if err := c.window.Admit(request); err != nil { // once in the log, it would block every later turn
		return fmt.Errorf("%w: %w", loop.ErrOutOfBudget, err)
	}
	return c.record(request)
}

// request puts before a turn's words what surrounds the agent and what the user attaches.
// It also returns those as parts.
func (c *conversation) request(ctx context.Context, turn session.Turn) (request *event.Message, parts []prompt.Part, err error) {
	request = &event.Message{Role: event.User, Text: turn.Prompt}
	if len(c.history().Messages) == 0 {
		parts = append(parts, prompt.Part{Name: "environment", Source: "this machine", Text: c.environment(ctx)}, prompt.Part{Name: "status", Source: "the servers", Text: c.news(ctx, effect.AtStart)})
	} else {
		parts = append(parts, prompt.Part{Name: "status", Source: "the servers", Text: c.news(ctx, effect.AtPrompt)})
	}
	if request.Context = prompt.Join(parts); c.isChild() { // its prompt is a model's words, and it can read for itself
		return request, parts, nil
	}
	attached, err := c.attachments(ctx, request, turn.Input)
	if err == nil {
		err = c.expandPrompt(ctx, request)
	}
	if len(attached) > 0 {
		request.Context = strings.TrimSpace(request.Context + "\n\n" + window.EndOfSurroundings + prompt.Join(attached))
	}
	return request, append(parts, attached...), err
}

// An attachment is a call that reads a file or lists a folder, or else a server's resource.
type attachment struct {
	name, tool, arguments string
	// isCertain is false for what may be only text, such as the import alias @/lib.
	isCertain bool
}

// attachments share two fifths of the room, and add their images to the request. Files are
// read by the agent's own tools, and so under its policy.
func (c *conversation) attachments(ctx context.Context, request *event.Message, input string) (parts []prompt.Part, err error) {
	wanted, err := c.mentioned(request.Text)
	if err != nil {
		return nil, err
	}
	room := c.window.Room() * 2 / 5
	for i, a := range wanted {
		limit := max(leastAttachmentBytes, room/(len(wanted)-i+min(1, len(input))))
		result, err := c.fetch(ctx, a, limit)
		if err != nil && a.isCertain {
			return nil, fmt.Errorf("cannot attach %s: %w", a.name, err)
		} else if err != nil {
			c.notify(fmt.Sprintf("@%s is not attached: %v", a.name, err))
			continue
		}
		request.Images, room = append(request.Images, result.Images...), room-window.MessageBytes(result)
		parts = append(parts, prompt.Part{Name: "attachment", Source: a.name, Text: window.Section(fmt.Sprintf("attachment name=%q", a.name), result.Text)})
	}
	if strings.TrimSpace(input) != "" {
		parts = append(parts, prompt.Part{Name: "attachment", Source: "stdin", Text: window.Section(`attachment name="stdin"`, window.Spill(input, max(leastAttachmentBytes, room)))})
	}
	return parts, nil
}

func (c *conversation) fetch(ctx context.Context, a attachment, limit int) (*event.Message, error) {
	if a.tool == "" {
		server, uri, _ := strings.Cut(a.name, ":")
		result, err := c.pool.ReadResource(ctx, server, uri)
		if err == nil {
			result.Text = window.Spill(result.Text, limit)
		}
		return result, err
	}
	result := c.router(&c.tools, limit, c.files.Saw).Call(ctx, event.Call{ID: a.name, Name: a.tool, Arguments: a.arguments})
	if result.Failed {
		return nil, errors.New(result.Text)
	}
	return result, nil
}

func (c *conversation) mentioned(text string) (wanted []attachment, err error) {
	for _, mention := range prompt.Mentions(text) {
		var found attachment
		for _, reading := range slices.Backward(mention.Readings) {
			found = cmp.Or(c.attachmentFor(reading, found.name == ""), found)
		}
		switch found.isCertain = found.isCertain || mention.IsCertain; {
		case found.name == "" && mention.IsCertain:
			return nil, fmt.Errorf("cannot attach %s: there is no such file", mention.Readings[len(mention.Readings)-1].Name)
		case found.name != "" && !slices.Contains(wanted, found):
			wanted = append(wanted, found)
		}
		if len(wanted) > maxAttachments {
			return nil, fmt.Errorf("the prompt names over %d attachments", maxAttachments)
		}
	}
	return wanted, nil
}

// attachmentFor returns the zero value if the reading names nothing.
func (c *conversation) attachmentFor(r prompt.Reading, mayBeResource bool) attachment {
	path := c.ws.Locate(c.ws.Dir, xdg.ExpandHome(r.Name)).Real
	arguments, _ := json.Marshal(map[string]any{"filePath": r.Name, "path": r.Name, "startLine": r.First, "endLine": r.Last})
	if _, err := os.Stat(path); err != nil {
		if server, uri, _ := strings.Cut(r.Name, ":"); mayBeResource && r.First == 0 && strings.Contains(uri, ":") && c.pool.HasServer(server) {
			return attachment{name: r.Name, isCertain: true}
		}
		return attachment{}
	}
	if workspace.IsFolder(path) {
		return attachment{name: r.Name, tool: "list_dir", arguments: string(arguments)}
	}
	return attachment{name: r.Name, tool: "read_file", arguments: string(arguments)}
}

// expandPrompt replaces /mcp.SERVER.PROMPT NAME=VALUE... with that server's prompt. Words
// that are no argument follow it.
func (c *conversation) expandPrompt(ctx context.Context, request *event.Message) error {
	rest, ok := strings.CutPrefix(request.Text, "/mcp.")
	if !ok || strings.TrimSpace(rest) == "" {
		return nil
	}
	words := regexp.MustCompile(`(?:"[^"]*"|\S)+`).FindAllString(rest, -1)
	server, name, _ := strings.Cut(words[0], ".")
	arguments, others := map[string]string{}, []string(nil)
	for _, word := range words[1:] {
		if key, value, isArgument := strings.Cut(word, "="); isArgument {
			arguments[key] = strings.Trim(value, `"`)
		} else {
			others = append(others, word)
		}
	}
	expanded, err := c.pool.Prompt(ctx, server, name, arguments)
	if err != nil {
		return fmt.Errorf("cannot use /mcp.%s: %w", words[0], err)
	}
	request.Text, request.Images = strings.TrimSpace(expanded.Text+"\n\n"+strings.Join(others, " ")), append(request.Images, expanded.Images...)
	return nil
}
